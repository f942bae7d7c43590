"""Each adapter on a stand-in with the package's layout, and on the package's own objects where installed."""

from types import SimpleNamespace

import numpy as np
import pytest

import bridgeval as bv

# Observations are (clock, episode), and the reward is 10 + clock. Only the first episode terminates.
LENGTHS, TERMINATED = (2, 4, 3), (True, False, False)
ROLES = {"columns": ["clock", "who"], "state": "clock", "action_proxy": "who"}


def play(who, observations):
    length = LENGTHS[who]
    clock = np.arange(length + observations, dtype=np.float32)
    return np.column_stack([clock, 0 * clock + who]), np.arange(length) % 2, 10.0 + np.arange(length)


def check(episodes):
    assert episodes.ids.to_list() == [1, 2, 0]
    assert [step.censored.tolist() for step in episodes.steps[1:3]] == [[False] * 3, [False, True]]
    for clock, step in enumerate(episodes.steps):
        assert step.action_proxy[:, 0].tolist() == [1, 2, 0][: len(step)]
        assert {*zip(step.state[:, 0], step.action, step.reward, strict=True)} == {
            (clock, clock % 2, 10 + clock)
        }


def d3rlpy_stand_in():
    plays = (play(who, 0) for who in range(3))
    return [
        SimpleNamespace(observations=o, actions=a[:, None], rewards=r[:, None], terminated=end)
        for (o, a, r), end in zip(plays, TERMINATED, strict=True)
    ]


def d3rlpy_real():
    d3rlpy = pytest.importorskip("d3rlpy")
    columns = [np.concatenate(parts) for parts in zip(*(play(who, 0) for who in range(3)), strict=True)]
    return d3rlpy.dataset.MDPDataset(
        *columns, terminals=np.arange(9) == 1, timeouts=np.isin(range(9), [5, 8])
    )


@pytest.mark.parametrize("make", [d3rlpy_stand_in, d3rlpy_real])
def test_d3rlpy(make):
    check(bv.Episodes.from_d3rlpy(make(), **ROLES))


def minari_fields(who, extra=1):
    observations, actions, rewards = play(who, extra)
    last = np.arange(LENGTHS[who]) == LENGTHS[who] - 1
    return {
        "observations": observations, "actions": actions, "rewards": rewards,
        "terminations": last & TERMINATED[who], "truncations": last & (not TERMINATED[who]),
        "infos": {"lab": 100 + observations[:, 0]},
    }  # fmt: skip


def test_minari_stand_in():
    episodes = [SimpleNamespace(**minari_fields(who)) for who in range(3)]
    read = bv.Episodes.from_minari(episodes, reward_proxy="info_lab", **ROLES)
    check(read)
    assert [step.reward_proxy[0, 0] for step in read.steps] == [100, 101, 102, 103]


def test_minari_with_one_observation_per_step():
    episodes = [SimpleNamespace(**minari_fields(who, 0)) for who in range(3)]
    check(bv.Episodes.from_minari(episodes, **ROLES))
    with pytest.raises(bv.DataError, match="'info_lab' was recorded after the action"):
        bv.Episodes.from_minari(episodes, reward_proxy="info_lab", **ROLES)


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("nested", [False, True])
def test_minari_real(tmp_path, monkeypatch, nested):
    minari, gym = pytest.importorskip("minari"), pytest.importorskip("gymnasium")
    monkeypatch.setenv("MINARI_DATASETS_PATH", str(tmp_path))
    fields, space, roles = [minari_fields(who) for who in range(3)], gym.spaces.Box(0, 9, (2,)), ROLES
    if nested:
        for episode in fields:
            clock, who = episode["observations"].T
            episode["observations"] = {"clock": clock[:, None], "more": (who.astype(int),)}
        space = gym.spaces.Dict(
            clock=gym.spaces.Box(0, 9, (1,)), more=gym.spaces.Tuple([gym.spaces.Discrete(3)])
        )
        roles = {"state": "observation_clock", "action_proxy": "observation_more_0"}
    buffers = [minari.data_collector.EpisodeBuffer(id=who, **fields[who]) for who in range(3)]
    dataset = minari.create_dataset_from_buffers(
        "clock-v0", buffers, observation_space=space, action_space=gym.spaces.Discrete(2)
    )
    episodes = bv.Episodes.from_minari(dataset, reward_proxy="info_lab", **roles)
    check(episodes)
    assert [step.reward_proxy[0, 0] for step in episodes.steps] == [100, 101, 102, 103]


def scope_rl_stand_in():
    clock, who = np.tile(np.arange(4.0), 2), np.repeat([0.0, 1.0], 4)
    return {
        "step_per_trajectory": 4, "state_keys": ["clock", "who"], "state": np.column_stack([clock, who]),
        "action": np.arange(8) % 2, "reward": 10 + clock, "info": {"lab": 101 + clock},
        "done": np.array([0.0, 1, 1, 1, 0, 0, 0, 1]), "terminal": 1.0 * (clock == 3),
    }  # fmt: skip


def scope_rl_real():
    dataset, gym = pytest.importorskip("scope_rl.dataset"), pytest.importorskip("gym")
    d3rlpy, heads = pytest.importorskip("d3rlpy"), pytest.importorskip("scope_rl.policy")

    class Clock(gym.Env):
        observation_space, action_space, who = gym.spaces.Box(0, 9, (2,)), gym.spaces.Discrete(2), -1

        def reset(self, seed=None):
            self.clock, self.who = 0, self.who + (seed is None)
            return np.array([0.0, self.who]), {}

        def step(self, action):
            self.clock += 1
            done = self.who == 0 and self.clock >= 2
            return (
                np.array([self.clock, self.who], float),
                9 + self.clock,
                done,
                False,
                {"lab": 100 + self.clock},
            )

    model = d3rlpy.algos.DQNConfig().create()
    model.build_with_env(Clock())
    behaviour = heads.EpsilonGreedyHead(model, n_actions=2, epsilon=1.0, name="random", random_state=0)
    source = dataset.SyntheticDataset(Clock(), 4, state_keys=["clock", "who"], info_keys={"lab": float})
    return source.obtain_episodes(behaviour, n_trajectories=2, obtain_info=True, random_state=0)


@pytest.mark.parametrize("make", [scope_rl_stand_in, scope_rl_real])
def test_scope_rl(make):
    dataset, roles = make(), {"state": ["clock", "who"], "reward_proxy": "info_lab"}
    with pytest.raises(bv.DataError, match="'info_lab' was recorded after the action"):
        bv.Episodes.from_scope_rl(dataset, **roles)
    episodes = bv.Episodes.from_scope_rl(dataset, info="next", missing="indicator", **roles)
    assert [step.reward.tolist() for step in episodes.steps] == [[10, 10], [11, 11], [12], [13]]
    assert not any(step.censored.any() for step in episodes.steps)
    assert [episodes.rows(t)["info_lab"].to_list() for t in range(3)] == [[None, None], [101, 101], [102]]
    assert bv.Episodes.from_scope_rl(dataset, info="current", **roles).steps[0].reward_proxy[0, 0] == 101


def test_the_step_limit_of_scope_rl_is_no_ending():
    dataset = scope_rl_stand_in()
    dataset["terminal"][1] = 1
    assert bv.Episodes.from_scope_rl(dataset).steps[1].censored.tolist() == [False, True]


def test_wrong_objects():
    for read in (bv.Episodes.from_scope_rl, bv.Episodes.from_d3rlpy, bv.Episodes.from_minari):
        with pytest.raises(bv.DataError, match="dataset"):
            read({"state": []})
    with pytest.raises(bv.DataError, match="one discrete action"):
        bv.Episodes.from_scope_rl(scope_rl_stand_in() | {"action": np.zeros((8, 2))})
