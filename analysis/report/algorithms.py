"""The report's section that compares algorithms over several environments."""

import pandas as pd

from analysis.errors import ResultsError
from analysis.figures import algorithms as figures
from analysis.figures.panels import COLOURS
from analysis.own_bests import scale_ends, scaled_name
from analysis.report.page import Cells, Section
from analysis.results import Results
from analysis.statistics.aggregates import aggregates_of, improvements_of, profiles_of
from analysis.statistics.suite import Suite, algorithms_of
from analysis.wording import counted, has_no_width, interval, number

TITLE = "Across the environments"
MOST_ALGORITHMS = len(COLOURS)
MOST_SCORES = 150_000  # with more, the bootstrap would hold up the report


def _only_a_note(note: str) -> Section:
    return Section(TITLE, "", tables=[Cells(note, [], [])])


def _table(aggregates: pd.DataFrame, names: list[str]) -> Cells:
    header = ["group"]
    for title in figures.TITLES.values():
        header += [title.lower(), "95% interval"]
    rows = []
    for name in names:
        cells = [name]
        for statistic in figures.TITLES:
            estimate, low, high = aggregates.loc[name].loc[statistic]
            # Seeds that differ may still give one value, as when all score over 1 and leave no gap.
            cells += [number(estimate), "no width" if has_no_width(low, high) else interval(low, high)]
        rows.append(cells)
    return Cells("The median is that of the environments' means.", header, rows)


def _note(results: Results, suite: Suite) -> str:
    sentences = [
        f"The groups' winners, on {counted(suite.seeds, 'seed')} in {counted(len(suite.environments), 'environment')}.",
        f"In each, {scale_ends(results)}.",
        "Bars and bands are 95% bootstrap intervals over the seeds.",
        *suite.caveats,
        *(f"{fault}, and is left out." for fault in suite.faults),
    ]
    return " ".join(sentences)


def _comparison(results: Results) -> Section:
    suite = Suite.of(results)
    if len(suite.algorithms) < 2:
        raise ResultsError(f"{'; '.join(suite.faults)}.")
    score = scaled_name(results)
    colours = figures.colours_of(results, suite)
    aggregates = aggregates_of(suite)
    first = figures.leader(suite)
    chances = improvements_of(suite, first, [name for name in suite.scores if name != first])
    panels = [figures.aggregate_panel(aggregates, statistic, score, colours) for statistic in figures.TITLES]
    panels.append(figures.profile_panel(profiles_of(suite), score, colours))
    panels.append(figures.improvement_panel(chances, first, colours))
    return Section(TITLE, _note(results, suite), panels, 2, tables=[_table(aggregates, list(suite.scores))])


def algorithms_section(results: Results) -> Section:
    """Return the section. It is empty unless there are several environments, and several groups in each."""
    algorithms = algorithms_of(results)
    if len(results.environments) < 2 or len(algorithms) < 2:
        return Section(TITLE, "")
    scores = sum(winner["seeds"] for algorithm in algorithms for winner in algorithm.winners.values() if winner)
    if len(algorithms) > MOST_ALGORITHMS or scores > MOST_SCORES:
        return _only_a_note(
            f"{len(algorithms)} groups with {scores:,} scores are too many to compare here. Use analysis.aggregate, "
            "performance_profile and probability_of_improvement, or their plot_ functions."
        )
    try:
        return _comparison(results)
    except ResultsError as error:
        return _only_a_note(f"The groups cannot be compared: {error}")
