"""Further worlds for the accuracy and coverage runs. `HELD_OUT` ones played no part in any tuning."""

from dataclasses import dataclass

import numpy as np
from scipy.special import expit, softmax

from bridgeval.simulate import WORLDS, Linear, Observation, Outcome, World, binary, choose, flip


@dataclass(frozen=True)
class Wide(World):
    """Many correlated state columns, of which three matter."""

    columns: int = 40

    def _shocks(self, rng, episodes):
        factors = rng.normal(size=(episodes, 4))
        return 0.7 * factors[:, np.arange(self.columns) % 4] + 0.7 * rng.normal(size=(episodes, self.columns))

    def start(self, rng, episodes):
        return self._shocks(rng, episodes), rng.normal(size=episodes)

    def observe(self, rng, s, u):
        w, z = rng.normal(u + 0.4 * s[:, 5], 0.7), rng.normal(u - 0.4 * s[:, 2], 0.7)
        return Observation(w, z, flip(rng, expit(u + 0.4 * s[:, 0])))

    def target(self, s):
        return binary(np.where(s[:, 0] > 0, 0.9, 0.15))

    def advance(self, rng, step, s, u, a):
        reward = a * np.tanh(1.5 * s[:, 0]) + 0.3 * s[:, 1] * s[:, 2] - u - 0.3 * np.abs(s[:, 1])
        s = 0.6 * s + 0.8 * self._shocks(rng, len(s))
        s[:, 1] += 0.3 * u - 0.3 * a
        return Outcome(rng.normal(reward, 0.5), s, rng.normal(0.6 * u - 0.3 * a, 0.7))


class Skewed(Linear):
    """The linear world in natural units: log-normal state and proxies."""

    def start(self, rng, episodes):
        s, u = super().start(rng, episodes)
        return 50 * np.exp(0.8 * s), u

    def observe(self, rng, s, u):
        w, z, a, _ = super().observe(rng, np.log(s / 50) / 0.8, u)
        return Observation(3 * np.exp(0.6 * w), 900 * np.exp(0.8 * z), a)

    def target(self, s):
        return super().target(np.log(s / 50) / 0.8)

    def advance(self, rng, step, s, u, a):
        outcome = super().advance(rng, step, np.log(s / 50) / 0.8, u, a)
        return outcome._replace(state=50 * np.exp(0.8 * outcome.state))


class Heavy(Linear):
    """Student's t with 3 degrees of freedom in the state, the proxies and the reward."""

    def start(self, rng, episodes):
        return 0.7 * rng.standard_t(3, (episodes, 2)), rng.normal(size=episodes)

    def observe(self, rng, s, u):
        w, z = u + 0.5 * rng.standard_t(3, (2, len(u)))
        return Observation(w - 0.3 * s[:, 1], z, flip(rng, expit(u - 0.5 * np.tanh(s[:, 0]))))

    def advance(self, rng, step, s, u, a):
        reward = a * (0.5 + np.tanh(s[:, 0])) + 0.3 * s[:, 1] - 1.2 * u + 0.4 * rng.standard_t(3, len(u))
        s = 0.5 * s + np.c_[0.3 * u, 0.4 * a] + 0.5 * rng.standard_t(3, s.shape)
        return Outcome(reward, s, rng.normal(0.6 * u - 0.4 * a, 0.7))


class Terminal(Linear):
    """One binary reward, at the third step."""

    def advance(self, rng, step, s, u, a):
        outcome = super().advance(rng, step, s, u, a)
        survives = flip(rng, expit(s[:, 1] - 1.5 * u + a * (0.5 + s[:, 0])))
        return outcome._replace(reward=survives * float(step == 2))


@dataclass(frozen=True)
class Doses(Linear):
    """Several ordered actions."""

    actions: int = 6

    def observe(self, rng, s, u):
        w, z, _, _ = super().observe(rng, s, u)
        return Observation(w, z, choose(rng, softmax(np.outer(u, np.linspace(-0.8, 0.8, self.actions)), 1)))

    def target(self, s):
        return softmax(-((np.linspace(-1, 1, self.actions) - np.tanh(s[:, :1] + 0.5)) ** 2) * 4, 1)

    def advance(self, rng, step, s, u, a):
        dose = a / (self.actions - 1)
        outcome = super().advance(rng, step, s, u, dose)
        return outcome._replace(reward=outcome.reward - (2 * dose - 1 - np.tanh(s[:, 0])) ** 2 / 2)


class Unconfounded(Linear):
    def observe(self, rng, s, u):
        return super().observe(rng, s, u)._replace(logged_action=flip(rng, expit(0.5 * s[:, 1])))


@dataclass(frozen=True)
class Surplus(Linear):
    """Columns of pure noise beside the one good proxy of each kind."""

    reward_noise: int = 1
    action_noise: int = 1

    def observe(self, rng, s, u):
        w, z, a, _ = super().observe(rng, s, u)
        w = np.c_[w, rng.normal(size=(len(u), self.reward_noise))]
        return Observation(w, np.c_[z, rng.normal(size=(len(u), self.action_noise))], a)


@dataclass(frozen=True)
class Lopsided(Linear):
    """The proxies measure the hidden state with these coefficients."""

    reward_side: float = 1.0
    action_side: float = 1.0

    def observe(self, rng, s, u):
        w, z = rng.normal([self.reward_side * u - 0.3 * s[:, 1], self.action_side * u + 0.3 * s[:, 0]], 0.7)
        return Observation(w, z, flip(rng, expit(u - 0.3 * s[:, 0])))


@dataclass(frozen=True)
class TwoHidden(Linear):
    """Two confounders. The second proxy of each kind measures the second with these coefficients."""

    reward_side: float = 1.0
    action_side: float = 1.0

    def start(self, rng, episodes):
        return rng.normal(size=(episodes, 2)), rng.normal(size=(episodes, 2))

    def observe(self, rng, s, u):
        w, z = rng.normal([u * [1, self.reward_side], u * [1, self.action_side]], 0.7)
        return Observation(w, z, flip(rng, expit(u @ [0.8, 0.6] - 0.3 * s[:, 0])))

    def advance(self, rng, step, s, u, a):
        outcome = super().advance(rng, step, s, u @ [0.7, 0.5], a)
        return outcome._replace(hidden=rng.normal(0.6 * u - 0.3 * (a[:, None] - 0.5), 0.7))


@dataclass(frozen=True)
class SharedCurve(Linear):
    """Both proxies bend with the state, which could pass for a shared hidden state."""

    def observe(self, rng, s, u):
        w, z, a, _ = super().observe(rng, s, u)
        bend = np.cos(1.5 * s[:, 0]) + 0.5 * s[:, 0] * s[:, 1]
        return Observation(w + bend, z + bend, a)


@dataclass(frozen=True)
class Guideline(Linear):
    """Action 1 is logged at this share of its usual rate where s0 exceeds 0.6."""

    share: float = 0.0

    def observe(self, rng, s, u):
        seen = super().observe(rng, s, u)
        allowed = flip(rng, np.where(s[:, 0] > 0.6, self.share, 1.0))
        return seen._replace(logged_action=seen.logged_action * allowed)

    def advance(self, rng, step, s, u, a):
        outcome = super().advance(rng, step, s, u, a)
        return outcome._replace(reward=outcome.reward - 1.5 * a * np.clip(s[:, 0] - 0.6, 0, 1))


class Steep(Linear):
    """Action 0 grows ever rarer with s0, and ever worse."""

    def observe(self, rng, s, u):
        return super().observe(rng, s, u)._replace(logged_action=flip(rng, expit(u + 2.5 * s[:, 0])))

    def advance(self, rng, step, s, u, a):
        outcome = super().advance(rng, step, s, u, a)
        return outcome._replace(reward=outcome.reward - 0.5 * (1 - a) * np.maximum(s[:, 0], 0) ** 2)


@dataclass(frozen=True)
class Modified(Linear):
    """The state changes both how the hidden state matters and how it drives the action."""

    def observe(self, rng, s, u):
        return (
            super().observe(rng, s, u)._replace(logged_action=flip(rng, expit(u * (0.7 + np.tanh(s[:, 1])))))
        )

    def advance(self, rng, step, s, u, a):
        outcome = super().advance(rng, step, s, u, a)
        return outcome._replace(reward=outcome.reward - u * s[:, 1])


@dataclass(frozen=True)
class Extremes(Linear):
    """Both ends of the hidden state draw the action and harm the reward, which no linear bridge can see."""

    def observe(self, rng, s, u):
        return super().observe(rng, s, u)._replace(logged_action=flip(rng, 0.1 + 0.8 * expit(u * u + u - 1)))

    def advance(self, rng, step, s, u, a):
        outcome = super().advance(rng, step, s, u, a)
        return outcome._replace(reward=outcome.reward + u - 0.5 * u * u)


class BinaryProxies(Linear):
    """A binary hidden state with binary proxies, beside a continuous state."""

    def start(self, rng, episodes):
        return rng.normal(size=(episodes, 2)), rng.choice([-1.0, 1.0], episodes)

    def observe(self, rng, s, u):
        w, z = flip(rng, expit(1.5 * u + 0.5 * s[:, 1])), flip(rng, expit(1.5 * u - 0.5 * s[:, 0]))
        return Observation(w, z, flip(rng, expit(0.8 * u + 0.3 * z - 0.3 * s[:, 0])))

    def advance(self, rng, step, s, u, a):
        outcome = super().advance(rng, step, s, u, a)
        return outcome._replace(hidden=np.sign(outcome.hidden))


class Clinic(World):
    """Mixed columns in natural units, counts as proxies, four treatments and a yes-or-no outcome."""

    def start(self, rng, episodes):
        age, marker = rng.uniform(30, 90, episodes), rng.lognormal(0, 0.7, episodes)
        history = rng.random((episodes, 6)) < [0.5, 0.3, 0.2, 0.1, 0.1, 0.05]
        return np.c_[age, marker, history], rng.gamma(4, 0.5, episodes) - 2 + (age - 60) / 40

    def observe(self, rng, s, u):
        w = np.c_[
            rng.poisson(np.exp(1.2 + 0.4 * np.minimum(u, 4))), rng.normal(120 + 10 * u + s[:, 0] / 5, 9)
        ]
        z = np.c_[rng.binomial(10, expit(u - 0.5 * s[:, 2])), rng.exponential(1, len(u))]
        urge = np.outer(0.7 * u + 0.3 * np.log(s[:, 1]), [-1, -0.3, 0.3, 1])
        return Observation(w, z, choose(rng, softmax(urge, 1)))

    def target(self, s):
        return 0.05 + 0.8 * np.eye(4)[1 + (s[:, 1] > 1) + (s[:, 0] < 65)]

    def advance(self, rng, step, s, u, a):
        benefit = 0.3 * a * np.log(s[:, 1]) + 0.25 * a - 0.4 * (a == 3) * (s[:, 0] > 70)
        well = flip(rng, expit(0.3 - 1.1 * u + benefit - 0.5 * s[:, 3]))
        s = np.c_[s[:, 0], s[:, 1] ** 0.6 * rng.lognormal(0.15 * (u - a + 1.5), 0.5), s[:, 2:]]
        return Outcome(well, s, rng.normal(0.7 * u - 0.15 * (a - 1.5), 0.6))


class Shop(World):
    """Offers to customers who churn, with spending that is mostly zero and long-tailed otherwise."""

    def start(self, rng, episodes):
        return np.c_[rng.poisson(3, episodes), rng.random((episodes, 4))], rng.normal(size=episodes)

    def observe(self, rng, s, u):
        w, z = np.exp(rng.normal(0.5 * u + s[:, 1], 0.35)), np.round(rng.normal(3 + u, 0.8)).clip(1, 5)
        return Observation(w, z, flip(rng, 0.05 + 0.9 * expit(0.5 - u - 0.25 * (z - 3) - s[:, 2])))

    def target(self, s):
        return binary(np.where(s[:, 0] <= 3, 0.95, 0.3))

    def advance(self, rng, step, s, u, a):
        buys = flip(rng, expit(u - 0.6 + a * (1.2 - 0.25 * s[:, 0]) + np.sin(4 * s[:, 3]) / 2))
        spend = buys * rng.lognormal(3 + 0.2 * u, 0.5) * (1 - 0.1 * a)
        s = np.c_[rng.binomial(s[:, 0].astype(int), 0.7) + rng.poisson(0.6 + buys), s[:, 1:]]
        leaves = flip(rng, expit(-2.2 - 0.6 * u - 0.3 * a)) == 1
        return Outcome(spend, s, rng.normal(0.7 * u + 0.2 * a - 0.1, 0.6), leaves)


class Waves(World):
    """Five state columns, and a hidden state whose effect changes sign with one of them."""

    def start(self, rng, episodes):
        return rng.uniform(-2, 2, (episodes, 5)), rng.uniform(-1.7, 1.7, episodes)

    def observe(self, rng, s, u):
        w, z = rng.normal([u + 0.3 * s[:, 0] ** 2, np.tanh(u) * 1.5 + 0.2 * s[:, 1] * s[:, 2]], 0.5)
        return Observation(w, z, flip(rng, 0.05 + 0.9 * expit(u * (1 + 0.4 * s[:, 3]) + np.sin(s[:, 0]))))

    def target(self, s):
        return binary(np.where(s[:, 0] * s[:, 1] > -0.5, 0.9, 0.1))

    def advance(self, rng, step, s, u, a):
        reward = a * np.tanh(s[:, 0] * s[:, 1] + 0.5) + np.cos(s[:, 2]) - u * (1 + 0.6 * s[:, 3])
        s = 2 * np.tanh(rng.normal(0.35 * s + 0.15 * (u + a - 0.5)[:, None], 0.6))
        return Outcome(rng.normal(reward, 0.4), s, rng.normal(0.6 * u - 0.3 * a + 0.15, 0.7))


TUNED_ON = {
    **WORLDS,
    "wide": Wide(),
    "skewed": Skewed(),
    "heavy": Heavy(),
    "terminal": Terminal(),
    "doses": Doses(),
    "unconfounded": Unconfounded(),
    "one-bad-of-each": Surplus(),
    "many-bad-z": Surplus(reward_noise=0, action_noise=12),
    "weak-w": Lopsided(reward_side=0.1),
    "weak-z": Lopsided(action_side=0.1),
    "two-hidden": TwoHidden(),
    "z-misses-one": TwoHidden(action_side=0),
    "w-misses-one": TwoHidden(reward_side=0),
    "second-is-faint": TwoHidden(reward_side=0.35, action_side=0.35),
    "shared-curve": SharedCurve(),
    "only-shared-curve": SharedCurve(proxy_strength=0),
    "thin-overlap": Guideline(share=0.2),
    "no-overlap": Guideline(),
    "steep": Steep(),
    "modified": Modified(),
    "modified-and-faint": Modified(proxy_strength=0.55),
    "extremes": Extremes(),
    "extremes-and-faint": Extremes(proxy_strength=0.55),
    "binary-proxies": BinaryProxies(),
    **{f"strength-{s}": Linear(proxy_strength=s) for s in (0.05, 0.1, 0.2, 0.25, 0.3, 0.35, 0.4, 0.5, 0.7)},
}
HELD_OUT = {"clinic": Clinic(), "shop": Shop(), "waves": Waves()}
