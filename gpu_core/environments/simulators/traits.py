"""A simulator's answers to the questions in `environments.traits`."""

import math
from contextlib import AbstractContextManager
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from gpu_core.environments.rules import Rule
from gpu_core.environments.simulators.following import fitting_horizon, long_episodes_of, long_episodes_of_agents
from gpu_core.environments.simulators.given_policies import Played, Playing, play_given
from gpu_core.environments.simulators.long_episodes import horizon_for
from gpu_core.environments.simulators.normalising.statistics import split_statistics
from gpu_core.environments.simulators.pairing import SimulatorPairing
from gpu_core.environments.simulators.parts.part import SimulatorPart
from gpu_core.environments.simulators.rules.scoring import RuleRequest, score_rule
from gpu_core.environments.simulators.simulator import Simulator
from gpu_core.environments.simulators.stepping import random_play
from gpu_core.environments.tables.exact.horizon import HORIZON, discounted_horizon
from gpu_core.environments.tables.exact.optimal_horizon import DEFAULT_HORIZON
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
from gpu_core.protocol import DEFAULT_EVAL_EPISODES, MOST_SCORED_STEPS, Protocol
from gpu_core.validation import UNIT, Array

NAME = "the policy"  # in messages


def simulator_traits(simulator: Simulator) -> Traits:
    return Traits(
        part=SimulatorPart,
        scoring=SimulatorScoring(simulator),
        horizons=SimulatorHorizons(),
        learning=SimulatorLearning(simulator),
        evaluation=SimulatorEvaluation(simulator),
        vector=partial(_vector, simulator),
        pairing=SimulatorPairing(simulator),
    )


@dataclass(frozen=True)
class SimulatorScoring(Scoring):
    """A simulator is scored by playing episodes."""

    simulator: Simulator

    def resolve(self, options: ScoringOptions) -> ScoredOver:
        wanted = self.simulator.eval_gamma if options.eval_gamma is None else options.eval_gamma
        gamma = UNIT.check("eval_gamma", wanted)
        episodes = DEFAULT_EVAL_EPISODES if options.eval_episodes is None else options.eval_episodes
        return ScoredOver(gamma, self._horizon(gamma, options.eval_horizon), episodes)

    def _horizon(self, gamma: float, eval_horizon: int | None) -> int:
        """With no time limit and no discount, the default is no shorter than any random episode that ended."""
        if eval_horizon is not None:
            return HORIZON.check("eval_horizon", eval_horizon)
        if self.simulator.time_limit is not None:
            return HORIZON.check("eval_horizon", self.simulator.time_limit)
        if gamma < 1:
            return discounted_horizon(gamma, 1)
        lengths = [len(episode.rewards) for episode in random_play(self.simulator) if episode.has_ended]
        return max([DEFAULT_HORIZON, *lengths])

    def adjust(self, protocol: Protocol, options: ScoringOptions) -> Protocol:
        """Return the protocol with what scoring must know of a curriculum, or of a cycle of recorded episodes."""
        from gpu_core.environments.simulators.lasting.study import study  # which needs the compiler

        cycle, warm_up = study(self.simulator, protocol.unit, protocol.budget, protocol.eval_horizon)
        if warm_up:
            protocol = replace(protocol, warm_up_steps=warm_up.steps, warm_up_episodes=warm_up.episodes)
        if not cycle:
            return protocol
        protocol = replace(protocol, cycle=cycle.episodes, cycle_moves_by=cycle.moves_by)
        if options.eval_episodes is not None:
            return protocol
        # One short cycle would be a smaller sample of its noise than any other simulator gets.
        passes = math.ceil(DEFAULT_EVAL_EPISODES / cycle.episodes) if cycle.is_noisy else 1
        affordable = max(cycle.affordable, DEFAULT_EVAL_EPISODES)
        allowed = MOST_SCORED_STEPS // protocol.eval_horizon
        return replace(protocol, eval_episodes=min(passes * cycle.episodes, affordable, allowed))


class SimulatorHorizons(Horizons):
    """The lengths of a simulator's episodes are found by playing some of them on, past the horizon."""

    may_lengthen = True

    def needed_by(self, agents: CutAgents, protocol: Protocol) -> int | None:
        lengths = long_episodes_of_agents(agents, protocol)
        return fitting_horizon(lengths, protocol) if lengths else None


@dataclass(frozen=True)
class SimulatorLearning(Learning):
    simulator: Simulator

    def check_can_be_saved(self) -> None:
        simulator = self.simulator
        if simulator.is_stepped:
            raise InputError(
                f"env {simulator.name} is stepped in Python, so its agents cannot be stopped and saved. Use train or "
                f"sweeps.run. {simulator.why_stepped}"
            )

    def check_can_train_in_python(self) -> None:
        if self.simulator.has_masks:
            raise InputError(
                f"env {self.simulator.name} is a simulator with action masks, which train_in_python does not take. "
                "Give env.mask: false, or debug the rule on a table with illegal actions."
            )

    def running(self) -> AbstractContextManager[Any]:
        return self.simulator.prototype.running()

    def with_more_room(self, error: InputError) -> Simulator | None:
        from gpu_core.environments.simulators.compiled import with_more_room  # which needs the compiler

        larger = with_more_room(self.simulator, error)
        trained_in = self.simulator.trained_in
        if trained_in is None:
            return larger
        grown = trained_in.with_each(lambda simulator: with_more_room(simulator, error) or simulator)
        if larger is None and grown == trained_in:
            return None
        return replace(larger or self.simulator, trained_in=grown)

    def split_statistics(self, q: Array) -> tuple[Array, Array]:
        return split_statistics(self.simulator.normalisation, q)


@dataclass(frozen=True)
class SimulatorEvaluation(Evaluation):
    """A given policy is scored as a baseline is. On episodes that the user counts, it plays in their own class."""

    simulator: Simulator

    def evaluate(self, policy: Any, request: PolicyRequest) -> PolicyScore:
        """Where episodes are to be played to their end, the horizon grows until it cuts none that would end."""
        playing = Playing.of(request.protocol)
        while True:
            played, lengths = self._play(policy, playing, request)
            score = float(played.returns.mean())
            if not request.plays_to_the_end or played.share_cut == 0:
                return PolicyScore(score)
            if not lengths:
                return PolicyScore(score, cut_at=playing.horizon)
            playing = Playing.of(request.protocol_for(horizon_for(lengths)))

    def _play(self, policy: Any, playing: Playing, request: PolicyRequest) -> tuple[Played, list[int]]:
        """Return the policy's episodes, and the lengths of some that were cut and are wanted whole."""
        simulator = self.simulator
        followed_above = 0 if request.plays_to_the_end else math.inf
        if not request.eval_episodes:
            scored = score_rule(simulator, RuleRequest(Rule(policy), NAME, playing, followed_above=followed_above))
            return scored.played, scored.long_lengths
        played = play_given(simulator, policy, NAME, playing, 1)
        if played.share_cut > followed_above:
            return played, long_episodes_of(simulator, policy, NAME, playing, 1)
        return played, []

    def solve(self, eval_gamma: float | None, eval_horizon: int | None) -> Solution:
        raise InputError(no_exact_values(self.simulator.name, SimulatorPart.noun))


def _vector(simulator: Simulator, count: int, device: VectorDevice) -> VectorCopies:
    from gpu_core.environments.simulators.vector import VectorSimulators  # which needs Gymnasium, as training does not

    return VectorSimulators(simulator, count, device)
