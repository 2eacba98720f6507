"""Events that are added one at a time, and sent together by a thread."""

# pyarrow may import it at the first conversion, which it cannot once the program is exiting.
import concurrent.futures.thread  # noqa: F401
import threading
import time
from collections import deque
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

from headcount._errors import DataError
from headcount._failover import log
from headcount._model import IngestReport

# A key, labels, a time and a value.
Event = tuple[Any, Mapping[str, Any], Any, Any]

_WAIT_SECONDS = 0.2
# So few are converted as one table, so a bad one stops them before any is sent.
_RUN_EVENTS = 1 << 16


@dataclass
class _Run:
    """Events that all have a time, or all have none."""

    has_times: bool
    events: list[Event] = field(default_factory=list)


class Buffer:
    """The thread runs only while there are events, and the program waits for it before it exits."""

    def __init__(self, send: Callable[[list[Event]], IngestReport]) -> None:
        self._send = send
        self._lock = threading.Lock()
        self._open: list[_Run] = []
        self._count = 0
        self._is_running = False
        self._error: Exception | None = None

        self._sending = threading.Lock()
        self._closed: deque[_Run] = deque()
        self._report = IngestReport()

    def add(self, event: Event) -> None:
        """Takes the event, unless it raises the error of earlier ones."""
        if self._count >= _RUN_EVENTS:
            self._send_all()
        if self._error:
            self._raise()
        has_time = event[2] is not None
        with self._lock:
            if not self._open or self._open[-1].has_times != has_time:
                self._open.append(_Run(has_time))
            self._open[-1].events.append(event)
            self._count += 1
            if not self._is_running:
                threading.Thread(target=self._run, name="headcount-add", daemon=False).start()
                self._is_running = True

    def send_now(self) -> None:
        self._send_all()
        self._raise()

    def take_report(self) -> IngestReport:
        with self._sending:
            report, self._report = self._report, IngestReport()
        return report

    def _raise(self) -> None:
        with self._lock:
            error, self._error = self._error, None
        if error:
            raise error

    def _run(self) -> None:
        while True:
            time.sleep(_WAIT_SECONDS)
            try:
                self._send_all()
            except Exception as error:
                self._keep(error)
            with self._lock:
                if not self._open:
                    self._is_running = False
                    return

    def _keep(self, error: Exception) -> None:
        """There may be no later call to raise it."""
        log.error("Events were not counted: %s", error)
        with self._lock:
            self._error = self._error or error

    def _send_all(self) -> None:
        """After a failure the same events go again, at the same positions."""
        with self._sending:
            self._send_closed()
            with self._lock:
                self._closed.extend(self._open)
                self._open, self._count = [], 0
            self._send_closed()

    def _send_closed(self) -> None:
        while self._closed:
            run = self._closed[0]
            try:
                self._report = _sum(self._report, self._send(run.events))
                self._closed.popleft()
            except DataError as error:
                self._closed.popleft()
                if half := len(run.events) // 2:
                    for events in run.events[half:], run.events[:half]:
                        self._closed.appendleft(_Run(run.has_times, events))
                else:
                    self._keep(DataError(f"the added event {run.events[0]!r} is left out: {error}"))


def _sum(a: IngestReport, b: IngestReport) -> IngestReport:
    return IngestReport(
        a.counted + b.counted,
        a.already_applied + b.already_applied,
        a.skipped_expired + b.skipped_expired,
        a.skipped_future + b.skipped_future,
        tuple(dict.fromkeys(a.absent_dimensions + b.absent_dimensions)),
    )
