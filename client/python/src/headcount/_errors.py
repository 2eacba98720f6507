"""What the package raises."""

import re

import grpc

from headcount._model import IngestReport


class Error(Exception):
    """The base of all errors. The attributes other than `code` are set by a failed ingest."""

    code: grpc.StatusCode = grpc.StatusCode.UNKNOWN
    row: int | None = None
    """The bad row, counted from 0 in the data of the call."""
    report: IngestReport | None = None
    """What the server acknowledged before the call stopped."""
    producer: str | None = None
    """Pass this as `id`, with the same data, to resume without counting a row twice."""


class InvalidArgumentError(Error, ValueError):
    """The request is wrong or past a size limit."""

    code = grpc.StatusCode.INVALID_ARGUMENT


class DataError(InvalidArgumentError):
    """The data cannot be sent without rounding it or guessing what it means."""


class NotFoundError(Error):
    """There is no such counter, or not in the incarnation named."""

    code = grpc.StatusCode.NOT_FOUND


class AlreadyExistsError(Error):
    """A counter of that name has another schema."""

    code = grpc.StatusCode.ALREADY_EXISTS


class FailedPreconditionError(Error):
    """The server's state forbids the call, as when a producer's id is in use with other input."""

    code = grpc.StatusCode.FAILED_PRECONDITION


class ResourceExhaustedError(Error):
    """A memory or count limit is reached."""

    code = grpc.StatusCode.RESOURCE_EXHAUSTED


class AbortedError(Error):
    """Other changes kept getting in the way, as of a merge on a cluster. Nothing has changed."""

    code = grpc.StatusCode.ABORTED


class UnauthenticatedError(Error):
    """The server wants a token and got none that it knows."""

    code = grpc.StatusCode.UNAUTHENTICATED


class PermissionDeniedError(Error):
    """The token's role does not allow the call."""

    code = grpc.StatusCode.PERMISSION_DENIED


class UnavailableError(Error):
    """No server could be reached, or none could do the work, for the whole retry period."""

    code = grpc.StatusCode.UNAVAILABLE


class DeadlineExceededError(Error):
    """The server did not answer in time."""

    code = grpc.StatusCode.DEADLINE_EXCEEDED


class SkippedRowsWarning(UserWarning):
    """The server skipped rows that were older than retention or too far in the future."""


class EmptySelectionWarning(UserWarning):
    """Nothing was selected, and a label in `where` looks like a pattern or a list."""


_BY_CODE = {kind.code: kind for kind in Error.__subclasses__()}
# A server that is shutting down cancels the calls that it has not finished.
_BY_CODE[grpc.StatusCode.CANCELLED] = UnavailableError
_RESET = re.compile("RST_STREAM|Stream removed")
_BY_NUMBER = {code.value[0]: code for code in grpc.StatusCode}
_SHOWN_CHARACTERS = 200


def from_status(code: grpc.StatusCode | int, message: str | None) -> Error:
    if isinstance(code, int):
        code = _BY_NUMBER.get(code, grpc.StatusCode.UNKNOWN)
    # A proxy that loses the server resets its streams. The server itself never gives these codes.
    if code in (grpc.StatusCode.INTERNAL, grpc.StatusCode.UNKNOWN) and _RESET.search(message or ""):
        code = grpc.StatusCode.UNAVAILABLE
    error = _BY_CODE.get(code, Error)(message or code.name)
    error.code = code
    return error


def printable(text: str) -> str:
    """The user's text, short and on one line, for a message that may reach a log."""
    short = text if len(text) <= _SHOWN_CHARACTERS else f"{text[:_SHOWN_CHARACTERS]}..."
    return short if short.isprintable() else repr(short)


def bad_row(error: Error, row: int) -> Error:
    error.row = row
    error.add_note(f"The bad row is row {row:,} of the data, counting from 0.")
    return error
