"""The client's calls that create, change and describe counters."""

from collections.abc import Sequence

from headcount import _arguments as arguments
from headcount._arguments import Dimensions, Duration, Name, incarnation_of, name_of, new_id
from headcount._connection import Connection
from headcount._model import Counter, KeyType
from headcount.v1 import headcount_pb2 as pb


class CounterCalls:
    _connection: Connection

    def create(
        self,
        name: str,
        *,
        key_type: KeyType = "string",
        by: Dimensions = (),
        window: Duration | None = None,
        value_decimals: int | None = None,
        precision: int = 14,
        retain: Duration | None = None,
        rollup: str | Sequence[str] | None = None,
        rollup_tz: str | None = None,
        memory_limit: int = 0,
        disk_limit: int | None = None,
    ) -> Counter:
        """Creates a counter, or returns the one of this name if it has or had this schema.

        `by` lists string dimensions, or maps each dimension to "string" or "int". `rollup` is a
        rule such as "1d after 7d", or several, whose days are those of `rollup_tz`. The limits are
        in bytes, and `disk_limit` defaults to `memory_limit`.
        """
        rules, _ = arguments.rollups(rollup)
        request = pb.CreateCounterRequest(
            request_id=new_id(),
            name=name,
            schema=arguments.schema(key_type, by, window, value_decimals, precision),
            retain_seconds=arguments.seconds(retain),
            rollups=rules,
            rollup_time_zone=rollup_tz,
            memory_limit=memory_limit,
            disk_limit=disk_limit,
        )
        return Counter._from_message(self._connection.call("CreateCounter", request, pb.Counter))

    def alter(
        self,
        counter: Name,
        *,
        retain: Duration | None = None,
        rollup: str | Sequence[str] | None = None,
        rollup_tz: str | None = None,
        add_dimensions: Dimensions = (),
        memory_limit: int | None = None,
        disk_limit: int | None = None,
    ) -> Counter:
        """Changes the settings that are given. 0 removes a limit.

        Args:
            rollup: Rules to add, each in place of one with the same window. They remove the finer
                times of old events at once, and for good. "none" stops the rules that there are.
            add_dimensions: In the form of `create`'s `by`. Earlier events have the null label.
        """
        rules, stops = arguments.rollups(rollup)
        request = pb.AlterCounterRequest(
            request_id=new_id(),
            name=name_of(counter),
            incarnation=incarnation_of(counter),
            retain_seconds=None if retain is None else arguments.seconds(retain),
            rollups=rules,
            stop_rollups=stops,
            rollup_time_zone=rollup_tz,
            add_dimensions=arguments.dimensions(add_dimensions),
            memory_limit=memory_limit,
            disk_limit=disk_limit,
        )
        return Counter._from_message(self._connection.call("AlterCounter", request, pb.Counter))

    def compact(self, counter: Name) -> Counter:
        """Compacts and rolls up a counter now, and waits. The server also does so by itself."""
        request = pb.CompactRequest(name=name_of(counter), incarnation=incarnation_of(counter))
        return Counter._from_message(self._connection.call("Compact", request, pb.Counter))

    def drop(self, counter: Name) -> None:
        """Removes a counter with its cells and producers."""
        request = pb.DropCounterRequest(
            request_id=new_id(), name=name_of(counter), incarnation=incarnation_of(counter)
        )
        self._connection.call("DropCounter", request, pb.DropCounterResponse)

    def counters(self) -> list[Counter]:
        """All counters, in order of name."""
        request = pb.ListCountersRequest()
        reply = self._connection.call("ListCounters", request, pb.ListCountersResponse)
        return [Counter._from_message(counter) for counter in reply.counters]

    def describe(self, counter: Name, *, details: bool = False) -> Counter:
        """`details` fills in `tiers` and `labels`, which takes a scan for each dimension."""
        request = pb.DescribeCounterRequest(name=name_of(counter), details=details)
        reply = self._connection.call("DescribeCounter", request, pb.Counter)
        return Counter._from_message(reply, details=details)
