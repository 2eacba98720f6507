"""How servers come to be a cluster, what they refuse to start on, and their secrets."""

import contextlib
import re
import time

import pytest

from api import outcome, stub_of
from cluster_data import LARGE_ROWS, create, events, large_batch, small_batch
from harness import Server, StartError, run_server, wait_for
from minio_service import BUCKET

SECRET = "hunter2hunter2"


def refusal(cluster):
    """The log of its first server, which must exit with status 1."""
    with pytest.raises(StartError, match=r"status 1\)") as raised:
        cluster.servers[0].start()
    return str(raised.value)


def contents(minio, cluster):
    return {key: minio.get(key) for key in minio.keys(cluster.prefix)}


@pytest.fixture
def used(new_cluster):
    """A stopped cluster with a file in the store."""
    with new_cluster(size=1) as cluster:
        create(cluster)
        stub_of(cluster).IngestBatch(large_batch())
        assert cluster.stop() == 0
    return cluster


def test_many_servers_create_the_tables_at_once(new_cluster, postgres):
    cluster = new_cluster(size=8)
    with postgres.paused():  # So that they all begin together.
        for server in cluster.servers:
            server.start(wait=False)
        time.sleep(1)
    with cluster:
        for server in cluster.servers:
            server.wait_until_serving()
            create(server)
            stub_of(server).IngestBatch(small_batch())
        assert [events(server) for server in cluster.servers] == [800] * 8
        assert len({server.json("status")[0]["store"] for server in cluster.servers}) == 1


def test_each_schema_is_a_cluster(new_cluster, postgres):
    database = postgres.create_database()
    for name in "one", "two":
        postgres.sql(f"CREATE SCHEMA {name}", database)
        catalog = f"{postgres.url(database)}?options=-csearch_path%3D{name}"
        storage = f"s3://{BUCKET}/{database}/{name}"
        with new_cluster(size=1, catalog=catalog, storage=storage) as cluster:
            create(cluster, name)
            assert [counter["name"] for counter in cluster.json("list")] == [name]
    assert postgres.sql("SELECT * FROM pg_tables WHERE schemaname = 'public'", database) == []


def test_a_directory_as_storage(new_cluster, tmp_path):
    with new_cluster(size=2, storage=tmp_path) as cluster:
        create(cluster)
        for batch in small_batch(), large_batch():
            stub_of(cluster).IngestBatch(batch)
        assert cluster.segment_files()
        assert events(cluster) == events(cluster) == 100 + LARGE_ROWS
        cluster.run("compact", "c")
        assert events(cluster.restart()) == events(cluster) == 100 + LARGE_ROWS
    assert {path.name for path in tmp_path.iterdir()} == {"CLUSTER", "segments"}


@pytest.mark.parametrize("name", ["postgres", "minio"])
def test_a_start_waits_for_a_service(used, request, name):
    [server] = used.servers
    with request.getfixturevalue(name).stopped():
        server.start(wait=False)
        time.sleep(1)
        assert server.process.poll() is None
    server.wait_until_serving()
    assert events(server) == LARGE_ROWS


@pytest.mark.slow
@pytest.mark.parametrize(("name", "words"), [("postgres", "PostgreSQL"), ("minio", "stor")])
def test_a_start_gives_up_on_a_service(used, request, name, words):
    with request.getfixturevalue(name).stopped():
        began = time.monotonic()
        assert words in refusal(used).splitlines()[-1]
        assert 25 < time.monotonic() - began < 45


def test_the_prefix_of_another_cluster(used, new_cluster, minio):
    before = contents(minio, used)
    assert "of another" in refusal(new_cluster(storage=used.storage))
    with new_cluster(size=1) as other:
        create(other)
    assert "of another" in refusal(new_cluster(catalog=other.catalog, storage=used.storage))
    assert contents(minio, used) == before
    assert events(used.start()) == LARGE_ROWS


def test_a_catalog_that_is_behind(new_cluster, postgres, minio):
    database = postgres.create_database()
    used = new_cluster(size=1, catalog=postgres.url(database))
    create(used.start())
    used.stop()
    older = postgres.create_database(template=database)
    stub_of(used.start()).IngestBatch(large_batch())
    assert used.stop() == 0
    before = contents(minio, used)
    assert "behind" in refusal(new_cluster(catalog=postgres.url(older), storage=used.storage))
    assert contents(minio, used) == before
    assert events(used.start()) == LARGE_ROWS


def test_a_used_catalog_with_an_empty_prefix(used, new_cluster, minio):
    mistyped = new_cluster(catalog=used.catalog, storage=f"{used.storage}-typo")
    assert "CLUSTER" in refusal(mistyped)
    assert contents(minio, mistyped) == {}
    assert events(used.start()) == LARGE_ROWS


def test_a_directory_that_does_not_exist(new_cluster, tmp_path):
    assert "no directory" in refusal(new_cluster(storage=tmp_path / "absent"))
    assert not (tmp_path / "absent").exists()


def test_a_start_waits_for_its_bucket(new_cluster):
    server = new_cluster(storage="s3://no-such-bucket/prefix").servers[0].start(wait=False)
    wait_for(lambda: re.search("waiting .*no-such-bucket", server.log))
    assert not server.is_serving()


@pytest.mark.slow
def test_a_start_gives_up_on_its_bucket(new_cluster):
    log = refusal(new_cluster(storage="s3://no-such-bucket/prefix"))
    assert "no-such-bucket" in log.splitlines()[-1]


@pytest.mark.parametrize(
    ("flags", "named"),
    [
        ("--catalog {catalog}", "--storage"),
        ("--storage {storage} --data-dir {directory}", "--catalog"),
        ("--catalog {catalog} --storage {storage} --in-memory", "--in-memory"),
    ],
)
def test_flags_that_do_not_go_together(new_cluster, tmp_path, flags, named):
    cluster = new_cluster()
    words = flags.format(catalog=cluster.catalog, storage=cluster.storage, directory=tmp_path)
    done = run_server("--listen", cluster.address, *words.split(), env=cluster.env)
    assert (done.returncode > 0, named in done.stdout) == (True, True)


def test_a_data_directory_is_not_taken_for_a_cache(new_cluster, durable_store):
    before = {file: file.read_bytes() for file in durable_store.iterdir()}
    cluster = new_cluster(size=1)
    cluster.servers[0].data_dir = durable_store
    with contextlib.suppress(StartError):
        cluster.start().stop()
    assert {file: file.read_bytes() for file in before} == before


@pytest.fixture
def durable_store(tmp_path):
    with Server(tmp_path, durable=True) as server:
        create(server)
        stub_of(server).IngestBatch(small_batch())
        server.run("compact", "c")
    return server.data_dir


@pytest.mark.parametrize(
    ("source", "lost"),
    [
        ("PGPASSWORD", "minio"),
        ("PGPASSWORD", "postgres"),
        ("PGPASSFILE", "postgres"),
        ("HEADCOUNTD_CATALOG", "postgres"),
    ],
)
def test_no_secret_reaches_a_log_a_status_or_a_metric(
    new_cluster, postgres, minio, tmp_path, request, source, lost
):
    cluster = new_cluster("--log-level", "debug", size=1)
    [server] = cluster.servers
    (tmp_path / "pgpass").write_text(f"*:*:*:*:{postgres.password}\n")
    (tmp_path / "pgpass").chmod(0o600)
    server.env[source] = {
        "PGPASSWORD": server.env.pop("PGPASSWORD"),
        "PGPASSFILE": str(tmp_path / "pgpass"),
        "HEADCOUNTD_CATALOG": cluster.catalog.replace("@", f":{postgres.password}@"),
    }[source]
    if source == "HEADCOUNTD_CATALOG":
        server.cluster_flags = ("--storage", cluster.storage)

    def said():
        pages = "".join(server.http(path)[1] for path in ("/metrics", "/readyz"))
        return pages + server.run("status").stdout + server.log

    with server:
        create(server)
        text = said()
        with request.getfixturevalue(lost).stopped():
            text += outcome(stub_of(server).IngestBatch, large_batch())[1]
            wait_for(lambda: server.json("status")[0]["problem"])
            text += said()
    assert postgres.password not in text
    assert minio.secret_key not in text


@pytest.mark.parametrize(
    "url",
    [
        "postgresql://headcount:{secret}@{address}/db",
        "postgresql://headcount@{address}/db?password={secret}",
        "host=127.0.0.1 port={port} user=headcount password={secret}",
    ],
)
def test_a_password_on_the_command_line_is_refused(new_cluster, postgres, url):
    catalog = url.format(secret=SECRET, address=postgres.address, port=postgres.port)
    cluster = new_cluster(catalog=catalog, storage=f"s3://{BUCKET}/unused")
    with pytest.raises(StartError, match=r"(?s)status \d+\).*--catalog") as raised:
        cluster.servers[0].start()
    assert SECRET not in str(raised.value)


def test_credentials_in_the_storage_are_refused(new_cluster):
    with pytest.raises(StartError, match=r"(?s)status \d+\).*credentials") as raised:
        new_cluster(storage=f"s3://key:{SECRET}@{BUCKET}/prefix").servers[0].start()
    assert SECRET not in str(raised.value)


@pytest.mark.parametrize(
    "url",
    [
        "postgresql://headcount:{secret}@{address}/postgres",
        "postgresql://headcount:{secret}%zz@{address}/postgres",
        "postgresql://headcount:{secret}%00@{address}/postgres",
        "postgresql://headcount:{secret}@[::1/postgres",
        "postgresql://headcount:{secret}@{address}/postgres?nonsense=1",
        "postgresql://headcount@{address}/postgres?password={secret}=1",
        "postgresql://127.0.0.1:{secret}/rest@{address}/postgres",
        "postgres:/headcount:{secret}@{address}/postgres",
    ],
    ids=["wrong", "escape", "zero", "bracket", "parameter", "separator", "slash", "scheme"],
)
def test_a_bad_catalog_is_not_quoted(new_cluster, postgres, url):
    """If libpq finds no host in the text, it must still go to no server but the test's."""
    catalog = url.format(secret=SECRET, address=postgres.address)
    env = {"HEADCOUNTD_CATALOG": catalog, "PGHOST": "127.0.0.1", "PGPORT": str(postgres.port)}
    cluster = new_cluster("--log-level", "debug", env=env)
    server = cluster.servers[0]
    server.cluster_flags = ("--storage", cluster.storage)
    assert server.start(wait=False).process.wait(60) > 0
    assert re.search("(?i)catalog|PostgreSQL", server.log)
    assert SECRET not in server.log


def test_a_wrong_key_for_the_store_is_not_quoted(new_cluster):
    cluster = new_cluster("--log-level", "debug", env={"AWS_SECRET_ACCESS_KEY": SECRET})
    server = cluster.servers[0].start(wait=False)
    wait_for(lambda: "object store" in server.log)
    assert SECRET not in server.log
