"""The channels to a client's servers, and which of them can take a call now.

Each listed address has a channel, which gRPC balances over the addresses that its name resolves to.
A channel has one `Route` for each of those, so that a name is tried as often, and carries as many
streams, as a list would. A stopped process still accepts connections and never answers them, so
where there is a choice, no call goes to a channel that is only connecting.
"""

import math
import random
import threading
import time
from collections.abc import Collection, Sequence
from typing import Any

import grpc

from headcount._addresses import is_loopback, servers_behind
from headcount._errors import UnavailableError

_OPTIONS = [
    ("grpc.http2.max_pings_without_data", 0),
    # By default the pause grows to two minutes, and a restarted server would go unnoticed.
    ("grpc.initial_reconnect_backoff_ms", 100),
    ("grpc.max_reconnect_backoff_ms", 1_000),
    ("grpc.dns_min_time_between_resolutions_ms", 1_000),
    ("grpc.lb_policy_name", "round_robin"),
    ("grpc.use_local_subchannel_pool", 1),
    # Retries happen here, so gRPC need not keep copies of what it sends.
    ("grpc.enable_retries", 0),
    ("grpc.max_receive_message_length", 64 << 20),
]
# Giving up early on the only server gains nothing, and a proxy may not allow frequent pings.
_PATIENT = [("grpc.keepalive_time_ms", 30_000), ("grpc.keepalive_timeout_ms", 20_000)]
# A stalled server is left within 3 seconds. gRPC may hold a ping back for a whole second.
_IMPATIENT = [
    ("grpc.keepalive_time_ms", 500),
    ("grpc.keepalive_timeout_ms", 1_500),
    ("grpc.http2.ping_timeout_ms", 1_500),
]
_CONNECT_SECONDS = 2
_POLL_SECONDS = 0.002
_AVOID_SECONDS = 1

_READY = grpc.ChannelConnectivity.READY.value[0]
_FAILING = grpc.ChannelConnectivity.TRANSIENT_FAILURE.value[0]


class Route:
    """A way to one server."""

    def __init__(self, channel: grpc.Channel, *, is_shared: bool) -> None:
        self.channel = channel
        self.is_shared = is_shared
        """Each call goes to the next of a name's servers that is connected at the time."""
        # The public `subscribe` reports late, from a thread that raises if the channel closes.
        self._core: Any = channel._channel  # type: ignore[attr-defined]
        self.failed_at = -math.inf

    def state(self) -> int:
        """Also starts connecting."""
        return int(self._core.check_connectivity_state(True))

    def wait_briefly(self) -> None:
        """Unlike a sleep, this drives the connections in the releases of gRPC that need it."""
        self._core.watch_connectivity_state(self.state(), time.time() + _POLL_SECONDS)

    def note_failure(self) -> None:
        self.failed_at = time.monotonic()

    def is_avoided(self) -> bool:
        return time.monotonic() < self.failed_at + _AVOID_SECONDS


class Servers:
    """Resolves and connects at the first use."""

    def __init__(
        self,
        addresses: Sequence[str],
        credentials: grpc.ChannelCredentials | None,
        tls_name: str | None,
    ) -> None:
        self._addresses = addresses
        self._credentials = credentials
        self._tls_name = tls_name
        self._lock = threading.Lock()
        self._routes: list[Route] = []
        self._is_closed = False

    def close(self) -> None:
        with self._lock:
            self._is_closed = True
        for channel in {route.channel for route in self._routes}:
            channel.close()

    def ready(self, besides: Collection[Route] = ()) -> list[Route]:
        return [r for r in self._all() if r not in besides and r.state() == _READY]

    def choices(self, failed: Collection[Route]) -> list[Route]:
        """The routes that are connected and have not just failed, in order of preference.

        The order is random, and changes only with failures, so that calls find a cache warm.
        If none is connected, it is one on which a call fails at once and says why.
        """
        routes = self._all()
        if len(routes) == 1:
            return routes
        deadline = time.monotonic() + _CONNECT_SECONDS
        while not (ready := self.ready(failed) or self.ready()):
            failing = [route for route in routes if route.state() == _FAILING]
            if len(failing) < len(routes) and time.monotonic() < deadline:
                routes[0].wait_briefly()
            elif failing:
                return [random.choice(failing)]
            else:
                names = ", ".join(self._addresses)
                raise UnavailableError(f"no answer from {names} within {_CONNECT_SECONDS} s")
        ready.sort(key=lambda route: route.failed_at)
        return [route for route in ready if not route.is_avoided()] or ready

    def _all(self) -> list[Route]:
        with self._lock:
            if self._is_closed:
                raise ValueError("the client is closed")
            if not self._routes:
                counts = {address: servers_behind(address) for address in self._addresses}
                keepalive = _IMPATIENT if sum(counts.values()) > 1 else _PATIENT
                for address, count in counts.items():
                    channel = self._open(address, keepalive)
                    self._routes += [Route(channel, is_shared=count > 1) for _ in range(count)]
                random.shuffle(self._routes)
            return self._routes

    def _open(self, address: str, keepalive: list[tuple[str, int]]) -> grpc.Channel:
        # A proxy would carry a loopback call, and its token, off the machine.
        proxy = ("grpc.enable_http_proxy", int(not is_loopback(address)))
        options: list[tuple[str, object]] = [*_OPTIONS, *keepalive, proxy]
        if self._tls_name:
            options.append(("grpc.ssl_target_name_override", self._tls_name))
        if self._credentials:
            return grpc.secure_channel(address, self._credentials, options)
        return grpc.insecure_channel(address, options)
