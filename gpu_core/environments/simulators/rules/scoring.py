"""A rule's score in a simulator, at the best of its candidates."""

import math
from functools import partial
from typing import NamedTuple

from gpu_core.environments.rules import Rule
from gpu_core.environments.simulators.given_policies import Played, Playing
from gpu_core.environments.simulators.rules.player import NotCompiled, PythonRulePlayer, RulePlayer
from gpu_core.environments.simulators.rules.tuning import BY_RETURN, Objective, Tuning, Violations, tune, unconstrained
from gpu_core.environments.simulators.simulator import Simulator
from gpu_core.errors import InputError

MOST_PYTHON_STEPS = 20_000_000  # to score every candidate once: some minutes


class RuleRequest(NamedTuple):
    rule: Rule
    name: str  # in messages
    playing: Playing
    seeds: int = 1  # of the agents whose mean it is to be set beside
    followed_above: float = math.inf  # where the horizon cuts a greater share of its episodes, some are played on
    threads: int = 1
    violations: Violations = unconstrained
    objective: Objective = BY_RETURN


class RuleScore(NamedTuple):
    tuning: Tuning
    played: Played  # by the best candidate, on fresh episodes
    long_lengths: list[int]  # of some episodes that were played on, and ended
    why_in_python: str | None = None  # None where it was compiled


def score_rule(simulator: Simulator, request: RuleRequest) -> RuleScore:
    """Tune the rule, and measure its best candidate. Raise InputError if any candidate fails."""
    reason = "the simulator is stepped in Python."
    if simulator.code:
        from gpu_core.environments.simulators.compiled import with_enough_room  # which needs the compiler

        try:
            return with_enough_room(simulator, partial(_score_compiled, request))
        except NotCompiled as declined:
            reason = str(declined)
    player = PythonRulePlayer(simulator, request.rule, request.name, request.playing)
    _refuse_slow_grid(player, reason)
    return _score(player, request)._replace(why_in_python=reason)


def _score_compiled(request: RuleRequest, simulator: Simulator) -> RuleScore:
    from gpu_core.environments.simulators.rules.compiled_player import CompiledRulePlayer

    player = CompiledRulePlayer(simulator, request.rule, request.name, request.playing, request.threads)
    return _score(player, request)


def _score(player: RulePlayer, request: RuleRequest) -> RuleScore:
    tuning = tune(player, request.violations, request.objective)
    played = player.measure(tuning.best, request.seeds)
    lengths = []
    if played.share_cut > request.followed_above:
        lengths = player.long_lengths(tuning.best, len(played.returns))
    return RuleScore(tuning, played, lengths)


def _refuse_slow_grid(player: PythonRulePlayer, reason: str) -> None:
    count = player.rule.count
    playing = player.playing
    if count == 1 or count * playing.episodes * playing.horizon <= MOST_PYTHON_STEPS:
        return
    steps = count * player.play_in_python(count // 2, playing, 1).step_count
    if steps > MOST_PYTHON_STEPS:
        raise InputError(
            f"{player.name} has {count:,} combinations of parameters, which would take about {steps:,} steps to tune, "
            f"but the limit in Python is {MOST_PYTHON_STEPS:,}. Give fewer values, or lower eval_episodes. "
            f"It is not compiled: {reason}"
        )
