"""The report of one sweep."""

from itertools import combinations

from analysis.figures import curves, parameters, policies
from analysis.figures.panels import Panel
from analysis.format import PICTURES, Folder
from analysis.own_bests import environment_cells
from analysis.report.algorithms import algorithms_section
from analysis.report.boards import showings
from analysis.report.page import Cells, Section, render
from analysis.report.play import Focus, play_section
from analysis.report.policy_tables import policy_table
from analysis.report.solutions import solution_section
from analysis.results import Results
from analysis.statistics.effects import importance
from analysis.verdict import group_cells, leaderboard_cells, verdict
from analysis.winners import has_own_winners
from analysis.wording import counted, in_sentences, shown_warnings

LEADERBOARD_ROWS = 200
MOST_ENVIRONMENTS = 12  # that get figures of their own
MOST_PAIRED, MOST_HEAT_MAPS = 4, 3  # the most important parameters, and the maps of their pairs


def _training_curve(results: Results, env: str) -> str:
    """Name the curve of training that shows most: the return of its episodes, or their length."""
    if results.declared.metrics[results.summary["sweep"]["metric"]].curve == "length":
        return "length"
    # Where every episode pays the same, as in a maze, their length is what shows learning.
    returns = results.settings.online_return[results.settings.env == env]
    is_flat = returns.round(6).nunique() < 2 and len(results.settings) > 2
    return "length" if is_flat else "online"


def _learning_curves(results: Results, env: str) -> list[Panel]:
    chart = curves.Chart.of(results, env)
    panels = [chart.panel("greedy")]
    for curve in (_training_curve(results, env), *curves.logged_curves(results)):
        training = chart.panel(curve)
        if curves.has_points(training):
            panels.append(training)
    return panels


def _heat_maps(results: Results, names: list[str]) -> list[Panel]:
    # A parameter that only some settings use may never meet another.
    pairs = [pair for pair in combinations(names[:MOST_PAIRED], 2) if len(results.settings.dropna(subset=list(pair)))]
    return [parameters.heat_map_panel(results, *pair) for pair in pairs[:MOST_HEAT_MAPS]]


class Report:
    def __init__(self, results: Results, focus: Focus | None = None) -> None:
        self.results = results
        self.shown = results.environments[:MOST_ENVIRONMENTS]
        self.play = play_section(results, focus, MOST_ENVIRONMENTS)
        self._draw_effects()
        self.curves: list[Panel] = []
        self.policies: list[Panel] = []
        for index, env in enumerate(self.shown):
            self.curves += _learning_curves(results, env)
            self.policies += policies.policy_panels(results, index)

    def _draw_effects(self) -> None:
        """Draw what the hyperparameters do to the score."""
        results = self.results
        has_scores = results.setting_scores()["mean"].notna().any()
        names = importance(results).index.tolist() if has_scores else []
        self.heat_maps = _heat_maps(results, names)
        self.responses = [parameters.response_panel(results, name) for name in names]
        self.importance = [parameters.importance_panel(results)] if len(names) > 1 else []
        self.parallel = [parameters.parallel_panel(results)] if len(names) > 1 else []

    def pictures(self) -> dict[str, list[Panel]]:
        """Return the main figures, by file name."""
        chosen = (self.curves[:2], self.heat_maps[:1], self.responses[:2], [*self.policies, *self.play.panels][:2])
        return {name: panels for name, panels in zip(PICTURES, chosen, strict=True) if panels}

    def sections(self) -> list[Section]:
        """Return the parts of the page, in order. One that has only a title is not shown."""
        if self.results.declared.is_map:
            maps = self.heat_maps or self.responses[:1]
            leading = Section("The map", "Mean scores in the search.", maps, 2 if len(maps) > 1 else 1)
            pairs = Section("", "")
        else:
            leading = Section("", "")
            pairs = Section(
                "Pairs of hyperparameters", "Scores in the search, over the settings in each cell.", self.heat_maps
            )
        return [
            leading,
            self.play,
            self._environments(),
            self._groups(),
            algorithms_section(self.results),
            self._leaderboard(),
            self._learning(),
            Section("Watch and play", "", showings=showings(self.results)),
            self._solutions(),
            pairs,
            Section(
                "Response and importance",
                "Scores in the search. A band is the 95% interval of the best setting at each value.",
                self.responses + self.importance,
                2,
            ),
            Section("Parallel coordinates", "A line is a setting.", self.parallel, wide=True),
            self._policy(),
        ]

    def _environments(self) -> Section:
        results = self.results
        if len(results.environments) == 1 or not results.best:
            return Section("Environments", "")
        note = (
            "The winner's raw score in each, beside the setting that did best there alone. Scores in the search "
            "flatter the best of many. With group_by: env, each one's best is measured on fresh seeds."
        )
        return Section("Environments", "", tables=[Cells(note, *environment_cells(results))])

    def _solutions(self) -> Section:
        return solution_section(self.results)

    def _groups(self) -> Section:
        summary = self.results.summary
        if "group_by" not in summary["sweep"]:
            return Section("Groups", "")
        seeds = "fresh seeds" if summary["sweep"]["confirm"] else "the seeds that chose it, which flatters it"
        note = f"Each group's winner, measured on {seeds}. Differences are paired on those seeds."
        if self.results.conditions:
            note += " Each is from the winner of the group's condition."
        elif has_own_winners(summary):
            note += " Each is from the sweep's winner, in the group's environment alone."
        return Section("Groups", "", tables=[Cells(note, *group_cells(self.results))])

    def _leaderboard(self) -> Section:
        results = self.results
        header, rows = leaderboard_cells(results, LEADERBOARD_ROWS)
        note = f"The top {len(rows):,} of {results.summary['settings']:,} by {results.score_name()}."
        if "confirm" in header:
            note += " Finalists are ranked by confirmation on fresh seeds, the rest by the search."
        note += " = marks a tie with the winner. Click a heading to sort."
        return Section("Leaderboard", "", tables=[Cells(note, header, rows)])

    def _learning(self) -> Section:
        if "group_by" in self.results.summary["sweep"]:
            which = "Each group's winner"
        elif "algorithm" in self.results.varied:
            which = "Each algorithm's best setting"
        else:
            which = "The best settings"
        note = f"{which}: the mean over the seeds of the latest phase that has them all, with a 95% band."
        return Section("Learning curves", note, self.curves, 2)

    def _policy(self) -> Section:
        notes: list[str] = []
        tables = []
        has_map = any(panel["data"][0]["type"] == "heatmap" for panel in self.policies)
        for index, env in enumerate(self.shown):
            tables += policy_table(self.results, index)
            figure = policies.figure_for(self.results, env)
            if has_map and figure and figure.note not in notes:
                notes.append(figure.note)
        return Section("Policy", " ".join(notes), self.policies, 2, tables=tables)

    def _subject(self) -> str:
        return ", ".join(map(in_sentences, self.results.environments))

    def html(self) -> str:
        results = self.results
        summary = results.summary
        unit = curves.budget_unit(results)
        subtitle = [
            self._subject(),
            counted(summary["settings"], "setting"),
            counted(summary["agents"], "agent"),
            f"{summary['sweep'][unit]:,} {unit} each",
        ]
        return render(
            self.sections(),
            title=summary["sweep"]["name"],
            subtitle=" · ".join(subtitle),
            sentences=[sentence for label, sentence in verdict(results) if label != "Group"],
            warnings=shown_warnings(summary["warnings"], bool(results.conditions)),
            links=Folder(results.folder).read_links(),
            footer=f"qsweep {summary['versions']['qsweep']} on {summary['hardware']['device']}",
        )
