"""What a call does after a transient failure."""

import logging
import random
import time

from headcount._errors import Error
from headcount._servers import Route, Servers

log = logging.getLogger("headcount")


class Failover:
    """Moves to the next server at once, and makes growing pauses when all have failed.

    It gives up `period` seconds after the first failure, but not before each was tried once.
    """

    def __init__(self, servers: Servers, period: float) -> None:
        self._servers = servers
        self._period = period
        self._failed: set[Route] = set()
        self.note_progress()

    def routes(self) -> list[Route]:
        """Where the next attempt may go, in order of preference."""
        return self._servers.choices(self._failed)

    def blame(self, route: Route) -> None:
        self._failed.add(route)
        route.note_failure()

    def forgive(self) -> None:
        self._failed.clear()

    def note_progress(self) -> None:
        self._deadline: float | None = None
        self._has_paused = False
        self._pause = 0.02

    def recover_or_raise(self, error: Error) -> None:
        """Returns when it is time for the next attempt."""
        if self._deadline is None:
            self._deadline = time.monotonic() + self._period
        if self._failed and self._servers.ready(besides=self._failed):
            log.info("Trying another server: %s", error)
            return
        left = self._deadline - time.monotonic()
        if left <= 0:
            raise error from None
        if not self._has_paused:
            self._has_paused = True
            log.warning("Retrying for up to %g s: %s", self._period, error)
        time.sleep(min(left, self._pause * random.uniform(0.5, 1)))
        self._pause = min(1.0, self._pause * 2)
        self.forgive()
