"""A game's answers to the questions in `environments.traits`."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from gpu_core.environments.games.game import Game
from gpu_core.environments.games.horizon import default_game_horizon, greedy_chain
from gpu_core.environments.games.parts.part import GamePart
from gpu_core.environments.tables.exact.chain import HARDLY_CUT, NOTABLY_CUT
from gpu_core.environments.tables.exact.horizon import HORIZON, discounted_horizon
from gpu_core.environments.tables.exact.solving import Solution
from gpu_core.environments.traits import (
    CutAgents,
    Evaluation,
    Horizons,
    Learning,
    PolicyRequest,
    PolicyScore,
    ScoredOver,
    Scoring,
    ScoringOptions,
    Traits,
    no_exact_values,
)
from gpu_core.environments.vector import VectorCopies, VectorDevice
from gpu_core.errors import InputError
from gpu_core.parameters import Columns, refuse_overridden
from gpu_core.protocol import MOST_SCORED_GAME_STATES, Protocol
from gpu_core.validation import UNIT


def game_traits(game: Game) -> Traits:
    return Traits(
        part=GamePart,
        scoring=GameScoring(game),
        horizons=GameHorizons(game),
        learning=GameLearning(game),
        evaluation=GameEvaluation(game),
        vector=partial(_vector, game),
    )


@dataclass(frozen=True)
class GameScoring(Scoring):
    """A game is always scored exactly."""

    game: Game

    def resolve(self, options: ScoringOptions) -> ScoredOver:
        game = self.game
        if options.eval_episodes is not None:
            raise InputError(f"eval_episodes is given, but {game.name} is a game, which is scored exactly.")
        if not game.ends:
            self._refuse_options_of_episodes(options)
            # It is scored by its reward a step, which is as if by one undiscounted step.
            return ScoredOver(gamma=1.0, horizon=1, episodes=None)

        gamma = UNIT.check("eval_gamma", 1 if options.eval_gamma is None else options.eval_gamma)
        wanted = self._default_horizon(gamma) if options.eval_horizon is None else options.eval_horizon
        horizon = HORIZON.check("eval_horizon", wanted)
        longest = max(horizon, game.time_limit or 0)
        if longest * game.states > MOST_SCORED_GAME_STATES:
            raise InputError(
                f"{game.name} has {game.states:,} states and is scored over {longest:,} steps, but their product may "
                f"be {MOST_SCORED_GAME_STATES:,}. Give a shorter env.time_limit or eval_horizon."
            )
        return ScoredOver(gamma, horizon, episodes=None)

    def _refuse_options_of_episodes(self, options: ScoringOptions) -> None:
        name = self.game.name
        if options.episodes is not None:
            raise InputError(f"episodes is given, but {name} never ends. Give steps, or env.time_limit.")
        for key, value in (("eval_gamma", options.eval_gamma), ("eval_horizon", options.eval_horizon)):
            if value not in (None, 1):
                raise InputError(f"{key} is given, but {name} never ends, and is scored by its reward a step.")

    def _default_horizon(self, gamma: float) -> int:
        game = self.game
        if game.time_limit is not None:
            return game.time_limit
        if gamma < 1:
            return discounted_horizon(gamma, 1)
        return default_game_horizon(game, MOST_SCORED_GAME_STATES // game.states)


@dataclass(frozen=True)
class GameHorizons(Horizons):
    """The lengths of a game's greedy episodes are found exactly, from the Markov chain of its play."""

    game: Game
    may_lengthen = True

    @property
    def has_episodes(self) -> bool:
        return self.game.ends

    def needed_by(self, agents: CutAgents, protocol: Protocol) -> int | None:
        horizon = protocol.eval_horizon
        chain = greedy_chain(self.game, agents.q)
        if agents.share * chain.share_ending_after(horizon) <= NOTABLY_CUT:
            return None
        most = min(int(HORIZON.high), MOST_SCORED_GAME_STATES // self.game.states)
        precise = chain.horizon_to_end(horizon, most, HARDLY_CUT)
        if precise:
            return precise
        return chain.horizon_to_end(horizon, most, NOTABLY_CUT)


@dataclass(frozen=True)
class GameLearning(Learning):
    game: Game

    def check_parameters(self, given: Mapping[str, Any], columns: Columns) -> None:
        refuse_overridden(given, columns, self.game.players)
        if self.game.ends:
            return
        # In the columns, "episode" cannot be told from the default, which a game that never ends ignores.
        for name, values in given.items():
            if name.endswith("schedule_unit") and "episode" in np.ravel(values):
                raise InputError(f"{name} is episode, but this game never ends, so its schedules count steps.")

    def check_can_train_in_python(self) -> None:
        raise InputError(f"env {self.game.name} is a game, but train_in_python takes a table or a simulator.")


@dataclass(frozen=True)
class GameEvaluation(Evaluation):
    """A player's return depends on its rivals, so there is nothing to find without training them all."""

    game: Game

    def evaluate(self, policy: Any, request: PolicyRequest) -> PolicyScore:
        raise InputError(f"env {self.game.name} is a game, in which one policy has no score of its own.")

    def solve(self, eval_gamma: float | None, eval_horizon: int | None) -> Solution:
        raise InputError(no_exact_values(self.game.name, GamePart.noun))


def _vector(game: Game, count: int, device: VectorDevice) -> VectorCopies:
    raise InputError(f"env {game.name} is a game, and a VectorEnv has one player.")
