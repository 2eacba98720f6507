"""Holds the server to docs/openapi.yaml."""

import json
import re
from uuid import uuid4

import pyarrow as pa
import pytest
import yaml
from jsonschema import Draft202012Validator

from harness import REPOSITORY, run_command
from http_fixtures import served, web

__all__ = ["served", "web"]

SPEC = yaml.safe_load((REPOSITORY / "docs" / "openapi.yaml").read_text())
OPERATIONS = {
    operation["operationId"]: {**operation, "method": method.upper(), "path": path}
    for path, methods in SPEC["paths"].items()
    for method, operation in methods.items()
}
COMMANDS = [name for name in OPERATIONS if name != "remoteRead"]
# The parameters that must come with another.
NEEDS = {
    "count": {"rolling": ["every"], "cumulative": ["every"], "measure": ["by", "top"]},
    "overlap": {"step-both": ["every"]},
    "create": {"retain": ["window"], "rollup": ["window"], "rollup-tz": ["window", "rollup"]},
    "ingest": {"tz": ["time"], "time-unit": ["time"], "time-format": ["time"]}
    | {"round": ["value"], "decimal-comma": ["value"]},
}
TIMES = {"time-unit": "1710054000", "time-format": "10/03/2024 07:00"}


def resolved(node):
    if "$ref" not in node:
        return node
    _, _, kind, name = node["$ref"].split("/")
    return SPEC["components"][kind][name]


def parameters_of(name):
    found = map(resolved, OPERATIONS[name]["parameters"])
    return {each["name"]: each for each in found if each["in"] != "path"}


def validate(value, schema):
    Draft202012Validator({**schema, "components": SPEC["components"]}).validate(value)


def call(web, name, given, body=None, headers=None, counter="visits"):
    """The reply, once it has been held to the operation's responses."""
    operation = OPERATIONS[name]
    path = re.sub(r"{.*}", counter, operation["path"])
    reply = web.request(operation["method"], path, body, headers, **given)
    responses = operation["responses"]
    content = resolved(responses.get(str(reply.status), responses["default"]))["content"]
    kind = reply.headers.get_content_type()
    assert kind in content
    if kind == "application/json":
        validate(json.loads(reply.body), content[kind]["schema"])
    return reply


@pytest.fixture(scope="module", autouse=True)
def visits(served, web):
    schema = {"by": "country,campaign:int", "window": "1h", "value_decimals": 2}
    for name in ("visits", "sink"):
        web.post(f"/v1/counters/{name}", **schema).json()
    rows = b"user,country,campaign,at,amount\nann,NO,7,2024-03-10,1.5\nann,SE,,2024-03-11,\n"
    rows += b"bo,\xff,1,2024-03-11,-2\n"
    web.post("/v1/counters/visits/events", rows, key="user", time="at", value="amount").json()
    served.run("compact", "visits")


@pytest.mark.parametrize("name", OPERATIONS)
def test_each_parameter_is_taken_and_each_reply_fits(web, name):
    parameters = parameters_of(name)
    always = [each for each in parameters if parameters[each].get("required") or each == "key"]
    for tried in [None, *parameters]:
        given, headers, body = {}, {}, None
        for each in filter(None, [*always, *NEEDS.get(name, {}).get(tried, []), tried]):
            example = parameters[each]["example"]
            validate(example, parameters[each]["schema"])
            to = headers if parameters[each]["in"] == "header" else given
            to[each] = "true" if example is True else example
        if name == "ingest":
            body = "user,device,country,geo.country,campaign,type,amount,at\n"
            body += f"ann,d,NO,NO,7,page,3,{TIMES.get(tried, '2024-03-10 07:00')}\n"
            body = "ann,NO,7\n" if tried == "columns" else body
        if name == "remoteRead":
            body, headers = pa.compress(b"", "snappy", asbytes=True), {"Content-Encoding": "snappy"}
        counter = {"create": uuid4().hex, "ingest": "sink"}.get(name, "visits")
        reply = call(web, name, given, body, headers, counter)
        assert reply.status == 200, (tried, reply.body)


@pytest.mark.parametrize("name", OPERATIONS)
def test_required_and_unknown_parameters(web, name):
    required = {k: each["example"] for k, each in parameters_of(name).items() if "required" in each}
    assert "colour" in call(web, name, {**required, "colour": "red"}).refusal(400)
    if required:
        call(web, name, {}).refusal(400)


@pytest.mark.parametrize("name", COMMANDS)
def test_each_flag_of_the_command_is_described_or_refused(web, name):
    flags = set(re.findall(r"^ +(?:-\w, +)?--([\w-]+)", run_command(name, "--help").stdout, re.M))
    described = {k for k, each in parameters_of(name).items() if each["in"] == "query"}
    assert described - {"output"} <= flags
    for flag in (flags | {"server", "token-file", "help"}) - described:
        assert "no parameter" in call(web, name, {flag: "1"}).refusal(400)


def test_each_body_and_the_fullest_report(served, web):
    for kind, content in OPERATIONS["ingest"]["requestBody"]["content"].items():
        validate(example := content["example"], content["schema"])
        body = example if isinstance(example, str) else json.dumps(example)
        reply = call(web, "ingest", {"key": "user"}, body, {"Content-Type": kind}, "sink")
        assert reply.json()["counted"] == 1

    served.run("create", "full", "--by", "country")
    served.run("alter", "full", "--add-dimension", "plan")
    given = {"key": "user", "only": "user=ann", "skip-bad-rows": "true"}
    report = call(web, "ingest", given, '{"user":"ann"}\n{\n', counter="full").json()
    assert set(report) == set(SPEC["components"]["schemas"]["Report"]["properties"])


def test_no_other_route_is_served(web):
    commands = re.findall(r"^  (\w+)  ", run_command("--help").stdout, re.M)
    assert {*COMMANDS, "drop"} <= set(commands)
    described = {(o["method"], re.sub(r"{.*}", "visits", o["path"])) for o in OPERATIONS.values()}
    paths = {path for _, path in described} | {f"/v1/counters/visits/{each}" for each in commands}
    for method in ("GET", "POST", "PUT", "PATCH", "DELETE"):
        for path in paths:
            assert (web.request(method, path).status != 404) == ((method, path) in described)


def test_it_has_the_programs_version():
    assert run_command("--version").stdout.split() == ["headcount", SPEC["info"]["version"]]
