"""A simulator in a sweep. What is known of it comes from playing it: at random, and then by the winner's policy."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from analysis.format import Folder, write_encoding, write_policy
from analysis.statistics import Estimate
from analysis.wording import counted, number
from gpu_core import Simulator
from gpu_core.engine import (
    Encoding,
    Episode,
    GreedyPolicy,
    default_scorings,
    encoding_for,
    greedy_policy,
    play,
    play_given,
    random_play,
)
from gpu_core.parameters import BINS, Columns
from gpu_core.validation import Array
from sweeps.environments import simulator_policies, simulator_warnings
from sweeps.environments.base import Baseline, Chosen, Comparison, Environment, Review, Warnings
from sweeps.environments.simulator_pictures import picture_of

REVIEWED_AGENTS, REVIEWED_STEPS = 4, 1_000  # of the winner's, and for each
LONGEST_REVIEWED_EPISODE = 20_000
ENOUGH_SCORINGS = 10
SECONDS_TO_START = 0.01  # for each stepped agent


@dataclass(frozen=True)
class SimulatorEnvironment(Environment):
    loaded: Simulator

    @cached_property
    def random_episodes(self) -> list[Episode]:
        return random_play(self.loaded, self.protocol.eval_horizon)

    @cached_property
    def random_return(self) -> float:
        return float(
            np.mean([each.score(self.protocol.eval_gamma, self.protocol.eval_horizon) for each in self.random_episodes])
        )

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

    def encoding(self, parameters: Mapping[str, Any]) -> Encoding:
        bins, tilings = BINS.counts(str(parameters.get("bins", "auto"))), int(parameters.get("tilings", 1))
        return encoding_for(self.loaded.observations.dimensions, self.loaded.actions, bins, tilings)

    def described(self) -> dict[str, Any]:
        simulator = self.loaded
        return super().described() | {
            "states": None,
            "optimal_return": None,
            "random_return": self.random_return,
            "bounds": [[each.low, each.high] for each in simulator.observations.dimensions],
            **{name: getattr(simulator, name) for name in ("precision", "has_masks", "why_stepped")},
        }

    def lines(self, columns: Columns) -> list[str]:
        simulator, shapes = (
            self.loaded,
            dict.fromkeys(zip(columns["bins"].tolist(), columns["tilings"].tolist(), strict=True)),
        )
        size = f"{counted(len(simulator.observations.dimensions), 'dimension')}, {counted(simulator.actions, 'action')}"
        size += " with masks" * simulator.has_masks
        way = (
            f"stepped in Python, and not compiled: {simulator.why_stepped}"
            if simulator.why_stepped
            else f"compiled, in float{simulator.precision}"
        )
        encodings = [str(self.encoding({"bins": bins, "tilings": tilings})) for bins, tilings in list(shapes)[:4]]
        return [
            f"{self.name}: {size}, {self.scoring_words()}; random policy about {number(self.random_return, 3)}",
            way,
            ", ".join(encodings) + ", and more" * (len(shapes) > 4),
        ]

    def plan_warnings(self, columns: Columns, agents: int, has_own_horizon: bool) -> Warnings:
        yield from simulator_warnings.of_play(self, self.random_episodes, "random play", has_own_horizon)
        yield from self.sampling_cost(agents)

    def review(
        self, parameters: Mapping[str, Any], reward_per_step: Array, q_tables: Array, has_own_horizon: bool
    ) -> Review:
        encoding, horizon = self.encoding(parameters), min(self.protocol.eval_horizon, LONGEST_REVIEWED_EPISODE)
        policies = [
            GreedyPolicy(encoding, q, parameters["tie_break"], parameters["q_init"]) for q in q_tables[:REVIEWED_AGENTS]
        ]
        played = [play(self.loaded, policy, horizon, REVIEWED_STEPS, seed) for seed, policy in enumerate(policies)]
        episodes = [episode for each in played for episode in each]
        said = {each["code"] for each in simulator_warnings.of_play(self, self.random_episodes, "", has_own_horizon)}
        warnings = simulator_warnings.of_play(self, episodes, "the winner's greedy play", has_own_horizon)
        return Review(
            [
                *(each for each in warnings if each["code"] not in said),
                *simulator_warnings.of_learning(self, policies, played, reward_per_step),
            ],
            picture_of(self.loaded, policies[0], played[0]),
        )

    def table_size(self, columns: Columns) -> int:
        return self.encoding({name: columns[name][0] for name in ("bins", "tilings")}).rows * self.loaded.actions

    def save(self, folder: Folder, index: int) -> None:
        folder.write_environment(index, self.loaded.save)

    def save_policy(self, place: Path, q: Array, parameters: Mapping[str, Any]) -> None:
        """A row has an action of its own only with one tiling, and no mask to rule it out."""
        simulator, encoding = self.loaded, self.encoding(parameters)
        tiles = [each.tiles for each in encoding.scales]
        rows = (" ".join(map(str, each)) for each in np.ndindex(*[encoding.tilings] * (encoding.tilings > 1), *tiles))
        policy = (
            greedy_policy(q, parameters["tie_break"]) if encoding.tilings == 1 and not simulator.has_masks else None
        )
        write_policy(place, q, policy, rows, simulator.action_names)
        dimensions = [
            {
                "name": each.name,
                "low": each.low,
                "high": each.high,
                "bins": scale.bins,
                "keeps_values": scale.keeps_values,
            }
            | ({"labels": each.labels} if each.labels else {})
            for each, scale in zip(simulator.observations.dimensions, encoding.scales, strict=True)
        ]
        write_encoding(
            place, {"dimensions": dimensions, "tilings": encoding.tilings, "actions": simulator.action_names}
        )

    def score_baseline(self, policy: Any, name: str) -> Baseline:
        playing = self.protocol.playing()
        played = play_given(self.loaded, policy, name, playing, default_scorings(self.loaded, playing))
        # Only whole scorings are sure to be independent, but a few would give a needlessly wide interval.
        samples = played.returns.mean(axis=1) if len(played.returns) >= ENOUGH_SCORINGS else played.returns.ravel()
        return Baseline(Estimate.of(samples), played.steps)

    def choose_policy(self, parameters: Mapping[str, Any], q_tables: Array, scores: Array) -> Chosen:
        return simulator_policies.choose(self, parameters, q_tables, scores)

    def compare(self, parameters: Mapping[str, Any], q: Array) -> Comparison:
        return simulator_policies.compare(self, parameters, q)
