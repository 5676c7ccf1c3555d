"""What the report of a game leads with: the map of its metric, and how one setting's games are played."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from analysis.figures.games import deviation_panel, distribution_panel
from analysis.format import Folder, WinnerTables, reading_outputs
from analysis.report.page import Section
from analysis.results import Results
from analysis.statistics.intervals import Array
from analysis.verdict import equilibrium_words, setting_name
from analysis.winners import reviewed_winner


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
    if not (winner := reviewed_winner(results, index)):
        return None
    with reading_outputs():
        study = WinnerTables.read(results.source(Folder(results.folder).winner_tables(index))).picture
    return Shown(winner["setting"], winner["phase"], study)


def play_section(results: Results, focus: Focus | None, most: int) -> Section:
    """By default of each environment's winner, in the first `most` environments."""
    if not results.is_game:
        return Section("", "")
    metric, panels, notes, settings = results.summary["sweep"]["metric"], [], [], set()
    for index, environment in enumerate(results.summary["environments"][:most]):
        if not (shown := _shown(results, focus, index)):
            continue
        setting, phase, study = shown
        settings.add(setting)
        prefix = f"{environment['name']}: " * (len(results.environments) > 1)
        scores = results.scores(phase, metric=metric, env=environment["name"], settings=[setting])
        panels.append(distribution_panel(prefix, metric, scores.to_numpy().ravel()))
        panels.append(deviation_panel(prefix, environment, study["deviation"]))
        shares = (float(study[name].mean()) for name in ("in_equilibrium", "resists_deviation"))
        notes.append(prefix + equilibrium_words(environment["time_limit"], len(study["in_equilibrium"]), *shares))
    if not settings:
        return Section("", "")
    notes.append("In period 0, player 1 is made to take the other action that pays it most at once.")
    name = "each environment's own winner"
    if len(settings) == 1:
        name = setting_name(results, results.settings[results.settings.setting.isin(settings)].iloc[0])
    return Section(f"The games of {name}", " ".join(notes), panels, 2)
