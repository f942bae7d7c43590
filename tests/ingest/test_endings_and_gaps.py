import numpy as np
import polars as pl
import pytest

import bridgeval as bv


@pytest.fixture
def ragged(log):
    """Patients 0 to 5 stay for 1, 2, 3, 2, 3 and 1 days; 0 and 3 die."""
    length = pl.col("patient").replace_strict(dict(enumerate([1, 2, 3, 2, 3, 1])))
    died = pl.col("patient").is_in([0, 3])
    return log.filter(pl.col("day") < length).with_columns(
        died=died,
        done=(died & (pl.col("day") == length - 1)).cast(pl.Int8),
        lost=pl.when(died).then(pl.lit("No")).otherwise(pl.lit("Yes")),
        status=pl.when(died).then(pl.lit("ended")).otherwise(pl.lit("censored")),
        family=pl.format("f{}", pl.col("patient") // 2),
    )


def censored_after(episodes):
    steps = enumerate(episodes.steps, start=1)
    return {episodes.ids[int(i)]: number for number, step in steps for i in np.flatnonzero(step.censored)}


def test_unequal_lengths_need_a_choice(ragged, read):
    with pytest.raises(bv.DataError, match=r"differ in length: 4 of 6.*'ended'.*'censored'"):
        read(ragged)


@pytest.mark.parametrize(
    ("choice", "expected"),
    [
        ("ended", {}),
        ("censored", {0: 1, 1: 2, 3: 2, 5: 1}),
        *(
            (choice, {1: 2, 5: 1})
            for choice in ("ended if died", "ended if done", "censored if lost", "status")
        ),
    ],
)
def test_ended_and_censored(ragged, read, choice, expected):
    episodes = read(ragged.reverse(), short_episodes=choice, cluster="family")
    assert episodes.ids.to_list() == [2, 4, 1, 3, 0, 5]
    assert episodes.clusters.tolist() == [1, 2, 0, 1, 0, 2]
    assert [episodes.rows(t)["patient"].to_list() for t in (1, 2)] == [[2, 4, 1, 3], [2, 4]]
    assert censored_after(episodes) == expected


def test_bad_ending_choices(ragged, read, put):
    with pytest.raises(bv.SettingsError, match="cannot be 'finished'"):
        read(ragged, short_episodes="finished")
    with pytest.raises(bv.DataError, match=r"'died' has True.*ended if COLUMN"):
        read(ragged, short_episodes="died")
    with pytest.raises(bv.DataError, match="'done' has None at patient = 0"):
        read(put(ragged, "done", 0, None), short_episodes="ended if done")
    with pytest.raises(bv.DataError, match="true at patient = 2, day = 1, but the episode has later rows"):
        read(put(ragged, "done", [4, 5], 1), short_episodes="ended if done")


@pytest.mark.parametrize("horizon", [1, 2, 3])
def test_horizon_is_the_log_without_its_later_rows(ragged, read, same, horizon):
    options = {"short_episodes": "censored", "cluster": "family", "state": "bp"}
    expected = read(ragged.filter(pl.col("day") < horizon), **options)
    for episodes in (read(ragged, horizon=horizon, **options), read(ragged, **options).first_steps(horizon)):
        assert same(episodes, expected)
        assert episodes.clusters.tolist() == expected.clusters.tolist()
        assert episodes.rows(-1).equals(expected.rows(-1))


def test_rows_beyond_the_horizon_do_not_count(ragged, read, put):
    episodes = read(put(put(ragged, "bp", 2, None), "dose", 2, "huge"), horizon=1)
    assert episodes.schema.actions == ("high", "low")


@pytest.mark.parametrize("horizon", [0, 4, 1.5, "2"])
def test_bad_horizon(log, read, horizon):
    with pytest.raises(bv.SettingsError, match="horizon"):
        read(log, horizon=horizon)


@pytest.mark.parametrize("convert", [pl.DataFrame.clone, pl.DataFrame.to_pandas, lambda f: f.cast(pl.String)])
def test_missing_numbers_are_counted_by_column(log, read, put, convert):
    holes = put(put(put(log, "bp", 4, None), "bp", 5, np.nan), "outcome", 0, None)
    message = r"(?s)'bp': 2 of 18 rows, such as patient = 1, day = 1.*'outcome': 1 of.*'censor'.*'drop'"
    with pytest.raises(bv.DataError, match=message):
        read(convert(holes))


def test_a_missing_category_is_a_level(log, read, put):
    episodes = read(put(put(log, "ward", 0, None), "ward", 3, " "))
    assert episodes.schema.encoded_names("state")[-1] == "ward=(missing)"
    assert episodes.steps[0].state[:, -1].tolist() == [1, 1, 0, 0, 0, 0]


def test_indicator(log, read, put):
    holes = put(log, "lab", 3, None)
    episodes = read(holes, missing="indicator")
    assert episodes.steps[0].reward_proxy[:2].tolist() == [[log["lab"][0], 0], [holes["lab"].median(), 1]]
    assert episodes.rows(0)["lab"][1] is None
    assert "'lab'" in episodes.notes[0]
    for column in ("outcome", "dose"):
        with pytest.raises(bv.DataError, match=f"'{column}': 1 of 18"):
            read(put(log, column, 3, None), missing="indicator")


def test_drop_is_refused_where_it_would_favour_short_episodes(log, read, put):
    options = {"missing": "drop", "short_episodes": "ended"}
    with pytest.raises(bv.DataError, match=r"longer ones.*'bp'.*missing='censor'"):
        read(put(log, "bp", 1, None).head(-1), **options)
    assert len(read(put(log, "bp", 0, None).head(-1), **options)) == len(read(log)) - 1


def test_drop(log, read, put, same):
    episodes = read(put(put(log, "dose", 5, None), "bp", 6, None), missing="drop")
    assert same(episodes, read(log.filter(~pl.col("patient").is_in([1, 2]))))
    assert "2 were left out" in episodes.notes[0]


def test_censor(log, read, put):
    episodes = read(put(log, "outcome", [0, 4, 8], None), missing="censor")
    assert episodes.ids.to_list() == [3, 4, 5, 2, 1]
    assert censored_after(episodes) == {1: 1, 2: 2}
    assert "2 were cut off early and 1 were left out" in episodes.notes[0]


def test_choices_by_column(log, read, put):
    holes = put(put(log, "outcome", 4, None), "lab", 0, None)
    episodes = read(holes, missing={"outcome": "censor", "LAB": "indicator"})
    assert censored_after(episodes) == {1: 1}
    assert episodes.schema.encoded_names("reward_proxy") == ("lab", "lab is missing")
    with pytest.raises(bv.DataError, match="'lab': 1 of 18"):
        read(holes, missing={"outcome": "censor"})
    with pytest.raises(bv.SettingsError, match="cannot be 'mean'"):
        read(holes, missing="mean")


def test_missing_values_never_shorten_the_horizon(log, read, put):
    with pytest.raises(bv.DataError, match="No episode is complete up to step 3"):
        read(put(log, "bp", list(range(2, 18, 3)), None), missing="censor")


def test_censoring_states_its_assumption(ragged, read):
    assert read(ragged, short_episodes="ended").notes == ()
    (note,) = read(ragged, short_episodes="ended if died").notes
    assert note.startswith("2 episodes are censored")
    assert "assumes" in note
