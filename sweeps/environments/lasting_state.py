"""What a sweep says of a simulator whose state outlives `reset`."""

from typing import Any

import numpy as np

from analysis.wording import counted
from gpu_core import Simulator
from gpu_core.engine import Protocol
from gpu_core.validation import Array

SMALLEST_GAP = 0.01  # between two scores, relatively, that is worth a sentence
STANDARD_ERRORS = 4


def _cycle_words(cycle: int, episodes: int) -> str:
    whole = f"its cycle of {counted(cycle, 'recorded episode')}"
    if episodes == cycle:
        return f"on the whole of {whole}"
    if episodes % cycle == 0:
        return f"on {episodes // cycle:,} passes through {whole}"
    return f"on {counted(episodes, 'episode')} spread evenly over {whole}"


def _warm_up_words(protocol: Protocol, steps: int, episodes: int) -> str:
    played = steps if protocol.unit == "steps" else episodes
    extent = "the whole budget" if played >= protocol.budget else "as much of the budget as is affordable"
    return (
        f"from one common state: a copy that random play has taken through {counted(steps, 'step')} in "
        f"{counted(episodes, 'episode')}, which is {extent}"
    )


def scored_on(protocol: Protocol) -> str:
    """Returns the words that follow "scored", or none where nothing outlives `reset`."""
    parts = []
    if protocol.cycle:
        parts.append(_cycle_words(protocol.cycle, protocol.eval_episodes or 1))
    if protocol.warm_up_steps:
        parts.append(_warm_up_words(protocol, protocol.warm_up_steps, protocol.warm_up_episodes or 1))
    return ", ".join(parts)


def plan_lines(simulator: Simulator, protocol: Protocol) -> list[str]:
    lines = []
    if words := scored_on(protocol):
        lines.append(f"its state outlives reset, so every agent and baseline is scored {words}")
    if simulator.seeds_once:
        lines.append("a seed restarts more than its generators, so only each copy's first reset is given one")
    return lines


def own_copy_facts(scores: tuple[Array, Array] | None) -> dict[str, Any]:
    """Return both of an agent's scores for the summary, if they differ by more than luck.

    `scores` are on the same seeds: in the common state, and in the copy that it was trained in.
    """
    if scores is None:
        return {}
    common, own = (float(np.mean(side)) for side in scores)
    gaps = scores[1] - scores[0]
    luck = STANDARD_ERRORS * float(np.std(gaps, ddof=1)) / np.sqrt(len(gaps))
    if not abs(own - common) > max(luck, SMALLEST_GAP * max(abs(own), abs(common))):
        return {}
    return {"own_copy": {"common": common, "own": own}}
