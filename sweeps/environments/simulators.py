"""A simulator in a sweep. What is known of it comes from playing it: at random, and then by the winner's policy."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict, dataclass
from functools import cached_property, partial
from pathlib import Path
from typing import Any, ClassVar

import numpy as np

from analysis.format import DeclaredEnvironment, Folder
from analysis.policy import Policy
from analysis.statistics import Estimate
from analysis.wording import counted, number, warning
from gpu_core import Simulator
from gpu_core.engine import (
    NOTABLY_CUT,
    Episode,
    Moments,
    Playing,
    Rule,
    RuleRequest,
    ScoredState,
    audit_simulator,
    count_cores,
    fitting_horizon,
    measure_tables,
    own_copy_scores,
    play,
    play_at_random,
    promises_pictures,
    random_play,
    score_rule,
    scored_simulator,
    simulator_moments,
)
from gpu_core.parameters import Columns, select, variant_groups
from gpu_core.validation import Array
from sweeps.environments import lasting_state, simulator_policies, simulator_warnings
from sweeps.environments.against_random import random_warnings
from sweeps.environments.base import Agent, Baseline, Chosen, Comparison, Environment, Review, Warnings
from sweeps.environments.input_scales import observation_warnings
from sweeps.environments.representations import Representation, representation_for
from sweeps.environments.simulator_pictures import picture_of
from sweeps.environments.tuning import edge_warnings

REVIEWED_AGENTS, REVIEWED_STEPS = 4, 1_000  # of the winner's, and for each
LONGEST_REVIEWED_EPISODE = 20_000
ENOUGH_SCORINGS = 10
MOST_RANDOM_SCORINGS = 50  # each makes a copy, which may be slow where it is a used one
MOST_LISTED_SHAPES = 4
SECONDS_TO_START = 0.01  # for each stepped agent


def _estimate_of(returns: Array, is_cycle: bool) -> Estimate:
    """Return a policy's score from its episodes' returns, which are shaped [scoring, episode]."""
    # Only whole scorings are sure to be independent, but a few would give a needlessly wide interval.
    if len(returns) >= ENOUGH_SCORINGS or is_cycle:
        return Estimate.of(returns.mean(axis=1))
    return Estimate.of(returns.ravel())


@dataclass(frozen=True)
class SimulatorEnvironment(Environment[Simulator]):
    digest_covers_kwargs: ClassVar[bool] = True

    @property
    def declared(self) -> DeclaredEnvironment:
        return DeclaredEnvironment(
            noun="simulator",
            trained_on="Python class" if self.is_stepped else "compiled code",
            score="sampled",
            references=("random",),
            policy="values",
            policy_figure="observations",
        )

    @property
    def is_stepped(self) -> bool:
        return self.loaded.kind == "python"

    @property
    def dimensions(self) -> int:
        return len(self.loaded.observations.dimensions)

    def shares_states_with(self, policy: Policy) -> bool:
        return len(policy.description.get("dimensions", ())) == self.dimensions

    @cached_property
    def random_episodes(self) -> list[Episode]:
        return random_play(self.loaded, self.protocol.eval_horizon)

    @cached_property
    def random_score(self) -> Estimate:
        if self.protocol.warm_up_steps or self.protocol.cycle:
            playing = Playing.of(self.protocol)
            scorings = min(math.ceil(len(self.random_episodes) / playing.episodes), MOST_RANDOM_SCORINGS)
            return _estimate_of(play_at_random(self.loaded, playing, scorings).returns, playing.is_cycle)
        scoring = self.protocol.eval_gamma, self.protocol.eval_horizon
        return Estimate.of(np.array([episode.score(*scoring) for episode in self.random_episodes]))

    @property
    def random_return(self) -> float:
        return self.random_score.mean

    @cached_property
    def random_length(self) -> float:
        limit = self.loaded.time_limit or np.inf
        return float(np.mean([min(len(episode.rewards), limit) for episode in self.random_episodes]))

    @property
    def agent_seconds(self) -> tuple[float, float]:
        """An agent takes least if episodes stay as short as random ones, and most if they grow to the horizon."""
        if not self.is_stepped:
            return 0, 0
        protocol = self.protocol
        lengths = [len(episode.rewards) for episode in self.random_episodes]
        seconds_a_step = sum(episode.seconds for episode in self.random_episodes) / sum(lengths)
        can_grow = min(lengths) < max(lengths)
        longest = max(self.random_length, protocol.eval_horizon) if can_grow else self.random_length

        def with_episodes_of(length: float) -> float:
            trained = protocol.budget * length if protocol.unit == "episodes" else protocol.budget
            scored = protocol.eval_points * (protocol.eval_episodes or 0) * min(length, protocol.eval_horizon)
            return SECONDS_TO_START + seconds_a_step * (trained + scored)

        return with_episodes_of(self.random_length), with_episodes_of(longest)

    def _representations(self, columns: Columns) -> list[Representation]:
        """Return the representation of each variant that the settings have, in order."""
        found = []
        for rows in sorted(variant_groups(columns), key=lambda rows: rows[0]):
            found.append(self.representation({name: column[rows[0]].item() for name, column in columns.items()}))
        return found

    def representation(self, parameters: Mapping[str, Any]) -> Representation:
        return representation_for(self.loaded, parameters, self.network_rule(parameters))

    def described(self) -> dict[str, Any]:
        simulator = self.loaded
        described = super().described() | {
            "states": None,
            "optimal_return": None,
            "random_return": self.random_return,
            "bounds": [[dimension.low, dimension.high] for dimension in simulator.observations.dimensions],
            "precision": simulator.precision,
            "has_masks": simulator.has_masks,
            "why_stepped": simulator.why_stepped,
        }
        if words := lasting_state.scored_on(self.protocol):
            described["scored_on"] = words
        return described

    def lines(self, columns: Columns) -> list[str]:
        simulator = self.loaded
        size = f"{counted(self.dimensions, 'dimension')}, {counted(simulator.actions, 'action')}"
        if simulator.has_masks:
            size += " with masks"
        representations = list(dict.fromkeys(map(str, self._representations(columns))))
        shapes = ", ".join(representations[:MOST_LISTED_SHAPES])
        if len(representations) > MOST_LISTED_SHAPES:
            shapes += ", and more"
        way = (
            f"stepped in Python, and not compiled: {simulator.why_stepped}"
            if simulator.why_stepped
            else f"compiled, in float{simulator.precision}"
        )
        return [
            f"{self.name}: {size}, {self.scoring_words()}; random policy about {number(self.random_return, 3)}",
            *way.splitlines(),
            *lasting_state.plan_lines(simulator, self.protocol),
            shapes,
            *simulator_policies.plan_lines(simulator),
        ]

    def plan_warnings(self, columns: Columns, agents: int, has_own_horizon: bool) -> Warnings:
        has_bins = not columns.is_network.all()
        yield from simulator_warnings.of_play(self, [self.random_episodes], "random play", has_own_horizon, has_bins)
        yield from simulator_policies.plan_warnings(self.loaded)
        yield from self.sampling_cost(agents, simulator_warnings.likely_length(self, self.random_episodes))
        yield from observation_warnings(self.loaded, self.random_episodes, columns)
        yield from self.baseline_warnings()

    def review(
        self, parameters: Mapping[str, Any], agents: Callable[[str], Array], q_tables: Array, has_own_horizon: bool
    ) -> Review:
        representation = self.representation(parameters)
        horizon = min(self.protocol.eval_horizon, LONGEST_REVIEWED_EPISODE)
        policies = [
            representation.greedy(q, parameters["tie_break"], parameters["q_init"]) for q in q_tables[:REVIEWED_AGENTS]
        ]
        scored = scored_simulator(self.loaded, ScoredState.of(self.protocol)._replace(spread=None))
        played = [play(scored, policy, horizon, REVIEWED_STEPS, seed) for seed, policy in enumerate(policies)]
        of_play = partial(
            simulator_warnings.of_play, self, has_own_horizon=has_own_horizon, has_bins=representation.has_bins
        )
        said = {caveat["code"] for caveat in of_play([self.random_episodes], "")}
        warnings = list(of_play(played, f"the greedy play of {len(played)} of the winner's agents"))
        if not any(caveat["code"] == "out_of_bounds" for caveat in warnings):
            warnings += simulator_warnings.of_best_play(self, played[0], representation.has_bins)
        return Review(
            [
                *(caveat for caveat in warnings if caveat["code"] not in said),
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
        self.representation(parameters).save(place, q, parameters["tie_break"])

    @property
    def is_drawn_unasked(self) -> bool:
        prototype = self.loaded.prototype
        with prototype.running():
            return promises_pictures(prototype.fresh(0))

    def moments(self, policy: Policy) -> Moments:
        return simulator_moments(self.loaded, simulator_policies.within_wrappers(policy), self.protocol.eval_horizon)

    def score_baseline(self, policy: Any, name: str) -> Baseline:
        rule = policy if isinstance(policy, Rule) else Rule(policy)
        playing = Playing.of(self.protocol)
        followed_above = NOTABLY_CUT if self.may_lengthen else math.inf
        request = RuleRequest(rule, name, playing, self.compared_seeds, followed_above, count_cores(), self.violations)
        request = request._replace(objective=self.objective)
        tuning, played, long_lengths, why_in_python = score_rule(self.loaded, request)
        warnings = edge_warnings(rule, tuning, name, self.title)
        if why_in_python and rule.count > 1 and not self.is_stepped:
            message = f"{name} is tuned and measured on fewer episodes, since it is not compiled: {why_in_python}"
            warnings.append(warning("baseline_in_python", message))
        metrics = played.metrics(self.loaded)
        estimates = {metric: _estimate_of(values, playing.is_cycle) for metric, values in metrics.items()}
        return Baseline(
            score=estimates.pop("greedy_return"),
            info=estimates,
            behaviour=played.steps,
            parameters=rule.parameters(tuning.best),
            warnings=warnings,
            needed_horizon=fitting_horizon(long_lengths, self.protocol) if long_lengths else None,
            compiled_episodes=None if why_in_python else played.returns.size,
        )

    def choose_policy(self, parameters: Mapping[str, Any], q_tables: Array, agents: Mapping[str, Array]) -> Chosen:
        return simulator_policies.choose(self, parameters, q_tables, agents)

    def measure(self, parameters: Mapping[str, Any], q_tables: Array) -> tuple[dict[str, Array], Array]:
        shape = self.representation(parameters).parameters() | {"tie_break": parameters["tie_break"]}
        return measure_tables(self.loaded, self.protocol, shape, q_tables, range(len(q_tables)))

    def measure_policy(self, parameters: Mapping[str, Any], q: Array) -> dict[str, Estimate]:
        return simulator_policies.measure_saved(self, parameters, q)

    def compare(self, parameters: Mapping[str, Any], q: Array) -> Comparison:
        return simulator_policies.compare(self, parameters, q)

    def in_own_copy(self, parameters: Mapping[str, Any], columns: Columns, phase: str, seed: int) -> dict[str, Any]:
        if self.loaded.trained_in:  # its own copy is of another problem
            return {}
        shape = self.representation(parameters).parameters()
        return lasting_state.own_copy_facts(own_copy_scores(self.loaded, self.protocol, columns, shape, phase, seed))

    @property
    def has_class_to_compare(self) -> bool:
        return self.loaded.check is not None

    def audit(self, agents: Sequence[Agent], steps: int, seconds: float) -> dict[str, Any] | None:
        # A saved policy takes the first of any actions that tie.
        policies = [self.representation(agent.parameters).greedy(agent.q, "first", 0) for agent in agents]
        audit = audit_simulator(self.loaded, policies, steps, self.longest_episode, seconds)
        return asdict(audit) if audit else None
