"""An id stands for the same rows, and a rerun reports what became of them."""

from datetime import UTC, datetime, timedelta

import numpy as np
import pytest

import headcount
from headcount import IngestReport


def events(client, counter):
    return client.count(counter)[0].events


@pytest.mark.parametrize(
    "other", [["admin", "cy", "di", "ed"], ["admin", "ann", "cy"], ["admin", "ann"], ["cy"], []]
)
def test_other_rows_under_an_id_are_refused(client, create, other):
    counter = create()
    client.ingest(counter, ["admin", "ann", "bo"], id="a")
    with pytest.raises(headcount.FailedPreconditionError, match="id of its own"):
        client.ingest(counter, other, id="a")
    assert events(client, counter) == 3
    assert client.ingest(counter, ["admin", "ann", "bo", "cy"], id="a") == IngestReport(1, 3)


def test_the_same_rows_resume_in_any_form_and_chunks(client, create):
    counter = create(key_type="int", by="g")
    rows = {"k": np.arange(300_000), "g": [f"g{i % 7}" for i in range(300_000)]}
    client.ingest(
        counter, {name: column[:200_001] for name, column in rows.items()}, key="k", id="a"
    )
    producer = client.producer(counter, "a")
    reports = [
        producer.send(
            {"k": rows["k"][i : i + 70_000].astype("int32"), "g": rows["g"][i : i + 70_000]},
            key="k",
        )
        for i in range(0, 300_000, 70_000)
    ]
    assert sum(report.already_applied for report in reports) == 200_001
    assert events(client, counter) == 300_000


def test_a_producer_refuses_a_short_send_of_other_rows(client, create):
    counter = create(key_type="int")
    client.producer(counter, "a").send(range(1000))
    producer = client.producer(counter, "a")
    with pytest.raises(headcount.FailedPreconditionError):
        producer.send(range(5000, 5010))
    assert producer.send(range(1001)) == IngestReport(1, 1000)
    producer.position = 0
    assert producer.send(range(1002)) == IngestReport(1, 1001)


def test_a_source_with_its_own_positions_is_not_compared(client, create):
    counter = create(key_type="int")
    client.producer(counter, "a").send([1, 2], positions=[0, 1])
    assert client.producer(counter, "a").send([8, 9], positions=[0, 1]) == IngestReport(0, 2)


def test_a_rerun_reports_skipped_rows_as_skipped(client, create):
    counter, now = create(window="1h", retain="1d"), datetime.now(UTC)
    rows = {"u": list("abc"), "t": [now - timedelta(days=9), now, now + timedelta(days=9)]}
    for counted in 1, 0:
        with pytest.warns(headcount.SkippedRowsWarning):
            report = client.ingest(counter, rows, key="u", time="t", id="a")
        assert report == IngestReport(counted, 1 - counted, 1, 1)


def test_producers_are_listed_and_closed(client, create):
    counter = create(key_type="int")
    for number in range(1002):
        client.producer(counter, f"{number:04}")
    client.ingest(counter, range(5), id="1001")
    listed = client.producers(counter)
    assert [producer.id for producer in listed] == [f"{number:04}" for number in range(1002)]
    assert (listed[-1].positions, listed[-1].temporary) == (5, False)
    client.close_producer(counter, "1001")
    with pytest.raises(headcount.NotFoundError):
        client.close_producer(counter, "1001")
    assert client.ingest(counter, range(5), id="1001").counted == 5


def test_a_merge_warns_of_windows_that_it_left_out(client, create):
    source, target = create(window="1d"), create(window="1d", retain="7d")
    client.ingest(source, {"u": ["a"], "t": [datetime(2024, 1, 1, tzinfo=UTC)]}, key="u", time="t")
    with pytest.warns(headcount.SkippedRowsWarning, match="1 windows"):
        assert client.merge(source, target).windows_skipped == 1


def test_a_backup_is_private_in_a_public_directory(durable_server, tmp_path):
    (tmp_path / "public").mkdir(0o755)
    with headcount.Client(durable_server.address) as client:
        client.backup(tmp_path / "public")
    assert {file.stat().st_mode & 0o777 for file in (tmp_path / "public").iterdir()} == {0o600}
