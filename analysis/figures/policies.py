"""The winner's policy, in the figure that its environment declares."""

from collections.abc import Callable
from typing import NamedTuple

from analysis.figures.grids import grid_panels
from analysis.figures.observations import observation_panels
from analysis.figures.panels import Panel
from analysis.format import read_environment, read_header, reading_outputs
from analysis.results import Results
from analysis.reviews import reviewed_own_winner, reviewed_tables
from analysis.stored_policies import environment_file
from analysis.verdict import title_prefix
from analysis.winners import scores_in

MOST_CELLS = 2500


def _over_states(results: Results, index: int, prefix: str, seed: int) -> list[Panel]:
    if results.summary["environments"][index]["states"] > MOST_CELLS:
        return []
    q = reviewed_tables(results, index).q
    stored = read_environment(environment_file(results.folder, results.summary, index))
    return [] if stored.grid is None else grid_panels(prefix, seed, stored, q[seed])


def _over_observations(results: Results, index: int, prefix: str, seed: int) -> list[Panel]:
    picture = reviewed_tables(results, index).picture
    header = read_header(environment_file(results.folder, results.summary, index))
    return observation_panels(prefix, seed, header, picture)


class PolicyFigure(NamedTuple):
    draw: Callable[[Results, int, str, int], list[Panel]]
    note: str  # for the report


FIGURES = {
    "states": PolicyFigure(
        _over_states,
        "S is the start, G the goal, H a hole and # a wall. At ?, all actions tie, and the first is taken.",
    ),
    "observations": PolicyFigure(
        _over_observations,
        "A simulator's map is blank where training changed nothing; or, with masks, where the policy did not go.",
    ),
}


def figure_for(results: Results, env: str) -> PolicyFigure | None:
    declared = results.declared.environments[env].policy_figure
    return None if declared is None else FIGURES.get(declared)


def policy_panels(results: Results, index: int) -> list[Panel]:
    """Draw the winner's policy, and then a grid's optimal one. A table that is no small grid has no figure."""
    env = results.environments[index]
    figure = figure_for(results, env)
    best = reviewed_own_winner(results, index)
    if figure is None or best is None:
        return []
    seed = scores_in(best, env).get("policy", {}).get("seed", 0)
    with reading_outputs():
        return figure.draw(results, index, title_prefix(results, env), seed)
