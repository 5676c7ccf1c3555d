"""The report of one sweep."""

from itertools import combinations

from analysis.figures import curves, parameters, policies
from analysis.figures.panels import Panel
from analysis.format import PICTURES
from analysis.report.games import Focus, play_section
from analysis.report.page import Cells, Section, render
from analysis.report.policy_tables import policy_table
from analysis.report.solutions import solution_section
from analysis.results import Results
from analysis.statistics.effects import importance
from analysis.verdict import group_cells, leaderboard_cells, verdict
from analysis.winners import has_own_winners
from analysis.wording import counted, in_sentences

LEADERBOARD_ROWS = 200
POLICY_NOTES = (  # for a grid, and for a simulator
    "S is the start, G the goal, H a hole and # a wall. At ?, all actions tie, and the first is taken.",
    "A simulator's map is blank where training changed nothing; or, with masks, where the policy did not go.",
)
MOST_ENVIRONMENTS = 12  # that get figures of their own


class Report:
    def __init__(self, results: Results, focus: Focus | None = None) -> None:
        self.results, self.play = results, play_section(results, focus, MOST_ENVIRONMENTS)
        scored = results.setting_scores()["mean"].notna().any()
        names = importance(results).index.tolist() if scored else []
        shown = results.environments[:MOST_ENVIRONMENTS]
        # A parameter that only some settings use may never meet another.
        pairs = [pair for pair in combinations(names[:4], 2) if len(results.settings.dropna(subset=list(pair)))]
        self.curves = []
        for env in shown:
            # Where every episode pays the same, as in a maze, their length is what shows learning.
            is_flat = (
                results.settings.online_return[results.settings.env == env].round(6).nunique()
                < 2
                < len(results.settings)
            )
            by_length = is_flat or results.summary["sweep"]["metric"] == "episode_length"
            drawn = curves.curve_panels(results, env)
            self.curves += [drawn["greedy"], *filter(curves.has_points, [drawn["length" if by_length else "online"]])]
        self.heat_maps = [parameters.heat_map_panel(results, *pair) for pair in pairs[:3]]
        self.responses = [parameters.response_panel(results, name) for name in names]
        self.importance = [parameters.importance_panel(results)] if len(names) > 1 else []
        self.parallel = [parameters.parallel_panel(results)] if len(names) > 1 else []
        self.policies = [panel for index in range(len(shown)) for panel in policies.policy_panels(results, index)]

    def pictures(self) -> dict[str, list[Panel]]:
        """The main figures, by file name."""
        chosen = (self.curves[:2], self.heat_maps[:1], self.responses[:2], [*self.policies, *self.play.panels][:2])
        return {name: panels for name, panels in zip(PICTURES, chosen, strict=True) if panels}

    def sections(self) -> list[Section]:
        results, summary = self.results, self.results.summary
        header, rows = leaderboard_cells(results, LEADERBOARD_ROWS)
        ranked = " Finalists are ranked by confirmation on fresh seeds, the rest by the search." * ("confirm" in header)
        note = f"The top {len(rows):,} of {summary['settings']:,} by {results.score_name()}.{ranked}"
        board = Cells(f"{note} = marks a tie with the winner. Click a heading to sort.", header, rows)
        which, groups = "Each algorithm's best setting" if "algorithm" in results.varied else "The best settings", []
        if summary.get("groups"):
            seeds = "fresh seeds" if summary["sweep"]["confirm"] else "the seeds that chose it, which flatters it"
            note = f"Each group's winner, measured on {seeds}. Differences are paired on those seeds."
            if has_own_winners(summary):
                note += " Each is from the sweep's winner, in the group's environment alone."
            which, groups = "Each group's winner", [Cells(note, *group_cells(results))]
        shown = summary["environments"][:MOST_ENVIRONMENTS]
        notes = dict.fromkeys(POLICY_NOTES[each["states"] is None] for each in shown if self.policies)
        compared = [table for index in range(len(shown)) for table in policy_table(results, index)]
        bands = f"{which}: the mean over the seeds of the latest phase that has them all, with a 95% band."
        pairs = Section(
            "Pairs of hyperparameters", "Scores in the search, over the settings in each cell.", self.heat_maps
        )
        leading = []
        if results.is_game:  # where the map matters more than the winner
            maps, pairs = self.heat_maps or self.responses[:1], Section("", "")
            leading = [Section("The map", "Mean scores in the search.", maps, min(len(maps), 2) or 1), self.play]
        return [
            *leading,
            Section("Groups", "", tables=groups),
            Section("Leaderboard", "", tables=[board]),
            Section("Learning curves", bands, self.curves, 2),
            solution_section(results),
            pairs,
            Section(
                "Response and importance",
                "Scores in the search. A band is the 95% interval of the best setting at each value.",
                self.responses + self.importance,
                2,
            ),
            Section("Parallel coordinates", "A line is a setting.", self.parallel, wide=True),
            Section("Policy", " ".join(notes), self.policies, 2, tables=compared),
        ]

    def html(self) -> str:
        results, summary = self.results, self.results.summary
        sweep, unit = summary["sweep"], curves.budget_unit(results)
        sizes = [counted(summary[f"{noun}s"], noun) for noun in ("setting", "agent")]
        environments = ", ".join(map(in_sentences, results.environments))
        return render(
            self.sections(),
            title=sweep["name"],
            subtitle=" · ".join([environments, *sizes, f"{sweep[unit]:,} {unit} each"]),
            sentences=[sentence for label, sentence in verdict(results) if label != "Group"],
            warnings=summary["warnings"],
            footer=f"qsweep {summary['versions']['qsweep']} on {summary['hardware']['device']}",
        )
