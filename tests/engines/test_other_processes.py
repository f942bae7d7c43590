"""A log in parts, and its temporary files, among copies, forks and kills."""

import copy
import gc
import os
import pickle
import signal
import subprocess
import sys

import pytest

import bridgeval as bv

WORLD = bv.simulate.WORLDS["linear"]
START = """
import os, sys, bridgeval as bv
world = bv.simulate.WORLDS["linear"]
log = bv.Episodes.from_frame(world.table(600, 2), **world.roles, part_rows=500, scratch=sys.argv[1])
def value(log, action):
    return bv.evaluate(log, bv.Policy.always(action), method="2sls").value
"""


def in_parts(scratch):
    return bv.Episodes.from_frame(WORLD.table(600, 2), **WORLD.roles, part_rows=500, scratch=scratch)


def value(log):
    return bv.evaluate(log, WORLD.policy, method="2sls").value


def test_joblib_gives_the_same_values_a_fork_is_told_why_not_and_both_spare_the_files(tmp_path):
    script = """
import gc, joblib
expected = [value(log, action) for action in (0, 1)]
if not os.fork():
    try:
        value(log, 0)
    except bv.BridgevalError as error:
        print(error, flush=True)
    del log
    gc.collect()  # which runs the finalizers
    os._exit(0)
os.wait()
assert joblib.Parallel(2)(joblib.delayed(value)(log, action) for action in (0, 1)) == expected
assert value(log, 0) == expected[0]
"""
    printed = subprocess.check_output([sys.executable, "-c", START + script, tmp_path], timeout=120)
    assert b"cannot be used in a forked process" in printed
    assert not os.listdir(tmp_path)


def test_a_deep_copy_keeps_the_files_and_a_pickle_borrows_them(tmp_path):
    log = in_parts(tmp_path)
    expected, borrowed, log = value(log), pickle.loads(pickle.dumps(log)), copy.deepcopy(log)
    gc.collect()
    assert value(log) == value(borrowed) == expected
    del log
    gc.collect()
    assert not os.listdir(tmp_path)
    with pytest.raises(bv.FileError, match="Read the log again"):
        value(borrowed)


@pytest.mark.parametrize("name", ["SIGHUP", "SIGTERM", "SIGKILL"])
def test_a_script_that_is_killed_leaves_no_rows(tmp_path, name):
    script = f"assert os.listdir(sys.argv[1]); os.killpg(0, {int(signal.Signals[name])})"
    # The output ends only once the cleaner has ended too.
    words = [sys.executable, "-c", START + script, tmp_path]
    done = subprocess.run(words, capture_output=True, start_new_session=True, timeout=60)
    assert done.returncode == -signal.Signals[name]
    assert not os.listdir(tmp_path)
