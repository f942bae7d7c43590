"""The logs of SCOPE-RL, d3rlpy and Minari, read by their layout and without importing them."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..core.arrays import Bools, Ints
from ..core.errors import DataError, SettingsError
from ..schema.lags import source_of
from ..tables.labels import as_names, find_names, listing
from .arrays import ColumnNames, as_array, from_concatenated
from .roles import FEATURES

Arrays = dict[str, NDArray[Any]]


def scope_rl(
    dataset: Any, columns: ColumnNames, info: str | None, options: Mapping[str, Any]
) -> dict[str, Any]:
    """The arguments of `Episodes.from_frame` for a `logged_dataset`."""
    needed = ("state", "action", "reward", "done", "terminal", "step_per_trajectory")
    if not isinstance(dataset, Mapping) or not all(key in dataset for key in needed):
        raise DataError(
            f"Expected SCOPE-RL's logged_dataset, a dict with {listing(needed)}. From a "
            "MultipleLoggedDataset, pick one with its get method."
        )
    horizon = dataset["step_per_trajectory"]
    if len(dataset["done"]) % horizon:
        raise DataError(
            f"{len(dataset['done']):,} rows are no whole number of trajectories of {horizon} steps."
        )
    done, at_limit = (np.reshape(dataset[key], (-1, horizon)) != 0 for key in ("done", "terminal"))
    # Each trajectory is filled up to the step limit, so the rows after the first `done` are no part of it.
    stops = done | at_limit
    lengths = np.where(stops.any(axis=1), stops.argmax(axis=1) + 1, horizon)
    logged = (np.arange(horizon) < lengths[:, None]).ravel()
    ended = (done & ~at_limit)[np.arange(len(lengths)), lengths - 1]

    arrays = {"observation": dataset["state"], "action": dataset["action"], "reward": dataset["reward"]}
    arrays = {name: as_array(array)[logged] for name, array in arrays.items()}
    extras = {name: array[logged] for name, array in _flatten(dataset.get("info") or {}, "info").items()}
    arrays |= _time_extras(extras, lengths, info, options)
    return _finish(arrays, lengths, ended, dataset.get("state_keys") if columns is None else columns, options)


def d3rlpy(dataset: Any, columns: ColumnNames, options: Mapping[str, Any]) -> dict[str, Any]:
    """The same for a replay buffer, an `MDPDataset` or a list of episodes, with L observations each."""
    episodes = _list_episodes(getattr(dataset, "episodes", dataset), "d3rlpy", "terminated")
    arrays, lengths = _concatenate(episodes)
    return _finish(arrays, lengths, np.array([bool(e.terminated) for e in episodes]), columns, options)


def minari(
    dataset: Any, columns: ColumnNames, info: str | None, options: Mapping[str, Any]
) -> dict[str, Any]:
    """The same for a `MinariDataset` or a list of its episodes, with L + 1 or L observations each."""
    episodes = _list_episodes(dataset, "Minari", "terminations")
    arrays, lengths = _concatenate(episodes)
    infos = [_flatten(episode.infos or {}, "info") for episode in episodes]
    shared = [name for name in infos[0] if all(name in other for other in infos)]
    # With L + 1 entries the first comes from the reset, so they line up with the observations.
    aligned, late = {}, {}
    for name in shared:
        parts = [other[name] for other in infos]
        sizes = np.array([len(part) for part in parts])
        if (sizes == lengths + 1).all():
            aligned[name] = _joined([part[:-1] for part in parts])
        elif (sizes == lengths).all():
            late[name] = _joined(parts)
    arrays |= aligned | _time_extras(late, lengths, info, options)
    ended = np.array([bool(episode.terminations[-1]) for episode in episodes])
    return _finish(arrays, lengths, ended, columns, options)


def _list_episodes(dataset: Any, tool: str, flag: str) -> list[Any]:
    episodes = list(dataset) if hasattr(dataset, "__iter__") else []
    if not episodes or not all(hasattr(episode, flag) for episode in episodes):
        raise DataError(
            f"Found no {tool} episodes in this {type(dataset).__name__}. Pass a dataset or a list."
        )
    return episodes


def _flatten(value: Any, name: str) -> Arrays:
    """The arrays of a nested observation or info, named by their path."""
    if isinstance(value, Mapping):
        parts = list(value.items())
    elif name.startswith("observation") and isinstance(value, list | tuple) and np.ndim(value[0]):
        parts = list(enumerate(value))
    else:
        return {name: as_array(value)}
    return {path: array for key, part in parts for path, array in _flatten(part, f"{name}_{key}").items()}


def _concatenate(episodes: Sequence[Any]) -> tuple[Arrays, Ints]:
    lengths = np.array([len(episode.rewards) for episode in episodes])
    parts: dict[str, list[NDArray[Any]]] = {}
    for number, (episode, length) in enumerate(zip(episodes, lengths, strict=True)):
        if isinstance(episode.actions, Mapping | tuple):
            raise DataError("The actions have several parts. Evaluation needs one discrete action per step.")
        arrays = _flatten(episode.observations, "observation")
        for name, array in arrays.items():
            if not length or len(array) - length not in (0, 1):
                raise DataError(
                    f"Episode {number} (counting from 0) has {len(array)} values of {name!r} for {length} "
                    "rewards. Expected at least one step, with an observation before each."
                )
        for name, array in (arrays | {"action": episode.actions, "reward": episode.rewards}).items():
            parts.setdefault(name, []).append(array[:length])
    return {name: _joined(arrays) for name, arrays in parts.items()}, lengths


def _joined(arrays: Sequence[NDArray[Any]]) -> NDArray[Any]:
    masked = np.ma.MaskedArray in set(map(type, arrays))  # NumPy's own function would drop their masks
    concatenate: Callable[..., NDArray[Any]] = np.ma.concatenate if masked else np.concatenate
    return concatenate(arrays)


def _time_extras(extras: Arrays, lengths: Ints, info: str | None, options: Mapping[str, Any]) -> Arrays:
    """Line up values that were recorded after each action with the steps that they describe."""
    choices = (
        "Set info='next' if it describes the state that the action led to; it then moves one step on, and is "
        "missing at the first. Set info='current' only if it describes the moment before the action."
    )
    if info is None:
        for name in (source_of(name) for role in FEATURES for name in as_names(options.get(role))):
            if any(find_names(name, [extra]) or name.startswith(f"{extra}_") for extra in extras):
                raise DataError(f"{name!r} was recorded after the action, which may have moved it. {choices}")
    elif info == "next":
        shifted = {}
        for name, array in extras.items():
            shifted[name] = np.roll(np.ma.asarray(array), 1, axis=0)
            shifted[name][lengths.cumsum() - lengths] = np.ma.masked
        return shifted
    elif info != "current":
        raise SettingsError(f"info cannot be {info!r}. {choices}")
    return extras


def _finish(
    arrays: Arrays, lengths: Ints, ended: Bools, columns: ColumnNames, options: Mapping[str, Any]
) -> dict[str, Any]:
    if arrays["action"].size != len(arrays["action"]):
        raise DataError(
            f"Each action has shape {arrays['action'].shape[1:]}. Give one discrete action per step."
        )
    arrays["terminated"] = np.repeat(ended, lengths)
    defaults = {"action": "action", "reward": "reward", "short_episodes": "ended if terminated"}
    if columns is not None and not isinstance(columns, Mapping):
        columns = {"observation": columns}
    return from_concatenated(arrays, lengths, columns, {**defaults, **options})
