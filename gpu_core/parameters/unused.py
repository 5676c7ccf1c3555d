"""Refusing a parameter that would do nothing, since whoever gave it expects it to do something."""

from collections.abc import Iterable

import numpy as np

from gpu_core.errors import InputError
from gpu_core.learners.schedules import SCHEDULED
from gpu_core.parameters.catalogue import Declarations
from gpu_core.parameters.columns import Columns
from gpu_core.parameters.declaration import Declaration


def refuse_unused(given: Iterable[str], used: Iterable[str], declared: Declarations, fixed: Iterable[str] = ()) -> None:
    """Refuse a parameter that is given, and that no setting uses. `fixed` are those that are given one value."""
    harmless = {name for name in fixed if _may_be_left_over(declared[name], declared)}
    unused = set(given) - set(used) - harmless
    if unused:
        raise InputError(_why_unused(declared[min(unused)], declared))


def _rate_of(parameter: Declaration) -> str:
    """Return the rate that a schedule's parameter belongs to, and any other parameter's own name."""
    rate, _, part = parameter.base_name.rpartition("_")
    return rate if rate in SCHEDULED and part in ("schedule", "decay", "fraction", "final") else parameter.base_name


def _never_read_by(rate: str, declared: Declarations) -> list[str]:
    return [algorithm.name for algorithm in declared.users if rate in algorithm.never_reads]


def _may_be_left_over(parameter: Declaration, declared: Declarations) -> bool:
    """Tell whether it is a rate that a rule does without. One set of values then serves to try any rule."""
    rate = _rate_of(parameter)
    if rate == "schedule_unit":
        return declared.has_only_own_rules or bool(_never_read_by("alpha", declared))
    return bool(_never_read_by(rate, declared)) or (rate == "epsilon" and declared.has_only_own_rules)


def _why_unused(parameter: Declaration, declared: Declarations) -> str:
    name = parameter.name
    message = f"{name} is given, but no setting uses it."
    rate = _rate_of(parameter)
    if rules := _never_read_by(rate, declared):
        message += f" The code of {', '.join(rules)} never reads self.{rate}."
        if parameter.follows_rule:
            return message
    if parameter.used_with:
        needs = " or ".join(f"{key}: {', '.join(values)}" for key, values in parameter.used_with.items())
        message += f" It needs {needs}."
    if name in ("bins", "tilings"):
        message += " A network takes the observation as it is."
    elif name == "replay_size":
        message += " A rule with rollouts keeps no buffer."
    elif parameter.ignored_by:
        choose = "chooses" if len(parameter.ignored_by) == 1 else "choose"
        message += f" It does nothing for {', '.join(parameter.ignored_by)}, which {choose} actions another way."
    for scheduled in SCHEDULED:
        if name == f"{scheduled}_decay":
            message += f" To multiply by it each episode, add {scheduled}_schedule: multiplicative."
    if parameter.is_fraction:
        message += " It must be above 0."
    if name == "tau":
        message += " Softmax's tau is temperature."
    if name == "n_steps":
        message += " For DQN it is return_steps, and for a rule with rollouts, rollout_steps."
    return message


def refuse_overridden(given: Iterable[str], columns: Columns, players: int) -> None:
    """Refuse a parameter that is swept, and reaches no player of a game, since its settings would all be alike."""
    if not columns.declared.players:
        return
    views = [columns.seen_by(player) for player in range(1, players + 1)]
    for name in sorted(columns.declared.for_one_player.keys() & set(given)):
        parameter = columns.declared[name]
        column = columns[name]
        is_swept = len(np.unique(column[parameter.used(columns)])) > 1
        if not is_swept:
            continue
        reaches_a_player = any((parameter.used_by(view) & (view[name] == column)).any() for view in views)
        if not reaches_a_player:
            raise InputError(f"{name} is swept, but it reaches no player: each has its own, or has no use for it.")
