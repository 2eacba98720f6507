"""Events that are added one at a time, and sent together by a thread."""

# pyarrow may import it at the first conversion, which it cannot once the program is exiting.
import concurrent.futures.thread  # noqa: F401
import threading
import time
from collections import deque
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

from headcount._errors import DataError, printable
from headcount._failover import log
from headcount._model import IngestReport

# A key, labels, a time and a value.
Event = tuple[Any, Mapping[str, Any], Any, Any]

_THREAD_NAME = "headcount-add"
_WAIT_SECONDS = 0.2
# The pause after a failure doubles up to this, since a refusal may last.
_LONGEST_PAUSE_SECONDS = 10
# So few are converted as one table, so a bad one stops them before any is sent.
_RUN_EVENTS = 1 << 16


@dataclass
class _Run:
    """Events that all have a time, or all have none."""

    has_times: bool
    events: list[Event] = field(default_factory=list)


class Buffer:
    """The thread runs only while events are held, and the program waits for it before it exits.

    So that an outage cannot keep the program alive, one try that begins after its end is the last.
    """

    def __init__(self, send: Callable[[list[Event]], IngestReport]) -> None:
        self._send = send
        self._lock = threading.Lock()
        self._open: list[_Run] = []
        self._count = 0
        self._is_running = False
        self._is_ending = False
        self._failure: Exception | None = None
        """Of the thread's last try. The events are still held."""
        self._left_out: DataError | None = None

        self._sending = threading.Lock()
        self._closed: deque[_Run] = deque()
        self._report = IngestReport()

    def add(self, event: Event) -> None:
        """Takes the event, unless it raises the error of earlier ones."""
        if self._count >= _RUN_EVENTS:
            self.send_now()
        if self._failure or self._left_out:
            self._raise()
        has_time = event[2] is not None
        with self._lock:
            if not self._open or self._open[-1].has_times != has_time:
                self._open.append(_Run(has_time))
            self._open[-1].events.append(event)
            self._count += 1
            if not self._is_running:
                threading.Thread(target=self._run, name=_THREAD_NAME, daemon=False).start()
                self._is_running = True

    def send_now(self) -> None:
        with self._sending:
            self._send_all()
        self._raise()

    def stop_retrying(self) -> None:
        self._is_ending = True

    def take_report(self) -> IngestReport:
        with self._sending:
            report, self._report = self._report, IngestReport()
        return report

    def _raise(self) -> None:
        with self._lock:
            error: Exception | None
            if self._left_out:
                error, self._left_out = self._left_out, None
            else:
                error, self._failure = self._failure, None
        if error:
            raise error

    def _run(self) -> None:
        pause = _WAIT_SECONDS
        while True:
            is_last = self._wait(pause)
            with self._sending:
                try:
                    self._send_all()
                    pause, gives_up = _WAIT_SECONDS, False
                except Exception as error:
                    # There may be no later call to raise it.
                    if is_last:
                        log.error("Added events were not counted: %s", error)
                    elif pause == _WAIT_SECONDS:
                        log.error("Added events are held, and will be sent again: %s", error)
                    with self._lock:
                        self._failure = error
                    pause, gives_up = min(2 * pause, _LONGEST_PAUSE_SECONDS), is_last
                with self._lock:
                    if gives_up or not (self._open or self._closed):
                        self._is_running = False
                        return

    def _wait(self, seconds: float) -> bool:
        """Returns early, and True, if the next try is the last."""
        for _ in range(round(seconds / _WAIT_SECONDS)):
            time.sleep(_WAIT_SECONDS)
            if self._is_ending or _program_has_ended():
                return True
        return False

    def _send_all(self) -> None:
        """Needs `_sending`. After a failure the same events go again, at the same positions."""
        try:
            self._send_closed()
            with self._lock:
                self._closed.extend(self._open)
                self._open, self._count = [], 0
            self._send_closed()
        finally:
            with self._lock:
                self._failure = None  # This try's outcome replaces it.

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
                    self._leave_out(run.events[0], error)

    def _leave_out(self, event: Event, cause: DataError) -> None:
        error = DataError(f"the added event {printable(repr(event))} is left out: {cause}")
        log.error("%s", error)
        with self._lock:
            self._left_out = self._left_out or error


def _program_has_ended() -> bool:
    """Whether the interpreter waits only for buffers."""
    return not any(
        thread.is_alive() and not thread.daemon and thread.name != _THREAD_NAME
        for thread in threading.enumerate()
    )


def _sum(a: IngestReport, b: IngestReport) -> IngestReport:
    return IngestReport(
        a.counted + b.counted,
        a.already_applied + b.already_applied,
        a.skipped_expired + b.skipped_expired,
        a.skipped_future + b.skipped_future,
        tuple(dict.fromkeys(a.absent_dimensions + b.absent_dimensions)),
    )
