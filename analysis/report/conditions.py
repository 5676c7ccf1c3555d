"""The report of a sweep with conditions. It leads with the score against them, and ranks each one's settings apart."""

import pandas as pd

from analysis.condition_answers import condition_cells
from analysis.figures import conditions, parameters
from analysis.figures.panels import Panel, text
from analysis.format import PICTURES
from analysis.report.algorithms import algorithms_section
from analysis.report.boards import showings
from analysis.report.page import Cells, Section
from analysis.report.single import LEADERBOARD_ROWS, Report
from analysis.statistics.effects import importance
from analysis.verdict import leaderboard_cells, title_prefix
from analysis.wording import counted


class ConditionsReport(Report):
    def _draw_effects(self) -> None:
        results = self.results
        self.scores = conditions.score_panels(results)
        self.best_values = [conditions.best_value_panel(results, name) for name in results.varied]
        scored = [env for env in self.shown if results.setting_scores(env)["mean"].notna().any()]
        # Every condition is drawn over the same two hyperparameters, so that their figures compare.
        shares = pd.DataFrame([importance(results, env=env) for env in scored]).mean()
        names = shares.sort_values(ascending=False).index[:2].tolist()
        self.effects = [panel for env in scored if (panel := self._main_effect(env, names))]

    def _main_effect(self, env: str, important: list[str]) -> Panel | None:
        """Draw the search's scores in one condition, over those of the hyperparameters that vary there."""
        table = self.results.setting_scores(env).dropna(subset="mean")
        names = [name for name in important if table[name].nunique() > 1]
        if not names:
            return None
        if len(names) == 2 and len(table.dropna(subset=names)):
            panel = parameters.heat_map_panel(self.results, names[0], names[1], env)
        else:
            panel = parameters.response_panel(self.results, names[0], env)
        title = panel["layout"]["title"]
        title["text"] = text(title_prefix(self.results, env)) + title["text"]
        return panel

    def pictures(self) -> dict[str, list[Panel]]:
        chosen = (self.curves[:2], self.effects[:1], self.scores[:2], [*self.policies, *self.play.panels][:2])
        return {name: panels for name, panels in zip(PICTURES, chosen, strict=True) if panels}

    def sections(self) -> list[Section]:
        results = self.results
        table = Cells(
            "Each condition's winner, with the count of settings that cannot be told from it.",
            *condition_cells(results),
        )
        note = "A band is a 95% interval."
        if len(conditions.layout_of(results).facets) > len(self.scores):
            note += " The figures show only the first conditions, and the table has them all."
        effects_note = "Scores in the search."
        if len(self.shown) < len(results.environments):
            effects_note += f" From here on, figures are of the first {counted(len(self.shown), 'condition')}."
        return [
            Section("Conditions", note, self.scores, 2, wide=True, tables=[table]),
            Section(
                "How the best setting moves",
                "Where settings tie, the winner among them is a matter of luck.",
                self.best_values,
            ),
            self._groups(),
            algorithms_section(results),
            self._leaderboard(),
            Section("Hyperparameters in each condition", effects_note, self.effects, 2),
            self.play,
            self._learning(),
            Section("Watch and play", "", showings=showings(results)),
            self._solutions(),
            self._policy(),
        ]

    def _leaderboard(self) -> Section:
        top = max(1, LEADERBOARD_ROWS // len(self.results.environments))
        header, rows = leaderboard_cells(self.results, top)
        note = f"Up to {counted(top, 'setting')} of each condition. = marks a tie with its winner."
        return Section("Leaderboard", "", tables=[Cells(note, header, rows)])

    def _subject(self) -> str:
        return f"{counted(len(self.results.environments), 'condition')} of {', '.join(self.results.conditions)}"
