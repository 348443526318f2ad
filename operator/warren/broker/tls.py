"""The TLS context for a Broker. Verification is always on."""

import os
import ssl
import tempfile
from typing import IO

from warren.api.endpoint import Endpoint
from warren.broker.errors import TLSFailed


def _scratch_file() -> IO[bytes]:
    # `ssl` loads keys from paths only. A file in memory works under a read-only root and leaves no trace.
    if hasattr(os, "memfd_create"):
        return os.fdopen(os.memfd_create("client-certificate"), "w+b")
    return tempfile.TemporaryFile()


def _trusting(pem: str | None) -> ssl.SSLContext:
    # `ssl` takes only ASCII, but a bundle may have a byte-order mark, or comments that name its CAs.
    ca = pem and (pem.encode("ascii", "ignore").decode() or " ")
    try:
        context = ssl.create_default_context(cadata=ca)
    except (ssl.SSLError, ValueError, TypeError):
        raise TLSFailed("The Secret of tls.caSecretRef holds no PEM certificate. Check its key.") from None
    # Python 3.13 insists on extensions that CAs made with `openssl req` lack, and earlier versions do not let an
    # intermediate CA be the one to trust. The chain, its dates and the host name are still verified.
    context.verify_flags = context.verify_flags & ~ssl.VERIFY_X509_STRICT | ssl.VERIFY_X509_PARTIAL_CHAIN
    return context


def issuer_ssl_context(ca: str | None) -> ssl.SSLContext:
    """An issuer of tokens is often a public service, so the system's CAs count beside the Broker's."""
    context = _trusting(ca)
    if ca:
        context.load_default_certs()
    return context


def ssl_context(endpoint: Endpoint) -> ssl.SSLContext:
    context = _trusting(endpoint.ca)
    if endpoint.client_cert is not None:
        with _scratch_file() as file:
            file.write(f"{endpoint.client_cert}\n{endpoint.client_key}".encode())
            file.seek(0)
            try:
                context.load_cert_chain(f"/dev/fd/{file.fileno()}", password=b"")
            except ssl.SSLError:
                raise TLSFailed(
                    "tls.crt and tls.key in the Secret of tls.clientCertSecretRef are not a matching, "
                    "unencrypted PEM pair. Replace them."
                ) from None
    return context


def tls_failure(where: str | None, error: ssl.SSLError) -> TLSFailed:
    # OpenSSL's words for an answer in plain text, before and since its version 3.2.
    if error.reason in ("WRONG_VERSION_NUMBER", "RECORD_LAYER_FAILURE"):
        return TLSFailed(f"{where} does not speak TLS. Check the scheme and the port.")
    return TLSFailed(
        f"TLS with {where} failed: {getattr(error, 'verify_message', None) or error.reason}. Check tls.caSecretRef, "
        "tls.clientCertSecretRef, and that the server's certificate names this host."
    )
