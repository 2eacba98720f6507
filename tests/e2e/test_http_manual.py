"""Runs the README's first session and the commands of docs/http.md, with a real curl."""

import json
import os
import re
import shutil
import subprocess

import pytest

from harness import REPOSITORY, Server, environment, program

pytestmark = pytest.mark.skipif(not shutil.which("curl"), reason="curl is missing")


def blocks_of(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", (REPOSITORY / page).read_text(), re.M | re.S)


def replies_to(script, directory):
    """The lines of JSON that it prints, with a test's server in place of its own."""
    script, starts = re.subn(r"^headcountd --http-listen .*", "", script, flags=re.M)
    assert starts == 1
    path = f"{program('headcount').parent}{os.pathsep}{os.environ['PATH']}"
    with Server(directory, http=True) as server:
        done = subprocess.run(
            ["bash", "-ec", script.replace("127.0.0.1:8411", server.http_address)],
            cwd=directory,
            env=environment({"PATH": path, "HEADCOUNT_SERVER": server.address, "no_proxy": "*"}),
            capture_output=True,
            text=True,
            timeout=60,
        )
    assert done.returncode == 0, done.stderr
    return [json.loads(line) for line in done.stdout.splitlines() if line.startswith("{")]


def test_the_readmes_first_session(tmp_path):
    report, answer = replies_to(blocks_of("README.md", "sh")[1], tmp_path)
    assert report["counted"] == 1
    assert {row["group"]["country"]: row["distinct"] for row in answer["rows"]} == {
        "NO": 3,
        "SE": 2,
    }


def test_the_manuals_commands(tmp_path):
    script = "".join(blocks_of("docs/http.md", "sh"))
    made, report, answer, keyed, snapped = replies_to(script, tmp_path)
    assert (made["name"], report["counted"], keyed["counted"]) == ("pages", 2, 1)
    assert [answer] == [json.loads(block) for block in blocks_of("docs/http.md", "json")]
    assert (snapped["from"], snapped["to"]) == ("2024-03-10T07:00:00Z", "2024-03-10T10:00:00Z")
