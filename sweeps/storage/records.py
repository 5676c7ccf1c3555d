"""The record of each environment in a folder's protocol, and which of a plan's environments each one is."""

import json
from collections.abc import Mapping, Sequence
from typing import Any

from analysis.format import Folder
from gpu_core.validation import show
from sweeps.environments import Environment
from sweeps.spec.plan import Plan
from sweeps.storage.horizons import comparable, scoring_record

Record = dict[str, Any]

CHOICES = "training_choices"  # the key of the protocol that holds `choice_records`
TYPED_CHOICES = "typed_choices"  # and `typed_choices`


def record_of(environment: Environment) -> Record:
    loaded = environment.loaded
    identity = {"name": environment.name, "table": loaded.digest, "time_limit": loaded.time_limit}
    if environment.training_record:
        identity["trained_in"] = environment.training_record
    return identity | scoring_record(environment)


def choice_records(plan: Plan) -> dict[str, str]:
    """Return the digest of each environment that `env_` parameters choose, by its problem and their values.

    They are no part of an environment's record, since more values may be added to a sweep.
    """
    records = {}
    for environment in plan.environments:
        trained_in = environment.loaded.trained_in
        if trained_in is None:
            continue
        for choice, env in trained_in.by_choice.items():
            records[choice_key(environment.identity, trained_in.names, choice)] = env.digest
    return records


def typed_choices(plan: Plan) -> dict[str, dict[str, str]]:
    """Return the values that the class is given for each of `choice_records`. A key does not tell 0 from 0.0."""
    records = {}
    for environment in plan.environments:
        trained_in = environment.loaded.trained_in
        if trained_in is None:
            continue
        for choice in trained_in.by_choice:
            values = zip(trained_in.names, choice, strict=True)
            typed = {name: json.dumps(plan.sweep.choices.as_typed(name, value)) for name, value in values}
            records[choice_key(environment.identity, trained_in.names, choice)] = typed
    return records


def choice_key(identity: Sequence[Any], names: Sequence[str], choice: Sequence[Any]) -> str:
    """Name a choice in one problem. A whole number is one setting, whether its column holds integers or floats."""
    words = ["-".join(map(str, identity))]
    for name, value in zip(names, choice, strict=True):
        is_whole = not isinstance(value, str) and value == int(value)
        words.append(f"{name}={int(value) if is_whole else value}")
    return " ".join(words)


def identity_of(described: Mapping[str, Any]) -> tuple[Any, ...]:
    """Return the `identity` of an environment, from its entry in a summary."""
    return described["table"], described["time_limit"], *described.get("trained_in", {}).values()


def difference_in_choices(stored: Mapping[str, Any], wanted: Mapping[str, Any]) -> str | None:
    """Say why the agents under the stored protocol trained elsewhere than the wanted one's would, if they did."""
    retyped = None
    for key, digest in wanted.get(CHOICES, {}).items():
        if stored.get(CHOICES, {}).get(key, digest) == digest:
            continue
        now = wanted[TYPED_CHOICES][key]
        then = stored.get(TYPED_CHOICES, {}).get(key, now)
        if then == now:  # so typing the others as they were would not help
            return f"the environment of {key.partition(' ')[2]} there differs from this one's, in its code or its data"
        retyped = retyped or _retyping(then, now)
    return retyped


def _retyping(then: Mapping[str, str], now: Mapping[str, str]) -> str:
    name = next(name for name in now if then[name] != now[name])
    return (
        f"{name} was {then[name]} there, and is {now[name]} here, which the class may treat differently. To reuse "
        f"those agents, give {name} as a list, with each earlier value written as it was, such as {then[name]}"
    )


def difference_between(stored: Record, wanted: Record) -> str | None:
    """Say why the agents of the stored environment cannot serve the wanted one, or return None if they can."""
    old, new = comparable(stored, wanted)
    if old["table"] != new["table"]:
        what = "table or simulator" if new["eval_episodes"] else "table"
        difference = f"the {what} of env {old['name']} there differs from {new['name']}'s here"
        return f"{difference}, in its code, its data or its options"
    if old.get("trained_in") != new.get("trained_in"):
        return f"the environment that agents train in for env {old['name']} there differs from this one's"
    if (old["unit"], old["budget"]) != (new["unit"], new["budget"]):
        return f"the budget is {old['budget']} {old['unit']} there, and {new['budget']} {new['unit']} here"
    differing = [key for key in new if key != "name" and old.get(key) != new[key]]
    return "; ".join(f"{key} is {show(old.get(key))} there, and {show(new[key])} here" for key in differing) or None


def counterpart(stored: Sequence[Record], wanted: Record) -> Record | None:
    """Find a condition among the stored environments, wherever it stands and whatever it is called."""
    for record in stored:
        if record["table"] == wanted["table"] and not difference_between(record, wanted):
            return record
    return None


def stored_records(folder: Folder, plan: Plan) -> list[Record | None]:
    """Return the folder's record of each of the plan's environments, or None for one that it lacks."""
    if not folder.protocol.exists():
        return [None] * len(plan.environments)
    stored = folder.read_protocol()["environments"]
    if not plan.sweep.conditions:
        return stored
    return [counterpart(stored, record_of(environment)) for environment in plan.environments]


def recorded_horizons(folder: Folder, plan: Plan) -> dict[int, int]:
    """Return the folder's horizons that are longer than the plan's own, by an environment's index."""
    horizons = {}
    for index, record in enumerate(stored_records(folder, plan)):
        if record and record["eval_horizon"] > plan.environments[index].protocol.eval_horizon:
            horizons[index] = record["eval_horizon"]
    return horizons


def outdated_records(folder: Folder, plan: Plan) -> list[Record]:
    """Return the records of the plan's environments whose stored agents were scored over other horizons."""
    pairs = zip(stored_records(folder, plan), plan.environments, strict=True)
    return [record for record, env in pairs if record and record["eval_horizon"] != env.protocol.eval_horizon]


def has_other_conditions(folder: Folder, plan: Plan) -> bool:
    """Say whether the folder's environments are others than the plan's, or stand in another order."""
    if not plan.sweep.conditions:
        return False
    stored = folder.read_protocol()["environments"]
    if len(stored) != len(plan.environments):
        return True
    return any(map(difference_between, stored, map(record_of, plan.environments)))
