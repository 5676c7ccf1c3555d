"""What a sweep says of a baseline's tuning."""

import numpy as np

from analysis.wording import warning
from gpu_core.engine import Rule, Tuning
from gpu_core.validation import Array

FEWEST_FOR_AN_EDGE = 3  # values. Either of two is at an edge
EXACT_TIE = 1e-10  # of the largest score. Sums that are taken in another order differ by less


def first_best(scores: Array) -> int:
    """Return the first candidate whose exact score is the highest, but for rounding."""
    return int((scores >= scores.max() - EXACT_TIE * abs(scores.max())).argmax())


def _may_gain_beyond(tuning: Tuning, neighbour: int) -> bool:
    """Say whether to look past the best: not if its neighbour ties, or lost only by breaking a constraint."""
    best, scores, violations = tuning
    if violations[best] == 0 and violations[neighbour] > 0 and scores[neighbour] > scores[best]:
        return False
    return not np.isclose(scores[neighbour], scores[best], EXACT_TIE, 0)


def edge_warnings(rule: Rule, tuning: Tuning, name: str, title: str) -> list[dict[str, str]]:
    """Warn of each parameter whose best value is its least or its greatest, where one beyond may be better."""
    warnings = []
    candidates = np.arange(rule.count).reshape(rule.shape)
    positions = rule.positions(tuning.best)
    for axis, (parameter, values) in enumerate(rule.values.items()):
        if len(values) < FEWEST_FOR_AN_EDGE or not all(type(value) in (int, float) for value in values):
            continue
        order = np.argsort(values, kind="stable").tolist()
        for edge, inner, word in ((order[0], order[1], "least"), (order[-1], order[-2], "greatest")):
            neighbour = (*positions[:axis], inner, *positions[axis + 1 :])
            if positions[axis] == edge and _may_gain_beyond(tuning, candidates[neighbour]):
                message = (
                    f"{name} is best on {title} with {parameter} {values[edge]}, the {word} that was tried. "
                    "If a value beyond that is possible, add it: the gain over this baseline may be overstated."
                )
                warnings.append(warning("baseline_at_edge", message))
    return warnings
