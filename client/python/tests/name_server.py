"""A DNS server on loopback, for gRPC to learn that one name has several addresses."""

import socket
import struct
import threading
from contextlib import contextmanager, suppress

NAME = "servers.invalid"
_IPV4 = b"\0\1"


@contextmanager
def name_for(servers, monkeypatch):
    """Gives a name for servers that have one port, each on a loopback address of its own."""
    hosts = [server.host for server in servers]
    found = [(socket.AF_INET, socket.SOCK_STREAM, 0, "", (host, 0)) for host in hosts]
    real = socket.getaddrinfo
    monkeypatch.setattr(
        socket, "getaddrinfo", lambda name, *a, **k: found if name == NAME else real(name, *a, **k)
    )
    monkeypatch.setenv("no_grpc_proxy", NAME)
    with socket.socket(type=socket.SOCK_DGRAM) as listener:
        listener.bind(("127.0.0.1", 0))
        threading.Thread(target=_serve, args=(listener, hosts), daemon=True).start()
        yield f"dns://127.0.0.1:{listener.getsockname()[1]}/{NAME}:{servers[0].port}"


def _serve(listener, hosts):
    with suppress(OSError):
        while True:
            query, asker = listener.recvfrom(512)
            listener.sendto(_reply(query, hosts), asker)


def _reply(query, hosts):
    question = query[12 : query.index(b"\0", 12) + 5]
    answers = [
        struct.pack("!HHHIH", 0xC00C, 1, 1, 1, 4) + socket.inet_aton(host)
        for host in hosts
        if question[-4:-2] == _IPV4
    ]
    header = query[:2] + struct.pack("!5H", 0x8180, 1, len(answers), 0, 0)
    return header + question + b"".join(answers)
