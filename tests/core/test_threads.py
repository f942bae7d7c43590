"""Calls that overlap must leave the process's settings as they were."""

import os
import warnings
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from threading import Barrier, BrokenBarrierError, Event

import matplotlib as mpl
import pytest
from threadpoolctl import ThreadpoolController

from bridgeval.core import blas
from bridgeval.core.parallel import each, on_all_cores
from bridgeval.core.process import ignoring_warnings
from bridgeval.report.style import styled


def blas_threads():
    return {library["num_threads"] for library in blas._libraries().info()}


def test_blas_stays_limited_until_the_last_call_ends_and_no_longer():
    if (before := blas_threads()) in ({1}, set()):
        pytest.skip("BLAS has no threads to lose")
    first, second = blas.borrow_blas_threads(), blas.borrow_blas_threads()
    with ThreadPoolExecutor(1) as one, ThreadPoolExecutor(1) as other:
        assert one.submit(first.__enter__).result() == min(before)
        assert other.submit(second.__enter__).result() == min(before)
        one.submit(first.__exit__, None, None, None).result()
        assert other.submit(blas_threads).result() == {1}
        other.submit(second.__exit__, None, None, None).result()
        assert blas_threads() == before


@pytest.mark.parametrize(("variable", "threads"), [("", 3), ("2", 2)])
def test_blocks_use_the_cores_where_no_blas_can_be_asked(monkeypatch, variable, threads):
    monkeypatch.setattr(blas, "_libraries", lambda: ThreadpoolController().select(user_api="none"))
    monkeypatch.setattr(os, "cpu_count", lambda: 3)
    monkeypatch.setenv("OMP_NUM_THREADS", variable)
    together = Barrier(threads, timeout=30)
    with on_all_cores():
        assert sorted(each(lambda _: together.wait(), range(threads))) == list(range(threads))
    with blas.borrow_blas_threads() as borrowed:
        assert borrowed == threads


def quietly(work):
    with ignoring_warnings():
        work()


@pytest.mark.parametrize("within", [lambda work: styled(work)(), quietly])
def test_plot_and_warning_settings_survive_overlapping_calls(within):
    before = dict(mpl.rcParams.copy()), list(warnings.filters)
    entered, meeting = Event(), Barrier(2, timeout=0.2)

    def meet():
        entered.set()
        with suppress(BrokenBarrierError):  # calls that take turns never meet
            meeting.wait()

    with ThreadPoolExecutor(1) as pool:
        first = pool.submit(within, meet)
        entered.wait()
        within(lambda: (meet(), first.result()))  # it starts later and ends later
    assert (dict(mpl.rcParams.copy()), list(warnings.filters)) == before


def test_a_setting_made_during_a_plot_is_kept():
    with mpl.rc_context():
        styled(lambda: mpl.rcParams.update({"lines.linewidth": 7}))()
        assert mpl.rcParams["lines.linewidth"] == 7
