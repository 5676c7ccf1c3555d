"""The report of one sweep."""

from itertools import combinations

from analysis.figures import curves, parameters, policies
from analysis.figures.panels import Panel
from analysis.format import PICTURES
from analysis.report.page import Section, render
from analysis.results import Results
from analysis.statistics.effects import importance
from analysis.verdict import leaderboard_cells, verdict
from analysis.wording import counted

LEADERBOARD_ROWS = 200
POLICY_NOTES = (  # for a grid, and for a simulator
    "S is the start, G the goal, H a hole and # a wall. At ?, all actions tie.",
    "A simulator's map is blank where training changed nothing; or, with masks, where the policy did not go.",
)
MOST_ENVIRONMENTS = 12  # that get figures of their own


class Report:
    def __init__(self, results: Results) -> None:
        self.results = results
        scored = results.setting_scores()["mean"].notna().any()
        names = importance(results).index.tolist() if scored else []
        shown = results.environments[:MOST_ENVIRONMENTS]
        # A parameter that only some settings use may never meet another.
        pairs = [pair for pair in combinations(names[:4], 2) if len(results.settings.dropna(subset=list(pair)))]
        every_curve, self.curves = curves.curve_panels(results), []
        for env in shown:
            # Where every episode pays the same, as in a maze, their length is what shows learning.
            is_flat = (
                results.settings.online_return[results.settings.env == env].round(6).nunique()
                < 2
                < len(results.settings)
            )
            by_length = is_flat or results.summary["sweep"]["metric"] == "episode_length"
            self.curves += [every_curve[env, "greedy"], every_curve[env, "length" if by_length else "online"]]
        self.heat_maps = [parameters.heat_map_panel(results, *pair) for pair in pairs[:3]]
        self.responses = [parameters.response_panel(results, name) for name in names]
        self.importance = [parameters.importance_panel(results)] if len(names) > 1 else []
        self.parallel = [parameters.parallel_panel(results)] if len(names) > 1 else []
        self.policies = [panel for index in range(len(shown)) for panel in policies.policy_panels(results, index)]

    def pictures(self) -> dict[str, list[Panel]]:
        """The main figures, by file name."""
        chosen = (self.curves[:2], self.heat_maps[:1], self.responses[:2], self.policies[:2])
        return {name: panels for name, panels in zip(PICTURES, chosen, strict=True) if panels}

    def html(self) -> str:
        results, summary = self.results, self.results.summary
        sweep, unit = summary["sweep"], curves.budget_unit(results)
        header, rows = leaderboard_cells(results, LEADERBOARD_ROWS)
        which = "Each algorithm's best setting" if "algorithm" in results.varied else "The best settings"
        ranked = " Finalists are ranked by confirmation on fresh seeds, the rest by the search." * ("confirm" in header)
        sizes = [counted(summary[f"{noun}s"], noun) for noun in ("setting", "agent")]
        return render(
            [
                Section(
                    "Learning curves",
                    f"{which}: the mean over the seeds of the latest phase that has them all, with a 95% band.",
                    self.curves,
                    2,
                ),
                Section(
                    "Pairs of hyperparameters", "Scores in the search, over the settings in each cell.", self.heat_maps
                ),
                Section("Response and importance", "Scores in the search.", self.responses + self.importance, 2),
                Section("Parallel coordinates", "A line is a setting.", self.parallel, wide=True),
                Section(
                    "Policy",
                    " ".join(dict.fromkeys(POLICY_NOTES[each["states"] is None] for each in summary["environments"])),
                    self.policies,
                    2,
                ),
            ],
            title=sweep["name"],
            subtitle=" · ".join([", ".join(results.environments), *sizes, f"{sweep[unit]:,} {unit} each"]),
            sentences=[sentence for _, sentence in verdict(results)],
            warnings=summary["warnings"],
            table_note=f"The top {len(rows):,} by {results.score_name()}.{ranked} = marks a tie with the winner.",
            header=header,
            rows=rows,
            footer=f"qsweep {summary['versions']['qsweep']} on {summary['hardware']['device']}",
        )
