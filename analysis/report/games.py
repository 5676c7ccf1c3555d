"""What the report of a game leads with: the map of its metric, and how one setting's games are played."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from analysis.figures.games import deviation_panel, distribution_panel
from analysis.format import Folder, WinnerTables, reading_outputs
from analysis.report.page import Section
from analysis.results import Results
from analysis.statistics.intervals import Array
from analysis.verdict import equilibrium_words, setting_name


class Focus(NamedTuple):
    """The setting whose games are shown."""

    setting: str
    phase: str
    studies: Sequence[Mapping[str, Array]]  # for each environment, as `WinnerTables.picture`


def _winners(results: Results) -> Focus | None:
    if not results.best:
        return None
    paths = map(Folder(results.folder).winner_tables, range(len(results.environments)))
    with reading_outputs():
        studies = [WinnerTables.read(results.source(path)).picture for path in paths]
    return Focus(results.best["setting"], results.best["phase"], studies)


def play_section(results: Results, focus: Focus | None, shown: int) -> Section:
    """By default of the winner, in the first `shown` environments."""
    if not results.is_game or not (focus := focus or _winners(results)):
        return Section("", "")
    metric, panels, notes = results.summary["sweep"]["metric"], [], []
    for environment, study in zip(results.summary["environments"][:shown], focus.studies[:shown], strict=True):
        prefix = f"{environment['name']}: " * (len(results.environments) > 1)
        scores = results.scores(focus.phase, metric=metric, env=environment["name"], settings=[focus.setting])
        panels.append(distribution_panel(prefix, metric, scores.to_numpy().ravel()))
        panels.append(deviation_panel(prefix, environment, study["deviation"]))
        shares = (float(study[name].mean()) for name in ("in_equilibrium", "resists_deviation"))
        notes.append(prefix + equilibrium_words(environment["time_limit"], len(study["in_equilibrium"]), *shares))
    notes.append("In period 0, player 1 is made to take the other action that pays it most at once.")
    name = setting_name(results, results.settings[results.settings.setting == focus.setting].iloc[0])
    return Section(f"The games of {name}", " ".join(notes), panels, 2)
