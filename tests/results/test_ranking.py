import json

import numpy as np
import polars as pl
import pytest
from scipy.special import ndtri
from scipy.stats import studentized_range

import bridgeval as bv
from bridgeval.results.ranking import level_of_each

LINEAR = bv.simulate.WORLDS["linear"]
ALWAYS = {"never": bv.Policy.always(0), "always": bv.Policy.always(1)}


@pytest.fixture(scope="module")
def log():
    return LINEAR.episodes(1500, 2)


def test_the_critical_value_is_tukeys_for_independent_estimates():
    # A large shared error leaves the differences alone, and makes all the values one more statistic.
    each = level_of_each(np.eye(6) + 1e6, 0.95)
    differences_cover = studentized_range.cdf(np.sqrt(2) * ndtri((1 + each) / 2), 6, np.inf)
    assert differences_cover * each == pytest.approx(0.95, abs=0.004)


def test_copies_of_a_policy_cost_nothing():
    assert level_of_each(np.ones((8, 8)), 0.9) == pytest.approx(0.9, abs=0.005)


def test_the_best_set_holds_a_near_tie_and_drops_the_clearly_worse(log):
    nearly = bv.Policy.from_rule("0 if s0 < -1.6 else 1")
    comparison = bv.compare(log, ALWAYS | {"nearly": nearly, "again": bv.Policy.always(1)})
    ranking = comparison.ranking()
    assert set(ranking.best) == {"always", "nearly", "again"}
    assert "cannot be told from" in ranking.headline()
    frame = ranking.to_frame()
    assert frame["value"].is_sorted(descending=True)
    assert frame["policy"].to_list()[-2:] == ["logging policy", "never"]
    low, high = frame.filter(policy="never").select("low", "high").row(0)
    alone = comparison["never"].interval()
    assert low < alone[0] < alone[1] < high
    assert len(ranking.differences_frame()) == 10


def test_simultaneous_intervals_cover_together():
    world, covered = bv.simulate.WORLDS["tabular"], 0
    truths = {name: world.value(1, always=action) for action, name in enumerate(ALWAYS)}
    truths["logging policy"] = world.table(500_000, 1, seed=1000)["reward"].mean()
    for seed in range(100):
        ranking = bv.compare(world.episodes(1500, 1, seed), ALWAYS).ranking(0.8)
        cases = [(found, truths[name]) for name, found in ranking.estimates.items()]
        cases += [(gap, truths[one] - truths[other]) for (one, other), gap in ranking.differences.items()]
        ends = [(found.interval(ranking.level_of_each), truth) for found, truth in cases]
        covered += all(low <= truth <= high for (low, high), truth in ends)
    assert 70 <= covered <= 93


def test_a_value_that_the_log_cannot_tell_is_never_quoted_or_ruled_out():
    ranking = bv.compare(bv.simulate.Linear(proxy_strength=0).episodes(500, 2), ALWAYS).ranking()
    assert set(ALWAYS) <= set(ranking.best)
    assert ranking.summary().startswith("This log cannot tell")
    assert "never: this log cannot tell" in ranking.summary()
    assert ranking.to_frame().filter(policy="never").select("rank", "value", "low").row(0) == (None,) * 3
    assert ranking.differences_frame()["value"].is_null().all()


def test_the_published_method_has_values_but_no_winner():
    comparison = bv.compare(LINEAR.episodes(200, 1), ALWAYS, method="paper")
    assert set(ALWAYS) <= set(comparison.ranking().best)
    assert f"{comparison['never'].value:.4g} (no interval)" in comparison.summary()
    assert comparison.to_frame().filter(policy="never").select("value", "low").row(0) == (
        comparison["never"].value,
        None,
    )


def test_labels_stay_text_in_every_export(log, tmp_path):
    names = ["=1+1", "<b>$x$</b>\x1b[2J"]
    comparison = bv.compare(log, dict(zip(names, ALWAYS.values(), strict=True)))
    comparison.to_csv(tmp_path / "ranking.csv")
    written = pl.read_csv(tmp_path / "ranking.csv")
    assert written["policy"].to_list() == [names[1], "logging policy", "'=1+1"]
    assert written["value"][-1] == comparison["=1+1"].value < 0

    comparison.to_json(tmp_path / "ranking.json")
    assert json.loads((tmp_path / "ranking.json").read_text()) == comparison.to_dict()
    assert list(comparison.to_dict()["policies"]) == names

    html = comparison._repr_html_()
    assert "&lt;b&gt;$x$" in html
    assert "<b>$x$" not in html
    assert "\x1b" not in html + repr(comparison)


def test_a_result_exports_and_displays(log, tmp_path):
    result = bv.evaluate(log, LINEAR.policy)
    result.to_csv(tmp_path / "result.csv")
    assert pl.read_csv(tmp_path / "result.csv").select("low", "high").row(0) == result.interval()
    assert "95% interval" in result._repr_html_()
    with pytest.raises(bv.FileError, match="Cannot write"):
        result.to_json(tmp_path / "absent" / "result.json")
