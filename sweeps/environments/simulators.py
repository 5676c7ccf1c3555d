"""A simulator in a sweep. What is known of it comes from playing it: at random, and then by the winner's policy."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict, dataclass
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import numpy as np

from analysis.format import Folder
from analysis.statistics import Estimate
from analysis.wording import counted, number
from gpu_core import Simulator
from gpu_core.engine import (
    Episode,
    Playing,
    ScoredState,
    audit_simulator,
    default_scorings,
    own_copy_scores,
    play,
    play_at_random,
    play_given,
    random_play,
    scored_simulator,
)
from gpu_core.parameters import Columns, select
from gpu_core.validation import Array
from sweeps.environments import lasting_state, simulator_policies, simulator_warnings
from sweeps.environments.against_random import random_warnings
from sweeps.environments.base import Agent, Baseline, Chosen, Comparison, Environment, Review, Warnings
from sweeps.environments.input_scales import observation_warnings
from sweeps.environments.representations import Representation, representation_for
from sweeps.environments.simulator_pictures import picture_of

REVIEWED_AGENTS, REVIEWED_STEPS = 4, 1_000  # of the winner's, and for each
LONGEST_REVIEWED_EPISODE = 20_000
ENOUGH_SCORINGS = 10
MOST_RANDOM_SCORINGS = 50  # each makes a copy, which may be slow where it is a used one
SHAPES = ("hidden", "bins", "tilings")
SECONDS_TO_START = 0.01  # for each stepped agent


def _estimate_of(returns: Array, is_cycle: bool) -> Estimate:
    """Return a policy's score from its episodes' returns, which are shaped [scoring, episode]."""
    # Only whole scorings are sure to be independent, but a few would give a needlessly wide interval.
    if len(returns) >= ENOUGH_SCORINGS or is_cycle:
        return Estimate.of(returns.mean(axis=1))
    return Estimate.of(returns.ravel())


@dataclass(frozen=True)
class SimulatorEnvironment(Environment):
    loaded: Simulator

    @cached_property
    def random_episodes(self) -> list[Episode]:
        return random_play(self.loaded, self.protocol.eval_horizon)

    @cached_property
    def random_score(self) -> Estimate:
        if self.protocol.warm_up_steps or self.protocol.cycle:
            playing = Playing.of(self.protocol)
            scorings = min(-(-len(self.random_episodes) // playing.episodes), MOST_RANDOM_SCORINGS)
            return _estimate_of(play_at_random(self.loaded, playing, scorings).returns, playing.is_cycle)
        scoring = self.protocol.eval_gamma, self.protocol.eval_horizon
        return Estimate.of(np.array([episode.score(*scoring) for episode in self.random_episodes]))

    @property
    def random_return(self) -> float:
        return self.random_score.mean

    @cached_property
    def random_length(self) -> float:
        return float(
            np.mean([min(len(each.rewards), self.loaded.time_limit or np.inf) for each in self.random_episodes])
        )

    @property
    def agent_seconds(self) -> tuple[float, float]:
        """Scoring takes least if episodes stay as short as random ones, and most if they grow to the horizon."""
        if self.loaded.kind == "compiled":
            return 0, 0
        protocol, episodes = self.protocol, self.random_episodes
        seconds = sum(each.seconds for each in episodes) / sum(len(each.rewards) for each in episodes)
        longest = (
            max(self.random_length, protocol.eval_horizon)
            if len({len(each.rewards) for each in episodes}) > 1
            else self.random_length
        )

        def with_episodes_of(length: float) -> float:
            scored = protocol.eval_points * (protocol.eval_episodes or 0) * min(length, protocol.eval_horizon)
            return SECONDS_TO_START + seconds * (
                protocol.budget * (length if protocol.unit == "episodes" else 1) + scored
            )

        return with_episodes_of(self.random_length), with_episodes_of(longest)

    def _representations(self, columns: Columns) -> list[Representation]:
        """Each that the settings have, in order."""
        shapes = zip(*(each.tolist() for each in (columns.is_network, *map(columns.__getitem__, SHAPES))), strict=True)
        return [
            representation_for(self.loaded, {"hidden": hidden} if is_network else {"bins": bins, "tilings": tilings})
            for is_network, hidden, bins, tilings in dict.fromkeys(shapes)
        ]

    def described(self) -> dict[str, Any]:
        simulator = self.loaded
        return super().described() | {
            "states": None,
            "optimal_return": None,
            "random_return": self.random_return,
            "bounds": [[each.low, each.high] for each in simulator.observations.dimensions],
            **{name: getattr(simulator, name) for name in ("precision", "has_masks", "why_stepped")},
            **({"scored_on": words} if (words := lasting_state.scored_on(self.protocol)) else {}),
        }

    def lines(self, columns: Columns) -> list[str]:
        simulator, shapes = self.loaded, self._representations(columns)
        size = f"{counted(len(simulator.observations.dimensions), 'dimension')}, {counted(simulator.actions, 'action')}"
        size += " with masks" * simulator.has_masks
        way = (
            f"stepped in Python, and not compiled: {simulator.why_stepped}"
            if simulator.why_stepped
            else f"compiled, in float{simulator.precision}"
        )
        return [
            f"{self.name}: {size}, {self.scoring_words()}; random policy about {number(self.random_return, 3)}",
            way,
            *lasting_state.plan_lines(simulator, self.protocol),
            ", ".join(map(str, shapes[:4])) + ", and more" * (len(shapes) > 4),
            *simulator_policies.plan_lines(simulator),
        ]

    def plan_warnings(self, columns: Columns, agents: int, has_own_horizon: bool) -> Warnings:
        has_bins = not columns.is_network.all()
        yield from simulator_warnings.of_play(self, [self.random_episodes], "random play", has_own_horizon, has_bins)
        yield from simulator_policies.plan_warnings(self.loaded)
        yield from self.sampling_cost(agents, simulator_warnings.likely_length(self, self.random_episodes))
        yield from observation_warnings(self.loaded, self.random_episodes, columns)

    def review(
        self, parameters: Mapping[str, Any], agents: Callable[[str], Array], q_tables: Array, has_own_horizon: bool
    ) -> Review:
        representation = representation_for(self.loaded, parameters)
        horizon, starts = min(self.protocol.eval_horizon, LONGEST_REVIEWED_EPISODE), parameters["q_init"]
        policies = [representation.greedy(q, parameters["tie_break"], starts) for q in q_tables[:REVIEWED_AGENTS]]
        scored = scored_simulator(self.loaded, ScoredState.of(self.protocol)._replace(spread=None))
        played = [play(scored, policy, horizon, REVIEWED_STEPS, seed) for seed, policy in enumerate(policies)]
        of_play = partial(
            simulator_warnings.of_play, self, has_own_horizon=has_own_horizon, has_bins=representation.has_bins
        )
        said = {each["code"] for each in of_play([self.random_episodes], "")}
        warnings = of_play(played, f"the greedy play of {len(played)} of the winner's agents")
        return Review(
            [
                *(each for each in warnings if each["code"] not in said),
                *simulator_warnings.of_learning(self, policies, played, agents("reward_per_step")),
                *random_warnings(self.title, agents("greedy_return")[0], self.random_score),
            ],
            picture_of(representation, policies[0], played[0]),
        )

    def table_size(self, columns: Columns) -> int:
        return self._representations(select(columns, slice(1)))[0].size

    def save(self, folder: Folder, index: int) -> None:
        folder.write_environment(index, self.loaded.save)

    def save_policy(self, place: Path, q: Array, parameters: Mapping[str, Any]) -> None:
        representation_for(self.loaded, parameters).save(place, q, parameters["tie_break"])

    def score_baseline(self, policy: Any, name: str) -> Baseline:
        playing = Playing.of(self.protocol)
        played = play_given(self.loaded, policy, name, playing, default_scorings(self.loaded, playing))
        return Baseline(_estimate_of(played.returns, playing.is_cycle), played.steps, played.share_cut)

    def choose_policy(self, parameters: Mapping[str, Any], q_tables: Array, scores: Array) -> Chosen:
        return simulator_policies.choose(self, parameters, q_tables, scores)

    def compare(self, parameters: Mapping[str, Any], q: Array) -> Comparison:
        return simulator_policies.compare(self, parameters, q)

    def in_own_copy(self, parameters: Mapping[str, Any], columns: Columns, phase: str, seed: int) -> dict[str, Any]:
        shape = representation_for(self.loaded, parameters).parameters()
        return lasting_state.own_copy_facts(own_copy_scores(self.loaded, self.protocol, columns, shape, phase, seed))

    @property
    def has_class_to_compare(self) -> bool:
        return self.loaded.check is not None

    def audit(self, agents: Sequence[Agent], steps: int, seconds: float) -> dict[str, Any] | None:
        # A saved policy takes the first of any actions that tie.
        policies = [representation_for(self.loaded, agent.parameters).greedy(agent.q, "first", 0) for agent in agents]
        audit = audit_simulator(self.loaded, policies, steps, self.longest_episode, seconds)
        return asdict(audit) if audit else None
