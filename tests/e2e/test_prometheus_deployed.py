"""The dashboards in deploy/ get data from a Prometheus with the Compose files' settings."""

import itertools
import json
import math
import re
import string
import time

import pytest

from harness import REPOSITORY, Server, wait_for
from kafka_consumers import Consumer
from kafka_fixtures import arguments, kafka, topic, users
from prometheus_fixtures import DAY, FIELDS, HOUR, by_labels, ingest, only
from prometheus_service import DEPLOYED, Prometheus

__all__ = ["kafka", "topic"]

VISITS = ("visits", "--by", "country", "--window", "1h", "--value-decimals", 0)


def expressions(name):
    """With each variable at its default, and whether Grafana asks for an instant."""
    dashboard = json.loads((REPOSITORY / "deploy" / "grafana" / name).read_text())
    variables = {
        each["name"]: each.get("allValue", each["query"])
        for each in dashboard["templating"]["list"]
    }
    return {
        (
            string.Template(target["expr"]).substitute(variables, __rate_interval="1m"),
            target.get("instant", False),
        )
        for panel in dashboard["panels"]
        for target in panel.get("targets", ())
    }


def deployed(name, server, scraped=(), hastened=()):
    """A Prometheus on that file, with our addresses, and with its times in milliseconds."""
    config = (DEPLOYED / name).read_text().replace("http://headcount:8411", server.http_url)
    config = re.sub(r"targets: .*", f"targets: {json.dumps(scraped)}", config)
    alerts = (DEPLOYED / "alerts.yaml").read_text()
    for alert in hastened:
        alerts = re.sub(rf"(alert: {alert}\n.*\n *for:) .*", r"\1 0s", alerts)
    assert "headcount:" not in config
    return Prometheus(config.replace("15s", "500ms"), files={"alerts.yaml": alerts})


@pytest.fixture(scope="module")
def visited(new_server, tmp_path_factory):
    """70 days in which n users came on the n-th day before now, from one of 7 countries."""
    with new_server(tmp_path_factory.mktemp("visited"), http=True, size=1) as server:
        server.run("create", *VISITS)
        now = int(time.time())
        events = [
            {"user": f"u{user}", "country": f"c{user % 7}", "at": now - n * DAY - 2 * HOUR, "v": 1}
            for n in range(70)
            for user in range(n + 7)
        ]
        ingest(server, "visits", events, "--value", "v")
        yield server


@pytest.mark.parametrize("name", ["prometheus.yml", "cluster.yml"])
def test_every_metric_is_read(visited, name):
    with deployed(name, visited) as prometheus:
        for metric in FIELDS:
            assert only(prometheus.instant(f'{metric}{{counter="visits", over="1d"}}')) == 7


def test_other_queries_do_not_wait_for_a_stalled_server(visited):
    with deployed("prometheus.yml", visited) as prometheus:
        visited.pause()
        try:
            assert only(prometheus.instant('absent(up{job="headcount"})')) == 1
        finally:
            visited.resume()


@pytest.mark.parametrize("step", [30 * 60, 2 * HOUR])
def test_the_dashboard_of_actives(visited, step):
    end = int(time.time()) // step * step
    times = list(range(end - 30 * DAY, end + 1, step))
    with deployed("prometheus.yml", visited) as prometheus:
        for expression, is_instant in expressions("actives.json"):
            if is_instant:
                found = [[value] for value in prometheus.instant(expression).values()]
            else:
                series = prometheus.range(expression, times[0], end, step).values()
                assert all(list(points) == times for points in series), expression
                found = [points.values() for points in series]
            groups = 5 if "topk(5" in expression else 7 if "by=" in expression else 1
            assert len(found) == groups, expression
            assert all(0 < value < math.inf for values in found for value in values), expression


def test_the_dashboard_of_operations_and_the_alert_on_failed_reads(tmp_path, new_cluster, topic):
    published = tmp_path / "publish.json"
    published.write_text(json.dumps({"users": {"counters": ["visits"], "by": ["country"]}}))
    single = Server(tmp_path, "--publish", published, durable=True, metrics=True, http=True)
    rounds = itertools.count()

    def load():
        """Enough keys to turn a cell dense, which starts its audit."""
        first = next(rounds) * 3000
        for server in single, cluster:
            ingest(server, "visits", users(first, first + 3000, country="NO"))
            server.run("count", "visits")
        single.run("compact", "consumed")
        single.run("count", "consumed")  # From a segment, so through the cache.
        topic.produce(users(first, first + 10))
        prometheus.failure('headcount_distinct{counter="visits", contry="NO"}')

    def has_data(expression):
        return any(map(math.isfinite, prometheus.instant(expression).values()))

    with single, new_cluster(size=1) as cluster:
        for server in single, cluster:
            server.run("create", *VISITS[:-2], "--key-type", "int")
        single.run("create", "consumed", "--key-type", "int")
        with Consumer(single, tmp_path, *arguments("consumed", topic)) as consumer:
            scraped = [single.metrics_address, cluster.servers[0].metrics_address]
            scraped.append(consumer._address)
            alert = "HeadcountRemoteReadsFailing"
            with deployed("prometheus.yml", single, scraped, [alert]) as prometheus:
                waiting = {expression for expression, _ in expressions("dashboard.json")}
                waiting.add(f'ALERTS{{alertname="{alert}", alertstate="firing"}}')
                deadline = time.monotonic() + 60
                while waiting := set(itertools.filterfalse(has_data, waiting)):
                    assert time.monotonic() < deadline, waiting
                    load()
                    time.sleep(0.5)
                found = wait_for(lambda: prometheus.instant("headcount_published_distinct"))
                assert list(by_labels(found, "group", "country")) == [("NO", "NO")]
