"""The client: its connection, and the calls that write cells or concern the server."""

import os
import warnings
from collections.abc import Mapping
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from typing import Any, Self, Unpack
from weakref import WeakSet

from google.protobuf.message import Message

from headcount import _arguments as arguments
from headcount import _sources
from headcount._arguments import Label, Name, Names, Time, incarnation_of, name_of, names_of, new_id
from headcount._backup import write_backup
from headcount._columns import Columns
from headcount._connection import Connection, FilePath, tls_credentials
from headcount._counters import CounterCalls
from headcount._errors import SkippedRowsWarning
from headcount._model import Change, IngestReport, ProducerInfo, Status
from headcount._producer import Producer, send_once, warn_of_skipped
from headcount._queries import QueryCalls
from headcount._selection import Selection, check_removed, hint_at_where, select
from headcount.v1 import headcount_pb2 as pb


class Client(CounterCalls, QueryCalls):
    """A connection to a Headcount server or cluster. Threads may share it; processes may not."""

    def __init__(
        self,
        server: str | None = None,
        *,
        token: str | None = None,
        tls: bool = False,
        tls_ca: FilePath | None = None,
        tls_cert: FilePath | None = None,
        tls_key: FilePath | None = None,
        tls_name: str | None = None,
        insecure: bool = False,
        retry: float = 60,
        timeout: float | None = None,
    ) -> None:
        """Connects at the first call.

        Args:
            server: HOST:PORT. For a cluster, several with commas between them, or a name that has
                an address for each server. This and the next five default to HEADCOUNT_SERVER,
                HEADCOUNT_TOKEN, HEADCOUNT_TLS_CA, HEADCOUNT_TLS_CERT, HEADCOUNT_TLS_KEY and
                HEADCOUNT_TLS_NAME.
            token: A bearer token.
            tls_ca: A PEM file of the authorities to trust. Turns TLS on.
            tls_cert: A PEM file of the client's certificate. Turns TLS on.
            tls_key: A PEM file of its key.
            tls_name: The name in the server's certificate, if it is not the host. Turns TLS on.
            tls: Use TLS even without those files, trusting the usual public authorities.
            insecure: Allow the token to travel in plaintext beyond loopback.
            retry: How many seconds a call keeps trying while no server is available.
            timeout: The deadline in seconds of each attempt at a call, other than ingest.
        """
        self._producers = WeakSet[Producer]()
        env = os.environ.get
        tls_name = tls_name or env("HEADCOUNT_TLS_NAME")
        credentials = tls_credentials(
            tls or bool(tls_name),
            tls_ca or env("HEADCOUNT_TLS_CA"),
            tls_cert or env("HEADCOUNT_TLS_CERT"),
            tls_key or env("HEADCOUNT_TLS_KEY"),
        )
        self._connection = Connection(
            server or env("HEADCOUNT_SERVER") or "127.0.0.1:7411",
            credentials,
            env("HEADCOUNT_TOKEN") if token is None else token,
            tls_name=tls_name,
            insecure=insecure,
            retry=retry,
            timeout=timeout,
        )

    def close(self) -> None:
        """First sends the events that its producers hold."""
        with ExitStack() as stack:
            stack.callback(self._connection.close)
            for producer in self._producers:
                stack.callback(producer._buffer.stop_retrying)
                stack.callback(producer.flush)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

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
                Dimensions are the columns of their own names; one that was added later may be
                absent. `label_columns` and `constant_labels` give a dimension another column or
                one label. `key_else` is the column for rows with no key, and `only` filters rows.
                `round` and `decimal_comma` explain values. `raw_bytes` says that values of 16 bytes
                are no UUIDs.
        """
        fingerprint = _sources.fingerprint(data)
        if id is None:
            producer = self._open(counter, f"unnamed-run-{new_id()}", fingerprint, temporary=True)
            return warn_of_skipped(send_once(producer, data, columns))
        producer = self.producer(counter, id, fingerprint=fingerprint)
        return warn_of_skipped(producer._send(data, None, columns, is_whole=True))

    def producer(self, counter: Name, id: str, *, fingerprint: bytes = b"") -> Producer:
        """Starts or resumes a named source of rows. The same id needs the same fingerprint."""
        producer = self._open(counter, id, fingerprint, temporary=False)
        self._producers.add(producer)
        return producer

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
            request_id=new_id(),
            sources=names_of(sources),
            source_incarnations=map(incarnation_of, arguments.listed(sources)),
            target=name_of(into),
            target_incarnation=incarnation_of(into),
            selection=select(selection),
            replace=replace,
            allow_shrink=allow_shrink,
        )
        if replace:
            check_removed(request.selection)
        change = self._change("Merge", request)
        if change.windows_skipped:
            message = f"{change.windows_skipped:,} windows were older than the target's retention"
            warnings.warn(message, SkippedRowsWarning, stacklevel=2)
        if not change.cells_written:
            hint_at_where(request.selection)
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
            request_id=new_id(),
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
            request_id=new_id(),
            counter=name_of(counter),
            incarnation=incarnation_of(counter),
            selection=select(selection),
        )
        check_removed(request.selection)
        change = self._change("Delete", request)
        if not change.cells_removed:
            hint_at_where(request.selection)
        return change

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

    def _change(self, method: str, request: Message) -> Change:
        reply = self._connection.call(method, request, pb.ChangeResponse)
        return Change(reply.cells_written, reply.cells_removed, reply.windows_skipped)
