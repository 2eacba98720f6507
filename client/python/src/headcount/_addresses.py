"""What a server's address says: HOST:PORT, or several with commas between them."""

import ipaddress
import socket
from collections import Counter

from headcount._errors import InvalidArgumentError


def split(text: str) -> list[str]:
    addresses = [address.strip() for address in text.split(",")]
    if not all(addresses):
        raise InvalidArgumentError(f"the list of servers {text!r} has an empty item")
    return list(dict.fromkeys(addresses))


def is_loopback(address: str) -> bool:
    if address.startswith("unix:"):
        return True
    host = _host_of(address)
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host.lower() == "localhost"


def servers_behind(address: str) -> int:
    """At least 1. A name with one address of each family, such as localhost, is one server."""
    if address.startswith("unix:"):
        return 1
    name = _host_of(address.rpartition("/")[2].removeprefix("dns:"))
    try:
        found = socket.getaddrinfo(name, None, type=socket.SOCK_STREAM)
    except (OSError, UnicodeError):
        return 1  # The call will say what is wrong.
    hosts = {(family, where[0]) for family, _, _, _, where in found}
    return max(Counter(family for family, _ in hosts).values(), default=1)


def _host_of(address: str) -> str:
    return address.rsplit(":", 1)[0].strip("[]")
