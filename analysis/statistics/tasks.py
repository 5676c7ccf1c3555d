"""What must be the same for two sweeps' scores to compare, and where it is not, in words."""

import json
from collections.abc import Mapping
from typing import Any

from analysis.conditions import written_environment
from analysis.results import Results

NAMING_KEYS = ("id", "python", "file")
LONGEST_SHOWN = 80


def task_of(results: Results, env: str, metric: str) -> dict[str, Any]:
    """Give all that an agent's score in that metric is measured by. `table` is the environment's digest."""
    environment = _described(results, env)
    task = {key: environment[key] for key in ("table", "time_limit", "eval_gamma", "eval_horizon")}
    task["scored_on"] = environment.get("scored_on")
    if metric in results.declared.metrics:  # and not a count, such as steps
        for key in results.declared.metrics[metric].depends_on:
            task[key] = results.summary["sweep"].get(key)
    return task


def task_differences(first: Results, second: Results, envs: tuple[str, str], metric: str) -> list[str]:
    """Name each key in which the sweeps' tasks differ, with both values, as in "eval_gamma (1.0 against 0.9)"."""
    first_task, second_task = task_of(first, envs[0], metric), task_of(second, envs[1], metric)
    differences = []
    if first_task.pop("table") != second_task.pop("table"):
        noun = first.declared.environments[envs[0]].noun
        differences.append(f"{noun} ({_environment_differences(first, second, envs)})")
    for key, value in first_task.items():
        if value != second_task.get(key):
            differences.append(f"{key} ({_shown(value)} against {_shown(second_task.get(key))})")
    return differences


def _described(results: Results, env: str) -> dict[str, Any]:
    return results.summary["environments"][results.environments.index(env)]


def _environment_differences(first: Results, second: Results, envs: tuple[str, str]) -> str:
    """Name the keys under `env` that the two sweeps wrote otherwise, since a digest means nothing to a reader."""
    first_keys, second_keys = _written_keys(first, envs[0]), _written_keys(second, envs[1])
    for key in ("eval_env", "info"):
        first_keys[key], second_keys[key] = first.summary["sweep"].get(key), second.summary["sweep"].get(key)
    if first_keys.get("env") != second_keys.get("env") and envs[0] != envs[1]:
        return f"env: {envs[0]} against {envs[1]}"
    differences = []
    for key in first_keys | second_keys:
        if first_keys.get(key) != second_keys.get(key):
            differences.append(f"{key}: {_shown(first_keys.get(key))} against {_shown(second_keys.get(key))}")
    if differences:
        return "; ".join(differences)
    first_digest, second_digest = _described(first, envs[0])["table"], _described(second, envs[1])["table"]
    return (
        f"env is written alike, but its code, its data or qsweep's version changed: digest {first_digest} "
        f"against {second_digest}"
    )


def _written_keys(results: Results, env: str) -> dict[str, Any]:
    """Give an environment's entry in the sweep, by dotted keys. The key `env` has its id, class or file."""
    written = written_environment(results.summary, results.environments.index(env))
    if not isinstance(written, Mapping):
        return {"env": written}
    keys = {}
    for key, value in written.items():
        if key in NAMING_KEYS:
            keys["env"] = value
        elif key == "kwargs":
            keys |= {f"env.kwargs.{name}": argument for name, argument in (value or {}).items()}
        elif key not in ("name", "time_limit"):  # the first changes nothing, and the second is a key of the task
            keys[f"env.{key}"] = value
    return keys


def _shown(value: Any) -> str:
    if value is None:
        return "none"
    text = value if isinstance(value, str) else json.dumps(value)
    return text if len(text) <= LONGEST_SHOWN else f"{text[: LONGEST_SHOWN - 3]}..."
