"""Whether trained agents need a longer horizon than the default, in a simulator or a game with no time limit.

Scoring flags each agent that had an episode cut, so nothing here costs anything where none did.
"""

from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np

from gpu_core.environments.games.game import Game
from gpu_core.environments.games.horizon import greedy_chain
from gpu_core.environments.loading import Environment
from gpu_core.environments.protocols import resolve_protocol
from gpu_core.environments.simulators.long_episodes import ENOUGH_LONG_EPISODES, MOST_UNENDED, horizon_for
from gpu_core.environments.simulators.simulator import Simulator
from gpu_core.environments.tables.endings import HARDLY_CUT, NOTABLY_CUT
from gpu_core.environments.tables.horizon import HORIZON, default_horizon
from gpu_core.environments.tables.optimal_horizon import LONGEST_EPISODE
from gpu_core.environments.tables.table import Table
from gpu_core.errors import InputError
from gpu_core.evaluation import never_ending_notice, scored_episodes
from gpu_core.metrics import SCORE_CUT
from gpu_core.parameters import Columns, select
from gpu_core.protocol import MOST_SCORED_GAME_STATES, MOST_SCORED_STEPS, Protocol
from gpu_core.training_result import Training
from gpu_core.validation import Array

MOST_FOLLOWED_AGENTS = MOST_UNENDED
SINGLE_EPISODES, WHOLE_SCORINGS = 64, 16  # the most that are played in looking for long episodes


class FirstHorizon(int):
    """An `eval_horizon` that is no choice of the user's, but a default that was worked out elsewhere."""


def is_open_ended(env: Environment, protocol: Protocol, given_horizon: int | None) -> bool:
    """Whether only a horizon that the user did not choose ends the scoring of a long episode."""
    if given_horizon is not None and not isinstance(given_horizon, FirstHorizon):
        return False
    return env.time_limit is None and protocol.eval_gamma == 1 and not (isinstance(env, Game) and not env.ends)


def may_lengthen(env: Environment, protocol: Protocol, given_horizon: int | None) -> bool:
    """A table's default is already long enough for its optimal policy."""
    return is_open_ended(env, protocol, given_horizon) and not isinstance(env, Table)


def is_cut(flags: Array) -> Array:
    """For each setting of [setting, seed], whether the horizon may have cut over 1% of its last scored episodes."""
    return (flags & SCORE_CUT > 0).mean(axis=-1) > NOTABLY_CUT


def followed_seeds(flags: Array) -> Array:
    """Of one setting's agents, the positions of those whose episodes are to be played on."""
    return np.flatnonzero(flags & SCORE_CUT)[:MOST_FOLLOWED_AGENTS]


def likeliest_to_end(flags: Array, episode_length: Array) -> int | None:
    """Of the settings that were cut, the row of the one whose training episodes ended soonest, if any ended.

    A horizon can give the same score to a policy that is on its way and to one that is stuck, so the best score
    alone does not say whose episodes to follow.
    """
    lengths = np.nan_to_num(episode_length, nan=LONGEST_EPISODE).mean(axis=1)
    rows = np.flatnonzero(is_cut(flags) & (lengths < LONGEST_EPISODE))
    return int(rows[lengths[rows].argmin()]) if len(rows) else None


def longer_horizon(env: Environment, protocol: Protocol, setting: Columns, flags: Array, q: Array) -> int | None:
    """The horizon that one setting's episodes need; None where 1% or fewer are cut, or they do not end.

    Args:
        env: A simulator or a game.
        protocol: What its agents were scored by.
        setting: Its parameters.
        flags: Those of all its agents.
        q: The tables of the agents whose episodes are to be played on.
    """
    share_of_agents = float(np.mean(flags & SCORE_CUT > 0))
    if isinstance(env, Game):
        chain = greedy_chain(env, q)
        if share_of_agents * chain.share_ending_after(protocol.eval_horizon) <= NOTABLY_CUT:
            return None
        most = min(int(HORIZON.high), MOST_SCORED_GAME_STATES // env.states)
        precise = chain.horizon_to_end(protocol.eval_horizon, most, HARDLY_CUT)
        return precise or chain.horizon_to_end(protocol.eval_horizon, most, NOTABLY_CUT)
    assert isinstance(env, Simulator)
    lengths = _long_episodes(env, protocol, _shape_of(setting), q, share_of_agents)
    return fitting_horizon(lengths, protocol) if lengths else None


def fitting_horizon(lengths: list[int], protocol: Protocol) -> int:
    """For episodes of these lengths. It gives up room to spare where a scoring would pass its limit of steps."""
    within_limit = MOST_SCORED_STEPS // (protocol.eval_episodes or 1)
    return min(horizon_for(lengths), max(within_limit, *lengths))


def protocol_with_horizon(env: Environment, options: Mapping[str, Any], horizon: int) -> Protocol:
    """`options` are those of `resolve_protocol`. Any default that depends on the horizon is found again."""
    try:
        return resolve_protocol(env, **{**options, "eval_horizon": horizon})
    except InputError as error:
        raise InputError(
            f"episodes on {env.name} need a horizon of {horizon:,} steps to end. Then {error} Give fewer "
            "eval_episodes, or an eval_horizon at which to cut them."
        ) from None


def _shape_of(setting: Columns) -> dict[str, Any]:
    shape = {"tie_break": setting["tie_break"][0]}
    if setting.algorithm.is_network:
        return shape | {"algorithm": "dqn", "hidden": setting["hidden"][0], "replay_size": 0}
    return shape | {"bins": setting["bins"][0], "tilings": setting["tilings"][0]}


def _long_episodes(
    simulator: Simulator, protocol: Protocol, shape: dict[str, Any], q: Array, share_of_agents: float
) -> list[int]:
    """The lengths of some episodes that end past the horizon; none where 1% or fewer of the episodes are that long."""
    if protocol.eval_horizon >= LONGEST_EPISODE:
        return []
    # The share of episodes that explains so many flagged agents, if the agents are alike.
    share_if_alike = 1 - (1 - share_of_agents) ** (1 / (protocol.eval_episodes or 1))
    follower = Follower(simulator, replace(protocol, eval_horizon=LONGEST_EPISODE), shape, q, protocol.eval_horizon)
    # One episode at a time comes first, so that a policy that never ends costs one episode and not a whole scoring.
    played = follower.play(episodes=1, scorings=SINGLE_EPISODES)
    if share_if_alike <= NOTABLY_CUT:
        is_notable = share_of_agents * len(follower.lengths) / played > NOTABLY_CUT
        return follower.lengths if is_notable else []
    if not follower.lengths:  # the long episodes are rare, or are never the first
        follower.play(episodes=protocol.eval_episodes or 1, scorings=WHOLE_SCORINGS)
    return follower.lengths


class Follower:
    """Scores some agents in turn with a far horizon, and drops each that has an episode which still does not end.

    Attributes:
        lengths: Of each scoring's longest episode, where that ended after the `horizon`.
    """

    def __init__(self, simulator: Simulator, far: Protocol, shape: dict[str, Any], q: Array, horizon: int) -> None:
        self.simulator, self.far, self.shape, self.q, self.horizon = simulator, far, shape, q, horizon
        self.lengths: list[int] = []
        # A few agents get several turns, since an agent may end only some of its episodes.
        self.turns = [turn % len(q) for turn in range(max(len(q), MOST_FOLLOWED_AGENTS // 2))]

    def play(self, episodes: int, scorings: int) -> int:
        """Returns how many scorings it played."""
        protocol = replace(self.far, eval_episodes=episodes)
        played = 0
        while self.turns and played < scorings and len(self.lengths) < ENOUGH_LONG_EPISODES:
            agent = self.turns.pop(0)
            # The class may fail so far into an episode, where nothing that is scored ever takes it.
            with suppress(InputError):
                [scored] = scored_episodes(self.simulator, protocol, self.shape, self.q[[agent]], [played])
                if scored["longest_episode"] > self.horizon:
                    self.lengths.append(int(scored["longest_episode"]))
                if not scored["cut"]:
                    self.turns.append(agent)
            played += 1
        return played


def horizon_for_training(
    env: Environment, protocol: Protocol, columns: Columns, trained: Training, tables: Callable[[int, Array], Array]
) -> int | None:
    """The horizon that the best of the settings that were cut needs, if any does.

    `tables` is given a setting's row and the positions of some seeds, and returns those agents' Q-tables.
    """
    flags = trained["flags"]
    cut_rows = np.flatnonzero(is_cut(flags))
    if not len(cut_rows):
        return None
    best = int(cut_rows[_mean_returns(trained)[cut_rows].argmax()])
    rival = likeliest_to_end(flags, trained["episode_length"])
    rows = [best] if rival is None or rival == best else [best, rival]
    for row in rows:
        q = tables(row, followed_seeds(flags[row]))
        if horizon := longer_horizon(env, protocol, select(columns, np.array([row])), flags[row], q):
            return horizon
    return None


def still_cut_notice(env: Environment, protocol: Protocol, trained: Training) -> str | None:
    """A warning, where the best that can be done, or that was learned, has no end for a horizon to reach."""
    if isinstance(env, Table):
        is_still_cut = default_horizon(env).is_enough is False
        return never_ending_notice(env, "the optimal policy", protocol.eval_horizon) if is_still_cut else None
    flags = trained["flags"][_mean_returns(trained).argmax()]
    # One rare episode flags an agent, so it takes most of them to say something of the setting.
    is_still_cut = bool(np.mean(flags & SCORE_CUT > 0) > 0.5)
    return never_ending_notice(env, "the best setting", protocol.eval_horizon) if is_still_cut else None


def _mean_returns(trained: Training) -> Array:
    """A setting with an agent that diverged comes last."""
    return np.nan_to_num(trained["greedy_return"].mean(axis=1, dtype=np.float64), nan=-np.inf)


def without_cut_flags(trained: Training) -> Training:
    """That flag is also set by a time limit, and so would only mislead a user."""
    return replace(trained, agents=trained.agents | {"flags": trained["flags"] & ~np.uint8(SCORE_CUT)})


def lengthening_notice(env: Environment, old: int, new: int) -> str:
    return (
        f"greedy episodes on {env.name} outlast the {old:,} steps that were scored, so training starts once more, "
        f"with a horizon of {new:,}. Give eval_horizon={new} to begin with that."
    )
