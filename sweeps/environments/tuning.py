"""What a sweep says of a baseline's tuning."""

import numpy as np

from analysis.wording import warning
from gpu_core.engine import Rule
from gpu_core.validation import Array

FEWEST_FOR_AN_EDGE = 3  # values. Either of two is at an edge
EXACT_TIE = 1e-10  # of the largest score. Sums that are taken in another order differ by less


def first_best(scores: Array) -> int:
    """Return the first candidate whose exact score is the highest, but for rounding."""
    return int((scores >= scores.max() - EXACT_TIE * abs(scores.max())).argmax())


def edge_warnings(rule: Rule, best: int, scores: Array, name: str, title: str) -> list[dict[str, str]]:
    """Warn of each parameter whose best value is its least or its greatest, unless the next scores the same."""
    warnings = []
    grid = scores.reshape(rule.shape)
    positions = rule.positions(best)
    for axis, (parameter, values) in enumerate(rule.values.items()):
        if len(values) < FEWEST_FOR_AN_EDGE or not all(type(value) in (int, float) for value in values):
            continue
        order = np.argsort(values, kind="stable").tolist()
        for edge, inner, word in ((order[0], order[1], "least"), (order[-1], order[-2], "greatest")):
            neighbour = (*positions[:axis], inner, *positions[axis + 1 :])
            if positions[axis] == edge and not np.isclose(grid[neighbour], grid[positions], EXACT_TIE, 0):
                message = (
                    f"{name} is best on {title} with {parameter} {values[edge]}, the {word} that was tried. "
                    "If a value beyond that is possible, add it: the gain over this baseline may be overstated."
                )
                warnings.append(warning("baseline_at_edge", message))
    return warnings
