"""What a sweep's defaults become, and what it may not have, once its environments are known to be games or not."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from gpu_core import Game, InputError
from gpu_core.environments.games.metrics import game_metrics
from gpu_core.metrics import metric_names
from gpu_core.parameters import TIMED, Columns, refuse_overridden
from sweeps.search.space import Block, Values
from sweeps.spec.document import Document
from sweeps.spec.sweep import Sweep


def suited_to(loaded: Sequence[Any], sweep: Sweep, document: Document) -> Sweep:
    games = [each for each in loaded if isinstance(each, Game)]
    with document.at("env"):
        if games and (len(games) < len(loaded) or len({(each.players, each.ends) for each in games}) > 1):
            raise InputError(
                "env lists a game, so all must be games with as many players, which all end or all do not."
            )
    if games and not games[0].ends:
        with document.at("parameters"):
            sweep = replace(sweep, blocks=[_counting_steps(block, games[0]) for block in sweep.blocks])
        sweep = sweep if "metric" in document.values else replace(sweep, metric="long_run_reward")
    with document.at("metric"):
        for each in loaded:
            _check_metric(sweep.metric, each)
    return sweep


def check_players(loaded: Sequence[Any], sweep: Sweep, columns: Columns) -> None:
    if games := [each for each in loaded if isinstance(each, Game)]:
        refuse_overridden(sweep.given_names, columns, games[0].players)


def _counting_steps(block: Block, game: Game) -> Block:
    for name, axis in block.items():
        if name.endswith("schedule_unit") and "episode" in axis.grid():
            raise InputError(f"{name} is episode, but {game.name} never ends, so its schedules count steps.")
    is_timed = any(name.endswith("_schedule") and np.isin(axis.grid(), TIMED).any() for name, axis in block.items())
    return block | {"schedule_unit": Values(np.array(["step"]), False)} if is_timed else block


def _check_metric(metric: str, env: Any) -> None:
    problem = None
    if not isinstance(env, Game):
        problem = "is no game" if metric in game_metrics(4) else None
    elif metric not in metric_names(True, env.players):
        problem = f"has {env.players} players"
    elif metric == "profit_gain" and env.benchmarks is None:
        problem = "has no benchmarks. Give it a competitive and a cooperative reward, as benchmarks"
    elif metric == "cycle_length" and (env.ends or env.has_chance):
        problem = "ends or has chance in it, and so has no cycle"
    elif metric in ("online_return", "final_online_return", "episode_length") and not env.ends:
        problem = "never ends, and so has no episodes. Use long_run_reward or reward_per_step"
    if problem:
        raise InputError(f"metric is '{metric}', but env {env.name} {problem}.")
