"""Kills at random moments change no answer. HEADCOUNT_CRASH_ROUNDS chooses a longer run."""

import os

import crash

ROUNDS = int(os.environ.get("HEADCOUNT_CRASH_ROUNDS", "3"))


def test_kills_change_no_answer(tmp_path):
    tally = crash.run(tmp_path, ROUNDS)
    assert tally["rounds"] == ROUNDS
    assert tally["kills"] >= ROUNDS
