"""Servers with the files that deploy/make-credentials writes."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import grpc

from harness import Argument, Server


def tokens_in(secrets: Path) -> dict[str, str]:
    """By role."""
    words = (secrets / "tokens").read_text().split()
    return dict(zip(words[::2], words[1::2], strict=True))


def guarded_server(
    directory: Path,
    *flags: Argument,
    secrets: Path,
    make: Callable[..., Server] = Server,
    **options: Any,
) -> Server:
    """It wants TLS, a client certificate and a token. Its commands come with the admin's."""
    ca, cert, key = (secrets / name for name in ("ca.crt", "tls.crt", "tls.key"))
    return make(
        directory,
        *("--tls-cert", cert, "--tls-key", key, "--tls-client-ca", ca),
        *("--tokens", secrets / "tokens", *flags),
        credentials=grpc.ssl_channel_credentials(*(f.read_bytes() for f in (ca, key, cert))),
        client_env={
            "HEADCOUNT_TLS_CA": str(ca),
            "HEADCOUNT_TLS_CERT": str(cert),
            "HEADCOUNT_TLS_KEY": str(key),
            "HEADCOUNT_TOKEN": tokens_in(secrets)["admin"],
        },
        **options,
    )
