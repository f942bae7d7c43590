"""Functions of the state, as protocols and risk scores have them. Each takes a generator and five columns."""

import numpy as np


def criteria(rng, x):
    return x * rng.choice([-1, 1], x.shape[1]) > rng.uniform(-0.4, 0.7, x.shape[1])


def slant(rng, x, count=3):
    weights = rng.choice([-1, 1], count) * rng.uniform(0.4, 1, count)
    return x[:, :count] @ weights / np.linalg.norm(weights)


def distance(rng, x, count):
    return np.linalg.norm(x[:, :count] - rng.normal(0, 0.4, count), axis=1)


def checkers(rng, x):
    return np.floor(x[:, :2] / rng.uniform(1, 1.5) + rng.random(2)).sum(1) % 2


TUNED_ON = {
    "plane": lambda rng, x: slant(rng, x),
    "wave": lambda rng, x: np.sin(rng.uniform(1, 2.5) * slant(rng, x, 2) + rng.uniform(0, 6)),
    "cut-off": lambda rng, x: criteria(rng, x)[:, 0],
    "all of three": lambda rng, x: criteria(rng, x)[:, :3].all(1),
    "majority": lambda rng, x: criteria(rng, x)[:, :3].sum(1) >= 2,
    "slanted": lambda rng, x: slant(rng, x) > rng.uniform(-0.2, 0.9),
    "band": lambda rng, x: np.abs(x[:, 0] - rng.uniform(-0.5, 0.5)) < rng.uniform(0.3, 0.9),
    "slanted band": lambda rng, x: np.abs(slant(rng, x, 2)) < rng.uniform(0.4, 0.9),
    "ball": lambda rng, x: distance(rng, x, 3) < rng.uniform(1.3, 1.8),
    "parabola": lambda rng, x: x[:, 1] > rng.uniform(0.5, 1) * x[:, 0] ** 2 - 0.6,
    "either, not both": lambda rng, x: criteria(rng, x)[:, :2].sum(1) == 1,
    "parity": lambda rng, x: (x[:, :3] > rng.uniform(-0.2, 0.2, 3)).sum(1) % 2,
    "points": lambda rng, x: criteria(rng, x)[:, :4] @ [2, 1, 1, 1] >= 3,
    "worst of three": lambda rng, x: x[:, :3].max(1),
    "stairs": lambda rng, x: np.floor(slant(rng, x, 2) + rng.random()).clip(-2, 1),
    "checkers": checkers,
    "ring": lambda rng, x: np.abs(distance(rng, x, 2) - 1.2) < rng.uniform(0.3, 0.5),
    "wavy edge": lambda rng, x: x[:, 1] > np.sin(rng.uniform(1, 2) * x[:, 0] + rng.uniform(0, 6)),
    "wedge": lambda rng, x: (slant(rng, x) > -0.2) & (slant(rng, x[:, ::-1], 2) > -0.2),
    "diamond": lambda rng, x: np.abs(x[:, :2] - rng.normal(0, 0.3, 2)).sum(1) < rng.uniform(1.1, 1.7),
    "three of five": lambda rng, x: criteria(rng, x).sum(1) >= 3,
    "any out of range": lambda rng, x: (np.abs(x[:, :3]) > rng.uniform(1.1, 1.7, 3)).any(1),
    "flow chart": lambda rng, x: np.where(x[:, 0] > rng.uniform(-0.5, 0.5), x[:, 1] > 0.4, x[:, 2] < -0.3),
    "ratio": lambda rng, x: (4 + x[:, 0]) / (4 + x[:, 1].clip(-3)) ** 2 > rng.uniform(0.22, 0.33),
    "gap": lambda rng, x: np.abs(x[:, 0] - x[:, 1]),
    "ramp in a subgroup": lambda rng, x: criteria(rng, x)[:, :2].all(1) * (1 + x[:, 2]),
    "highest wins": lambda rng, x: x[:, :3].argmax(1) == 0,
    "ripples": lambda rng, x: np.sin(rng.uniform(1.5, 2.5) * x[:, 0]) * np.cos(rng.uniform(1, 2) * x[:, 1]),
}

HELD_OUT = {
    "ellipse": lambda rng, x: slant(rng, x) ** 2 + 0.4 * x[:, 1] ** 2 < rng.uniform(0.7, 1.5),
    "hyperbola": lambda rng, x: x[:, 0] * x[:, 1] > rng.uniform(0.1, 0.5),
    "two slants": lambda rng, x: (slant(rng, x, 2) > 0.7) | (slant(rng, x[:, 1:], 2) > 0.7),
    "window and flag": lambda rng, x: (np.abs(x[:, 0] - 0.2) < 0.9) & criteria(rng, x)[:, 1],
    "graded score": lambda rng, x: np.digitize(x[:, :3], [rng.uniform(-0.5, 0.2), 0.9]).sum(1) >= 3,
    "exactly one": lambda rng, x: criteria(rng, x)[:, :3].sum(1) == 1,
    "stripes": lambda rng, x: np.sin(rng.uniform(2, 3) * x[:, 0] + rng.uniform(0, 6)) > 0,
    "middle of three": lambda rng, x: np.median(x[:, :3], axis=1),
    "two islands": lambda rng, x: np.minimum(distance(rng, x - 1, 2), distance(rng, x + 1, 2)) < 1,
    "slope that flips": lambda rng, x: np.where(criteria(rng, x)[:, 0], 1, -1) * np.tanh(x[:, 1]),
    "sector": lambda rng, x: np.abs(np.arctan2(x[:, 1], x[:, 0])) < rng.uniform(0.6, 1.3),
    "hinge": lambda rng, x: np.maximum(slant(rng, x) - rng.uniform(0, 0.7), 0),
}
