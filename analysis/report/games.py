"""What the report of a game leads with: the map of its metric, and how one setting's games are played."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from analysis.errors import ResultsError
from analysis.figures.games import deviation_panel, distribution_panel
from analysis.format import Folder, WinnerTables
from analysis.report.page import Section
from analysis.results import Results
from analysis.statistics.intervals import Array
from analysis.verdict import equilibrium_words, setting_name

MOST_ENVIRONMENTS = 12


class Focus(NamedTuple):
    """The setting whose games are shown."""

    setting: str
    phase: str
    studies: Sequence[Mapping[str, Array]]  # for each environment, as `WinnerTables.picture`


def _winners(results: Results) -> Focus | None:
    if not results.best:
        return None
    paths = map(Folder(results.folder).winner_tables, range(len(results.environments)))
    try:
        studies = [WinnerTables.read(results.source(path)).picture for path in paths]
    except OSError as error:
        raise ResultsError(f"{error.filename} is missing. Run the sweep again to restore it.") from error
    return Focus(results.best["setting"], results.best["phase"], studies)


def play_section(results: Results, focus: Focus | None) -> Section:
    """By default of the winner."""
    if not results.is_game or not (focus := focus or _winners(results)):
        return Section("", "")
    metric, panels, notes = results.summary["sweep"]["metric"], [], []
    for environment, study in list(zip(results.summary["environments"], focus.studies, strict=True))[
        :MOST_ENVIRONMENTS
    ]:
        prefix = f"{environment['name']}: " * (len(results.environments) > 1)
        scores = results.scores(focus.phase, metric=metric, env=environment["name"], settings=[focus.setting])
        panels.append(distribution_panel(prefix, metric, scores.to_numpy().ravel()))
        panels.append(deviation_panel(prefix, environment, study["deviation"]))
        shares = (float(study[name].mean()) for name in ("in_equilibrium", "resists_deviation"))
        notes.append(prefix + equilibrium_words(len(study["in_equilibrium"]), *shares))
    notes.append("In period 0, player 1 is made to take the other action that pays it most at once.")
    name = setting_name(results, results.settings[results.settings.setting == focus.setting].iloc[0])
    return Section(f"The games of {name}", " ".join(notes), panels, 2)
