"""What talking to Kubernetes can raise."""

# A failure that may pass by itself shows in a status once it has lasted this long.
LASTING_SECONDS = 20.0
NO_REPLICAS_FIELD = "the spec replicas field"
# The API server answers these with 500, though the fault is not its own, and lasts until somebody mends it.
_NOT_ITS_FAULT = ("failed calling webhook", "conversion webhook for", NO_REPLICAS_FIELD)


class KubeError(Exception):
    """`status` is the HTTP status, or 0 when no answer came."""

    def __init__(self, status: int, message: str) -> None:
        super().__init__(message)
        self.status = status

    @property
    def is_transient(self) -> bool:
        """Whether the same request may work later with nobody's help."""
        if self.status == 500:
            return not any(words in str(self) for words in _NOT_ITS_FAULT)
        return self.status in (0, 401, 408, 409, 410, 429) or self.status > 500
