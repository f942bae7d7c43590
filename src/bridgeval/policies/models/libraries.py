"""How the models of each library are asked for an action. None of the libraries is imported here."""

import inspect
import json
from functools import partial
from typing import Any

import numpy as np

from ...core.errors import PolicyError
from .predictor import Predictor, is_from
from .regressions import from_statsmodels


def as_predictor(model: Any, greedy: bool) -> Predictor:
    if is_from("statsmodels", model):
        return from_statsmodels(model)
    if is_from("stable_baselines3", model):
        return _stable_baselines(model, greedy)
    if hasattr(model, "calc_action_choice_probability") and not greedy:
        return _scope_rl(model)
    if is_from("lightgbm", model) and hasattr(model, "dump_model"):
        return _lightgbm_booster(model)
    if is_from("xgboost", model) and hasattr(model, "inplace_predict"):
        return _xgboost_booster(model)
    return _scikit_learn(model, greedy)


def _scikit_learn(model: Any, greedy: bool) -> Predictor:
    """Also whatever else has a `predict`, such as d3rlpy's algorithms."""
    gives_probabilities = hasattr(model, "predict_proba") and not greedy
    spellings = "feature_names_in_", "feature_names_", "feature_name_"  # the others: CatBoost and LightGBM
    names = next((own for name in spellings if (own := getattr(model, name, None)) is not None), ())
    return Predictor(
        model.predict_proba if gives_probabilities else partial(_predict, model),
        gives_probabilities,
        getattr(model, "classes_", None),
        [str(name) for name in names],
        getattr(model, "n_features_in_", None),
    )


def _predict(model: Any, inputs: Any) -> Any:
    """The likeliest actions, from a `predict` that may draw them at random, or return its memory too."""
    may_draw = "deterministic" in inspect.signature(model.predict).parameters
    answer = model.predict(inputs, deterministic=True) if may_draw else model.predict(inputs)
    if not (isinstance(answer, tuple) and len(answer) == 2 and np.ndim(answer[0])):
        return answer
    if answer[1] is not None:
        raise PolicyError(
            f"{type(model).__name__} carries a memory from step to step, which no column holds. Fit a model "
            "on earlier values, such as bp[-1], instead."
        )
    return answer[0]


def _lightgbm_booster(booster: Any) -> Predictor:
    dump, classes = booster.dump_model(num_iteration=1), None
    if dump.get("objective", "").startswith(("binary", "multiclass", "cross_entropy")):
        classes = range(max(dump["num_class"], 2))
    return Predictor(booster.predict, classes is not None, classes, booster.feature_name())


def _xgboost_booster(booster: Any) -> Predictor:
    learner, classes = json.loads(booster.save_config())["learner"], None
    if learner["objective"]["name"] in ("binary:logistic", "reg:logistic", "multi:softprob"):
        classes = range(max(int(learner["learner_model_param"]["num_class"]), 2))
    return Predictor(booster.inplace_predict, classes is not None, classes, booster.feature_names or ())


def _scope_rl(head: Any) -> Predictor:
    """A head's `predict` is greedy, whatever the head."""
    if type(head).__name__ == "OnlineHead":  # which only wraps its policy
        return as_predictor(head.base_policy, greedy=False)
    if getattr(head, "action_type", None) == "continuous":
        raise PolicyError(f"{type(head).__name__} draws continuous actions. Use a head for discrete ones.")
    classes = range(head.n_actions) if hasattr(head, "n_actions") else None
    return Predictor(head.calc_action_choice_probability, True, classes)


def _stable_baselines(model: Any, greedy: bool) -> Predictor:
    """By default its `predict` draws an action. These are the probabilities that it draws with."""
    normaliser = model.get_vec_normalize_env() if hasattr(model, "get_vec_normalize_env") else None
    if normaliser is not None and normaliser.norm_obs:
        raise PolicyError(
            "The model was trained on observations that VecNormalize had scaled. If the log's are scaled "
            "too, pass model.policy. Otherwise use from_callable, and call normalize_obs before predict."
        )
    policy, space = getattr(model, "policy", model), model.action_space
    is_random = not greedy and hasattr(space, "n") and not space.shape

    def predict(matrix: Any) -> Any:
        observations = matrix.reshape(len(matrix), *model.observation_space.shape)
        best = _predict(model, observations)
        if not is_random:
            return best
        if hasattr(policy, "get_distribution"):
            distribution = policy.get_distribution(policy.obs_to_tensor(observations)[0])
            return distribution.distribution.probs.detach().cpu().numpy()
        epsilon = getattr(model, "exploration_rate", 0.0)
        return (1 - epsilon) * np.eye(space.n)[best] + epsilon / space.n

    shape = model.observation_space.shape
    if shape is None:
        raise PolicyError("The model takes a dict of observations. Build it in a function for from_callable.")
    return Predictor(predict, is_random, range(space.n) if is_random else None, width=int(np.prod(shape)))
