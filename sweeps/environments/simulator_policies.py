"""The best of the winner's policies in a simulator, and how it stands to the baselines."""

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from analysis.policy import Policy
from analysis.statistics import Estimate
from analysis.wording import number
from gpu_core import Simulator
from gpu_core.engine import NUDGE, Encoding, GreedyPolicy, score_tables, to_json
from gpu_core.validation import Array
from sweeps.environments.base import Chosen, Comparison

if TYPE_CHECKING:
    from sweeps.environments.simulators import SimulatorEnvironment

# By kind: the agents that are scored again and their episodes; and the batches of episodes that measure the best.
RESCORED_AGENTS, RESCORED_EPISODES = {"compiled": 64, "python": 4}, {"compiled": 100, "python": 10}
MEASURED_EPISODES = {"compiled": 1024, "python": 32}
MOST_STEPS = {"compiled": 2**23, "python": 2**15}  # for each of the two, if every episode reached the horizon


def _layout(layout: Any) -> Any:
    if isinstance(layout, dict):
        return {"keys": [[to_json(key), _layout(part)] for key, part in layout.items()]}
    return None if layout is None else list(map(_layout, layout))


def _action(value: Any) -> Any:
    return {"array": value.tolist(), "dtype": value.dtype.name} if isinstance(value, np.ndarray) else to_json(value)


def as_policy(simulator: Simulator, encoding: Encoding, q: Array) -> Policy:
    dimensions = [
        {
            **{"name": each.name, "low": each.low, "high": each.high, "labels": list(each.labels)},
            **{"top": scale.top, "tiles": scale.tiles, "steps_per_bin": scale.steps_per_bin},
            "steps_per_unit": 1
            if scale.keeps_values
            else NUDGE * scale.bins * scale.steps_per_bin / (each.high - each.low),
        }
        for each, scale in zip(simulator.observations.dimensions, encoding.scales, strict=True)
    ]
    description: dict[str, Any] = {
        "env": simulator.name,
        "which": "best",
        "actions": list(map(_action, simulator.action_values)),
    }
    description |= {
        "dimensions": dimensions,
        "tilings": encoding.tilings,
        "layout": _layout(simulator.observations.layout),
    }
    description |= {"has_masks": simulator.has_masks, "mask_positions": list(simulator.mask_positions or ())}
    return Policy(description, q)


def choose(
    environment: "SimulatorEnvironment", parameters: Mapping[str, Any], q_tables: Array, scores: Array
) -> Chosen:
    """The highest sampled score is partly luck. So the choice is made on fresh episodes, and measured on more."""
    simulator, protocol, kind = environment.loaded, environment.protocol, environment.loaded.kind
    shape = {name: parameters[name] for name in ("bins", "tilings") if name in parameters}
    seeds = np.argsort(-np.nan_to_num(scores, nan=-np.inf), kind="stable")[: RESCORED_AGENTS[kind]]
    affordable = MOST_STEPS[kind] // protocol.eval_horizon
    episodes = min(RESCORED_EPISODES[kind], max(2, affordable // len(seeds)))
    seed = int(seeds[score_tables(simulator, protocol, shape, q_tables[seeds], episodes, [0] * len(seeds)).argmax()])

    episodes = min(MEASURED_EPISODES[kind], max(8, affordable))
    batches = min(episodes, 32)
    copies = np.broadcast_to(q_tables[seed], (batches, *q_tables.shape[1:]))
    means = score_tables(simulator, protocol, shape, copies, episodes // batches, range(1, 1 + batches))
    return Chosen(as_policy(simulator, environment.encoding(parameters), q_tables[seed]), seed, Estimate.of(means))


def _written(simulator: Simulator, observation: Sequence[float]) -> str:
    pairs = zip(simulator.observations.dimensions, observation, strict=True)
    return ", ".join(each.labels[int(value)] if each.labels else number(value, 3) for each, value in pairs)


def compare(environment: "SimulatorEnvironment", parameters: Mapping[str, Any], q: Array) -> Comparison:
    """Over the steps that each baseline took, the most frequent differences first."""
    simulator, generator = environment.loaded, np.random.default_rng(0)
    policy, actions = GreedyPolicy(environment.encoding(parameters), q, "first", 0), simulator.action_names
    agreement, rows = {}, []
    for name, baseline in environment.baselines.items():
        steps = [(seen, policy(seen, mask, generator), theirs) for seen, mask, theirs in baseline.behaviour]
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
