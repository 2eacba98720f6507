"""The client: a method for each call of the API."""

import os
import warnings
from collections.abc import Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any, Literal, Self, Unpack, get_args
from uuid import uuid4

from google.protobuf.message import Message

from headcount import _arguments as arguments
from headcount import _sources
from headcount._arguments import (
    Duration,
    Label,
    Name,
    Names,
    Selection,
    Time,
    incarnation_of,
    name_of,
    names_of,
)
from headcount._backup import write_backup
from headcount._connection import Connection, FilePath, tls_credentials
from headcount._errors import SkippedRowsWarning
from headcount._model import (
    Change,
    Counter,
    IngestReport,
    KeyType,
    LabelType,
    ProducerInfo,
    Status,
)
from headcount._producer import Producer, send_once, warn_of_skipped
from headcount._results import CountRow, Distribution, OverlapRow, Result, Row, SketchRow, collect
from headcount._rows import Columns
from headcount.v1 import headcount_pb2 as pb

Measure = Literal["distinct", "events", "sum"]


class Client:
    """A connection to a Headcount server. Threads may share it; processes may not."""

    def __init__(
        self,
        server: str | None = None,
        *,
        token: str | None = None,
        tls: bool = False,
        tls_ca: FilePath | None = None,
        tls_cert: FilePath | None = None,
        tls_key: FilePath | None = None,
        insecure: bool = False,
        retry: float = 60,
        timeout: float | None = None,
    ) -> None:
        """Connects at the first call.

        Args:
            server: HOST:PORT. This and the next four default to HEADCOUNT_SERVER, HEADCOUNT_TOKEN,
                HEADCOUNT_TLS_CA, HEADCOUNT_TLS_CERT and HEADCOUNT_TLS_KEY.
            token: A bearer token.
            tls_ca: A PEM file of the authorities to trust. Turns TLS on.
            tls_cert: A PEM file of the client's certificate. Turns TLS on.
            tls_key: A PEM file of its key.
            tls: Use TLS even without those files, trusting the usual public authorities.
            insecure: Allow the token to travel in plaintext beyond loopback.
            retry: How many seconds a call keeps trying while the server is unavailable.
            timeout: The deadline in seconds of each attempt at a call, other than ingest.
        """
        env = os.environ.get
        credentials = tls_credentials(
            tls,
            tls_ca or env("HEADCOUNT_TLS_CA"),
            tls_cert or env("HEADCOUNT_TLS_CERT"),
            tls_key or env("HEADCOUNT_TLS_KEY"),
        )
        self._connection = Connection(
            server or env("HEADCOUNT_SERVER") or "127.0.0.1:7411",
            credentials,
            env("HEADCOUNT_TOKEN") if token is None else token,
            insecure=insecure,
            retry=retry,
            timeout=timeout,
        )

    def close(self) -> None:
        self._connection.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    # Counters

    def create(
        self,
        name: str,
        *,
        key_type: KeyType = "string",
        by: str | Sequence[str] | Mapping[str, LabelType] = (),
        window: Duration | None = None,
        value_decimals: int | None = None,
        precision: int = 14,
        retain: Duration | None = None,
        memory_limit: int = 0,
        disk_limit: int | None = None,
    ) -> Counter:
        """Creates a counter, or returns the one that has this name and schema already.

        `by` lists string dimensions, or maps each dimension to "string" or "int". The limits are
        in bytes, and `disk_limit` defaults to `memory_limit`.
        """
        request = pb.CreateCounterRequest(
            request_id=_new_id(),
            name=name,
            schema=arguments.schema(key_type, by, window, value_decimals, precision),
            retain_seconds=arguments.seconds(retain),
            memory_limit=memory_limit,
            disk_limit=disk_limit,
        )
        return Counter._from_message(self._connection.call("CreateCounter", request, pb.Counter))

    def alter(
        self,
        counter: Name,
        *,
        retain: Duration | None = None,
        memory_limit: int | None = None,
        disk_limit: int | None = None,
    ) -> Counter:
        """Changes the settings that are given. 0 removes a limit."""
        request = pb.AlterCounterRequest(
            request_id=_new_id(),
            name=name_of(counter),
            incarnation=incarnation_of(counter),
            retain_seconds=None if retain is None else arguments.seconds(retain),
            memory_limit=memory_limit,
            disk_limit=disk_limit,
        )
        return Counter._from_message(self._connection.call("AlterCounter", request, pb.Counter))

    def compact(self, counter: Name) -> Counter:
        """Compacts a counter's segments now, and waits. The server also does so by itself."""
        request = pb.CompactRequest(name=name_of(counter), incarnation=incarnation_of(counter))
        return Counter._from_message(self._connection.call("Compact", request, pb.Counter))

    def drop(self, counter: Name) -> None:
        """Removes a counter with its cells and producers."""
        request = pb.DropCounterRequest(
            request_id=_new_id(), name=name_of(counter), incarnation=incarnation_of(counter)
        )
        self._connection.call("DropCounter", request, pb.DropCounterResponse)

    def counters(self) -> list[Counter]:
        """All counters, in order of name."""
        request = pb.ListCountersRequest()
        reply = self._connection.call("ListCounters", request, pb.ListCountersResponse)
        return [Counter._from_message(counter) for counter in reply.counters]

    def describe(self, counter: Name) -> Counter:
        request = pb.DescribeCounterRequest(name=name_of(counter))
        return Counter._from_message(self._connection.call("DescribeCounter", request, pb.Counter))

    # Ingest

    def ingest(
        self, counter: Name, data: Any, *, id: str | None = None, **columns: Unpack[Columns]
    ) -> IngestReport:
        """Counts the rows of `data`, once each, and returns when all are acknowledged.

        Args:
            data: A table (pandas, Polars, Arrow, a dict of columns, a list of dicts, the path of a
                Parquet file), a single column of keys, or an iterator of tables or columns.
            id: Names the data, so that a later call with the same id and the same rows in the same
                order sends only what is not yet counted. Other rows under the same id are refused.
            **columns: `key`, `time` and `value` name columns; `time_unit` and `tz` explain times.
                Dimensions are the columns of their own names. `raw_bytes` says that values of 16
                bytes are no UUIDs.
        """
        fingerprint = _sources.fingerprint(data)
        if id is None:
            producer = self._open(counter, f"unnamed-run-{_new_id()}", fingerprint, temporary=True)
            return warn_of_skipped(send_once(producer, data, columns))
        producer = self.producer(counter, id, fingerprint=fingerprint)
        return warn_of_skipped(producer._send(data, None, columns, is_whole=True))

    def producer(self, counter: Name, id: str, *, fingerprint: bytes = b"") -> Producer:
        """Starts or resumes a named source of rows. The same id needs the same fingerprint."""
        return self._open(counter, id, fingerprint, temporary=False)

    def producers(self, counter: Name) -> list[ProducerInfo]:
        """Those that the counter remembers, in order of id."""
        found: list[ProducerInfo] = []
        while True:
            after = found[-1].id if found else ""
            request = pb.ListProducersRequest(counter=name_of(counter), after=after)
            page = self._connection.call("ListProducers", request, pb.ListProducersResponse)
            if not page.producers:
                return found
            found += map(ProducerInfo._from_message, page.producers)

    def close_producer(self, counter: Name, id: str) -> None:
        """Forgets a producer, so that its id would count the same rows again."""
        request = pb.CloseProducerRequest(counter=name_of(counter), name=id)
        self._connection.call("CloseProducer", request, pb.CloseProducerResponse)

    def _open(self, counter: Name, id: str, fingerprint: bytes, *, temporary: bool) -> Producer:
        request = pb.OpenProducerRequest(
            counter=name_of(counter),
            incarnation=incarnation_of(counter),
            name=id,
            input=fingerprint,
            temporary=temporary,
        )
        return Producer(self._connection, request)

    def ingest_batch(self, batch: pb.Batch) -> pb.Ack:
        """Sends one message of the API as it is. It is retried only if it names a producer."""
        return self._connection.call("IngestBatch", batch, pb.Ack, repeatable=bool(batch.producer))

    # Queries

    def count(
        self,
        counters: Names,
        *,
        by: str | Sequence[str] = (),
        every: str = "",
        rolling: str = "",
        cumulative: bool = False,
        top: int = 0,
        measure: Measure = "distinct",
        at_least: int = 0,
        limit: int = 0,
        **selection: Unpack[Selection],
    ) -> Result[CountRow]:
        """Distinct counts and totals of the union of some counters.

        Args:
            by: Dimensions to group by.
            every: A step such as "15m", "1d", "1w" or "1mo".
            rolling: Each row covers this much time, up to the end of its step.
            cumulative: Each row covers everything up to the end of its step.
            top: Keeps this many groups of each step, the greatest by `measure`.
            at_least: Keeps the rows with at least this distinct count.
            limit: Stops after this many rows.
        """
        arguments.check_choice("measure", measure, get_args(Measure))
        request = pb.CountRequest(
            counters=names_of(counters),
            selection=arguments.selection(selection),
            by=names_of(by),
            every=every,
            time_zone=selection.get("tz") if every else None,
            rolling=rolling,
            cumulative=cumulative,
            top=top,
            measure=f"MEASURE_{measure.upper()}",
            at_least=at_least,
            limit=limit,
        )
        return self._query("Count", request, pb.CountResponse, CountRow, selection.get("tz"))

    def overlap(
        self,
        counters: Names,
        other: Names | None = None,
        *,
        a: Selection | None = None,
        b: Selection | None = None,
        by: str | Sequence[str] = (),
        every: str = "",
        tz: str | None = None,
    ) -> Result[OverlapRow]:
        """What selection `a` of `counters` shares with selection `b` of them, or of `other`.

        `every` steps through b and holds each step against the whole of a.
        """

        def side(names: Names, selection: Selection | None) -> pb.Side:
            message = arguments.selection({"tz": tz, **(selection or {})})
            return pb.Side(counters=names_of(names), selection=message)

        request = pb.OverlapRequest(
            a=side(counters, a),
            b=side(counters if other is None else other, b),
            by=names_of(by),
            every=every,
            time_zone=tz if every else None,
        )
        return self._query("Overlap", request, pb.OverlapResponse, OverlapRow, tz)

    def distribution(
        self,
        counters: Names,
        by: str | Sequence[str],
        *,
        quantiles: Sequence[float] = (),
        **selection: Unpack[Selection],
    ) -> Distribution:
        """How distinct counts and events are spread over groups."""
        request = pb.DistributionRequest(
            counters=names_of(counters),
            selection=arguments.selection(selection),
            by=names_of(by),
            quantiles=quantiles,
        )
        reply = self._connection.call("Distribution", request, pb.DistributionResponse)
        return Distribution._from_message(reply, arguments.zone(selection.get("tz")))

    def export(self, counters: Names, **selection: Unpack[Selection]) -> bytes:
        """A selection as one Apache DataSketches HLL sketch."""
        return self.export_groups(counters, (), **selection)[0].sketch

    def export_groups(
        self, counters: Names, by: str | Sequence[str], **selection: Unpack[Selection]
    ) -> Result[SketchRow]:
        """A selection as one Apache DataSketches HLL sketch for each group."""
        request = pb.ExportRequest(
            counters=names_of(counters), selection=arguments.selection(selection), by=names_of(by)
        )
        return self._query("Export", request, pb.ExportResponse, SketchRow, selection.get("tz"))

    # Changes to cells

    def merge(
        self,
        sources: Names,
        into: Name,
        *,
        replace: bool = False,
        allow_shrink: bool = False,
        **selection: Unpack[Selection],
    ) -> Change:
        """Adds the selected cells to another counter; `replace` first removes its own.

        A replace that would leave a window with fewer events needs `allow_shrink`.
        """
        request = pb.MergeRequest(
            request_id=_new_id(),
            sources=names_of(sources),
            source_incarnations=map(incarnation_of, arguments.listed(sources)),
            target=name_of(into),
            target_incarnation=incarnation_of(into),
            selection=arguments.selection(selection),
            replace=replace,
            allow_shrink=allow_shrink,
        )
        change = self._change("Merge", request)
        if change.windows_skipped:
            message = f"{change.windows_skipped:,} windows were older than the target's retention"
            warnings.warn(message, SkippedRowsWarning, stacklevel=2)
        return change

    def import_sketch(
        self,
        counter: Name,
        sketch: bytes,
        *,
        labels: Mapping[str, Label] | None = None,
        at: Time | None = None,
        tz: str | None = None,
    ) -> Change:
        """Adds an Apache DataSketches HLL sketch to the cell with these labels at this time."""
        request = pb.ImportRequest(
            request_id=_new_id(),
            counter=name_of(counter),
            incarnation=incarnation_of(counter),
            sketch=bytes(memoryview(sketch)),
            labels={name: arguments.label(value) for name, value in (labels or {}).items()},
            time=arguments.timestamp(at, tz),
        )
        return self._change("Import", request)

    def delete(self, counter: Name, **selection: Unpack[Selection]) -> Change:
        """Removes the selected cells. An empty selection is refused."""
        request = pb.DeleteRequest(
            request_id=_new_id(),
            counter=name_of(counter),
            incarnation=incarnation_of(counter),
            selection=arguments.selection(selection),
        )
        return self._change("Delete", request)

    # Operations

    def status(self) -> Status:
        reply = self._connection.call("GetStatus", pb.GetStatusRequest(), pb.ServerStatus)
        return Status._from_message(reply)

    def backup(self, directory: FilePath) -> int:
        """Fills a new or empty directory, from which a server can start. Returns its bytes."""
        path = Path(directory)
        path.mkdir(0o700, parents=True, exist_ok=True)
        if any(path.iterdir()):
            raise FileExistsError(f"{path} is not empty")
        write = partial(write_backup, path)
        return self._connection.read("Backup", pb.BackupRequest(), pb.BackupChunk, write)

    def _query(
        self, method: str, request: Message, reply: type[Message], kind: type[Row], tz: str | None
    ) -> Result[Row]:
        zone = arguments.zone(tz)
        return self._connection.read(method, request, reply, lambda r: collect(kind, r, zone))

    def _change(self, method: str, request: Message) -> Change:
        reply = self._connection.call(method, request, pb.ChangeResponse)
        return Change(reply.cells_written, reply.cells_removed, reply.windows_skipped)


def _new_id() -> str:
    return uuid4().hex
