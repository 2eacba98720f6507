"""Kills, stalls and restarts change no answer. HEADCOUNT_CHAOS_ROUNDS chooses a longer run."""

import os

import chaos
import chaos_clients
from harness import allowing

ROUNDS = int(os.environ.get("HEADCOUNT_CHAOS_ROUNDS", "4"))


def test_disturbances_change_no_answer(tmp_path, postgres, minio):
    most_wait = allowing(chaos.MOST_WAIT_SECONDS)
    tally, _ = chaos.run(tmp_path, postgres, minio, ROUNDS, most_wait=most_wait)
    assert tally["rounds"] == ROUNDS
    assert tally["queries checked"] >= ROUNDS


def test_small_files_go_into_the_catalog_and_large_ones_to_the_store(cluster, tmp_path):
    """Otherwise the rounds would try only one of the two."""
    create, small, large, *_ = chaos_clients.write_scripts(tmp_path, 1)[0]
    cluster.run(*create)
    cluster.run(*small)
    assert not cluster.segment_files()
    cluster.run(*large)
    assert cluster.segment_files()
