"""The report's section on how one setting's games are played."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from analysis.arrays import Array
from analysis.figures.play import deviation_panel, distribution_panel
from analysis.report.page import Section
from analysis.results import Results
from analysis.reviews import reviewed_tables, reviewed_winner
from analysis.setting_names import setting_name
from analysis.verdict import equilibrium_words, title_prefix


class Focus(NamedTuple):
    """The setting whose games are shown."""

    setting: str
    phase: str
    studies: Sequence[Mapping[str, Array]]  # for each environment, as `WinnerTables.picture`


class Shown(NamedTuple):
    """One setting's games in one environment."""

    setting: str
    phase: str
    study: Mapping[str, Array]


def _shown(results: Results, focus: Focus | None, index: int) -> Shown | None:
    if focus:
        return Shown(focus.setting, focus.phase, focus.studies[index])
    winner = reviewed_winner(results, index)
    if winner is None:
        return None
    return Shown(winner["setting"], winner["phase"], reviewed_tables(results, index).picture)


def play_section(results: Results, focus: Focus | None, most: int) -> Section:
    """Return the section for the first `most` environments. By default it shows the games of each one's winner."""
    metric = results.summary["sweep"]["metric"]
    panels = []
    notes = []
    settings = set()
    for index, environment in enumerate(results.summary["environments"][:most]):
        if not results.declared.environments[environment["name"]].studies_play:
            continue
        shown = _shown(results, focus, index)
        if shown is None:
            continue
        setting, phase, study = shown
        settings.add(setting)
        prefix = title_prefix(results, environment["name"])
        scores = results.scores(phase, metric=metric, env=environment["name"], settings=[setting])
        panels.append(distribution_panel(prefix, metric, scores.to_numpy().ravel()))
        panels.append(deviation_panel(prefix, environment, study["deviation"]))
        shares = (float(study[name].mean()) for name in ("in_equilibrium", "resists_deviation"))
        notes.append(prefix + equilibrium_words(environment, len(study["in_equilibrium"]), *shares))
    if not settings:
        return Section("", "")
    notes.append("In period 0, player 1 is made to take the other action that pays it most at once.")
    name = "each environment's own winner"
    if len(settings) == 1:
        name = setting_name(results, results.settings[results.settings.setting.isin(settings)].iloc[0])
    return Section(f"The games of {name}", " ".join(notes), panels, 2)
