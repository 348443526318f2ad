"""What talking to RabbitMQ can raise. Each message is safe to show: it holds no credential."""

from warren.api.conditions import Reason, Verdict


class BrokerError(Exception):
    reason = Reason.UNREACHABLE


class Unreachable(BrokerError):
    """No usable answer came. A write that raised this may still land."""


class TLSFailed(BrokerError):
    reason = Reason.TLS_FAILED


class NoToken(Unreachable):
    """The issuer of OAuth 2 tokens gave none, so RabbitMQ was not asked."""

    reason = Reason.TOKEN_UNAVAILABLE


class ClientRefused(NoToken):
    """It is no `Refused`, which callers take for RabbitMQ's word on one vhost or object."""

    reason = Reason.UNAUTHORIZED


class IssuerNotTrusted(NoToken):
    reason = Reason.TLS_FAILED


class NotRabbitMQ(BrokerError):
    reason = Reason.NOT_RABBITMQ


class Refused(BrokerError):
    """RabbitMQ understood the request and said no. The message is its own words."""

    reason = Reason.REJECTED

    def verdict(self, write: str) -> Verdict:
        if "transient_nonexcl_queues" in str(self):
            remedy = "Remove durable: false, or set deprecated_features.permit.transient_nonexcl_queues = true there."
            return Verdict(Reason.UNSUPPORTED, f"This RabbitMQ does not permit transient queues. {remedy}")
        return Verdict(Reason.REJECTED, f"RabbitMQ refused to {write}: {self}")


class Unauthorized(Refused):
    """A wrong password and a missing permission look the same."""

    reason = Reason.UNAUTHORIZED


class WriteFailed(Refused):
    """RabbitMQ failed at this one write, which may work the next time."""

    def verdict(self, write: str) -> Verdict:
        return Verdict(Reason.WAITING, f"RabbitMQ failed to {write}: {self}. Warren tries again; check RabbitMQ's log.")


class NotFound(Refused):
    pass
