"""The best of the winner's policies in a simulator, and how it stands to the baselines."""

import math
from collections import Counter, defaultdict
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from analysis.policy import Policy, action_values, column_names, normalised
from analysis.statistics import Estimate
from analysis.wording import number, warning
from gpu_core import InputError, Simulator
from gpu_core.engine import (
    BY_RETURN,
    GreedyPolicy,
    NetworkPolicy,
    Objective,
    measure_tables,
    to_json,
    why_no_raw_policy,
)
from gpu_core.validation import Array
from sweeps.environments.base import Chosen, Comparison, Environment, Warnings
from sweeps.environments.policy_masks import mask_description
from sweeps.environments.representations import Representation, representation_for

Measure = Callable[[Array, Sequence[int]], dict[str, Array]]  # from Q-tables, and a trial for each, to their metrics
Violations = Callable[[Mapping[str, Array]], Array]


class Scorings(NamedTuple):
    """How the best agent is found. Each scoring is one like the sweep's own: `eval_episodes` in a fresh copy."""

    agents: int  # that are scored again
    repeats: int  # the scorings of each in the first round
    rounds: int  # each with the better half of the agents before, and twice the scorings
    measures: int  # those that then measure the best


STEPPED_SCORINGS = Scorings(agents=4, repeats=1, rounds=1, measures=8)
FEWEST_SCORINGS = Scorings(agents=2, repeats=1, rounds=1, measures=4)
MOST_SCORINGS = Scorings(agents=64, repeats=5, rounds=6, measures=32)
MOST_STEPS = 2**24  # of choosing, and again of measuring
CHECKED_STEPS = 2_000  # of the best agent's play, over which its policy must normalise as the wrappers do
MOST_LISTED_COLUMNS = 12


def _layout(layout: Any) -> Any:
    if isinstance(layout, dict):
        return {"keys": [[to_json(key), _layout(part)] for key, part in layout.items()]}
    return None if layout is None else list(map(_layout, layout))


def _action(value: Any) -> Any:
    return {"array": value.tolist(), "dtype": value.dtype.name} if isinstance(value, np.ndarray) else to_json(value)


def as_policy(representation: Representation, q: Array, q_init: float | None = None) -> Policy:
    simulator = representation.simulator
    description: dict[str, Any] = {
        "env": simulator.name,
        "which": "best",
        "actions": list(map(_action, simulator.action_values)),
    }
    description |= representation.for_policy() | {"layout": _layout(simulator.observations.layout)}
    description |= mask_description(simulator)
    for described, dimension in zip(description["dimensions"], simulator.observations.dimensions, strict=True):
        described["is_choice"] = dimension.is_choice
    if representation.has_bins and q_init is not None:
        description["first_value"] = q_init / description["tilings"]
    weights, statistics = representation.split(q)
    if simulator.normalisation:
        description["normalisation"] = simulator.normalisation.described(statistics)
        description["layout"] = None  # a raw observation is one array, whatever the later wrappers put it in
        for described, name in zip(description["dimensions"], simulator.normalisation.raw_names, strict=True):
            described["name"] = name
    return Policy(description, weights)


def within_wrappers(policy: Policy) -> GreedyPolicy:
    """Return a saved policy as it plays in the simulator itself, whose own wrappers normalise what it sees."""
    description = dict(policy.description)
    normalisation = description.pop("normalisation", None)
    statistics = None
    if normalisation:
        count = 1.0  # which frozen statistics never use
        statistics = np.array([*normalisation["mean"], *normalisation["variance"], count])
    return NetworkPolicy(lambda numbers: action_values(description, policy.table, list(numbers)), "first", statistics)


def plan_lines(simulator: Simulator) -> list[str]:
    """Say what the saved policy will take, and what the agents are given that the scores do not show."""
    normalisation = simulator.normalisation
    lines = []
    if normalisation:
        lines.append("each agent normalises observations by its own statistics, which are frozen where it is scored")
    if simulator.normalises_rewards:
        lines.append("agents learn from normalised rewards, and returns are reported in raw units")
    if normalisation and normalisation.problem:
        return lines
    dimensions = simulator.observations.dimensions
    columns = column_names(normalisation.raw_names if normalisation else [dimension.name for dimension in dimensions])
    if simulator.observations.layout is None and len(columns) > MOST_LISTED_COLUMNS:
        columns = [*columns[:2], "...", columns[-1]]  # one array, in its own order
    line = f"the policy's {'raw ' if normalisation else ''}columns, in the order of an array: {', '.join(columns)}"
    return [*lines, f"{line}, and then the mask" if simulator.has_masks else line]


def plan_warnings(simulator: Simulator) -> Warnings:
    if simulator.normalisation and simulator.normalisation.problem:
        yield warning("policy_not_saved", simulator.normalisation.problem)


def _why_unsaved(environment: Environment[Simulator], representation: Representation, q: Array) -> str | None:
    policy = representation.greedy(q, "first", 0)
    _, statistics = representation.split(q)
    try:
        return why_no_raw_policy(
            environment.loaded, policy, statistics, CHECKED_STEPS, environment.protocol.eval_horizon
        )
    except InputError as error:  # as in `choose`
        return f"no policy or model is saved for {environment.name}, since checking it failed: {error}"


def _scorings(environment: Environment[Simulator], step_cost: int) -> Scorings:
    if environment.is_stepped:
        return STEPPED_SCORINGS
    protocol = environment.protocol
    affordable = MOST_STEPS // step_cost // ((protocol.eval_episodes or 1) * protocol.eval_horizon)
    agents = min(max(affordable, FEWEST_SCORINGS.agents), MOST_SCORINGS.agents)
    rounds = min(max(affordable // agents, FEWEST_SCORINGS.rounds), MOST_SCORINGS.rounds)
    repeats = min(max(affordable // agents // rounds, FEWEST_SCORINGS.repeats), MOST_SCORINGS.repeats)
    measures = min(max(affordable, FEWEST_SCORINGS.measures), MOST_SCORINGS.measures)
    return Scorings(agents, repeats, rounds, measures)


def _totals(measure: Measure, q_tables: Array, trials: range) -> dict[str, Array]:
    """Sum each agent's metrics over the same trials. Each call of `measure` has a cost, so it makes the fewest."""
    if len(trials) <= len(q_tables):
        by_trial = [measure(q_tables, [trial] * len(q_tables)) for trial in trials]
        return {name: np.sum([metrics[name] for metrics in by_trial], axis=0) for name in by_trial[0]}
    by_agent = [measure(np.broadcast_to(q, (len(trials), *q.shape)), trials) for q in q_tables]
    return {name: np.array([metrics[name].sum() for metrics in by_agent]) for name in by_agent[0]}


def race(
    measure: Measure,
    q_tables: Array,
    repeats: int,
    rounds: int,
    violations: Violations,
    objective: Objective = BY_RETURN,
) -> tuple[int, int]:
    """Find the best agent by successive halving. Returns its place, and the count of trials that were used.

    One short round would favour a reckless agent whose rare losses did not happen to come.
    """
    racing = np.arange(len(q_tables))
    totals: dict[str, Array] = defaultdict(lambda: np.zeros(len(q_tables)))
    used = 0
    for _ in range(rounds):
        if len(racing) == 1:
            break
        for name, sums in _totals(measure, q_tables[racing], range(used, used + repeats)).items():
            totals[name][racing] += sums
        used += repeats
        repeats *= 2
        means = {name: sums[racing] / used for name, sums in totals.items()}
        order = objective.best_first(means, violations(means))
        racing = racing[order][: math.ceil(len(racing) / 2)]
    return int(racing[0]), used


def _entrants(environment: Environment[Simulator], agents: Mapping[str, Array], count: int) -> Array:
    """Return the seeds of the agents that race. What only training measures cannot be measured again, and is final."""
    scored = {"greedy_return", *(measured.metric.name for measured in environment.loaded.info)}
    returns = agents["greedy_return"]
    of_training = {name: values for name, values in agents.items() if name not in scored}
    settled = environment.violations(of_training) if of_training else np.zeros(len(returns))
    order = environment.objective.best_first(agents, environment.violations(agents))
    return order[settled[order] == settled.min()][:count]


def choose(
    environment: Environment[Simulator], parameters: Mapping[str, Any], q_tables: Array, agents: Mapping[str, Array]
) -> Chosen:
    """Choose the best agent on fresh episodes, and measure it on more: the highest sampled score is partly luck."""
    representation = representation_for(environment.loaded, parameters, environment.network_rule(parameters))
    count, repeats, rounds, measures = _scorings(environment, representation.step_cost)

    def measure(tables: Array, trials: Sequence[int]) -> dict[str, Array]:
        return measure_tables(environment.loaded, environment.protocol, representation.parameters(), tables, trials)[0]

    seeds = _entrants(environment, agents, count)
    seed = int(seeds[0])
    measured = Estimate(np.nan)
    info: dict[str, Estimate] = {}
    warnings = []
    try:
        place, used = race(measure, q_tables[seeds], repeats, rounds, environment.violations, environment.objective)
        seed = int(seeds[place])
        copies = np.broadcast_to(q_tables[seed], (measures, *q_tables.shape[1:]))
        info = {name: Estimate.of(values) for name, values in measure(copies, range(used, used + measures)).items()}
        measured = info.pop("greedy_return")
    except InputError as error:  # these episodes may go where training never did, and the sweep itself is finished
        message = f"the saved policy has no score, and may be unsafe to use, since scoring it failed: {error}"
        warnings.append(warning("policy_unscored", message))
    problem = _why_unsaved(environment, representation, q_tables[seed])
    if problem is None:
        return Chosen(as_policy(representation, q_tables[seed], parameters["q_init"]), seed, measured, warnings, info)
    unsaved = warning("policy_not_saved", problem)
    is_in_plan = unsaved in plan_warnings(environment.loaded)
    return Chosen(None, seed, measured, [] if is_in_plan else [unsaved])


def measure_saved(environment: Environment[Simulator], parameters: Mapping[str, Any], q: Array) -> dict[str, Estimate]:
    """Measure a policy that was chosen elsewhere, on as many scorings as `choose` would."""
    representation = representation_for(environment.loaded, parameters, environment.network_rule(parameters))
    measures = _scorings(environment, representation.step_cost).measures
    metrics, _ = environment.measure({**parameters, "tie_break": "first"}, np.broadcast_to(q, (measures, *q.shape)))
    return {name: Estimate.of(values) for name, values in metrics.items()}


def _written(simulator: Simulator, observation: Sequence[float]) -> str:
    pairs = zip(simulator.observations.dimensions, observation, strict=True)
    return ", ".join(
        dimension.labels[int(value)] if dimension.labels else number(value, 3) for dimension, value in pairs
    )


def _as_seen(simulator: Simulator, statistics: Array, raw: list[float]) -> list[float]:
    """Returns what an agent would see of an observation that a baseline was given."""
    return normalised(raw, simulator.normalisation.described(statistics)) if simulator.normalisation else raw


def compare(environment: Environment[Simulator], parameters: Mapping[str, Any], q: Array) -> Comparison:
    """Set one agent's policy beside each baseline, over the steps that it took, the most frequent differences first."""
    simulator = environment.loaded
    generator = np.random.default_rng(0)
    representation = representation_for(simulator, parameters, environment.network_rule(parameters))
    policy = representation.greedy(q, "first", 0)
    actions = simulator.action_names
    _, statistics = representation.split(q)
    # Baselines are given raw observations, and so can be compared only with a policy that could take those.
    baselines = {} if simulator.normalisation and simulator.normalisation.problem else environment.baselines
    agreement = {}
    rows = []
    for name, baseline in baselines.items():
        steps = [
            (raw, policy(_as_seen(simulator, statistics, raw), mask, generator), theirs)
            for raw, mask, theirs in baseline.behaviour
        ]
        agreement[name] = {"visits": float(np.mean([ours == theirs for _, ours, theirs in steps]))}
        differing = Counter((_written(simulator, seen), ours, theirs) for seen, ours, theirs in steps if ours != theirs)
        rows += [
            (seen, actions[ours], name, actions[theirs], count / len(steps))
            for (seen, ours, theirs), count in differing.items()
        ]
    states = pd.DataFrame(rows, columns=["observation", "action", "baseline", "its action", "share of its steps"])
    return Comparison(
        {"baseline_agreement": agreement}, states.sort_values(states.columns[-1], ascending=False, kind="stable")
    )
