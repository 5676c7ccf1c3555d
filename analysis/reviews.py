"""The winner that was reviewed in each environment, whose Q-tables, picture and table of states the folder keeps."""

from typing import Any

from analysis.format import Folder, WinnerTables, reading_outputs
from analysis.results import Results


def reviewed_winner(results: Results, index: int) -> dict[str, Any] | None:
    """Give the winner that was reviewed in an environment.

    That is the environment's own, except in a folder from before the summary named it, which kept the sweep's.
    """
    names_winners = any("winner" in environment for environment in results.summary["environments"])
    return results.winner(results.environments[index]) if names_winners else results.best


def reviewed_own_winner(results: Results, index: int) -> dict[str, Any] | None:
    """Give the environment's own winner, if it has one and that is the one that was reviewed."""
    own = results.winner(results.environments[index])
    reviewed = reviewed_winner(results, index)
    if own and reviewed and own["setting"] == reviewed["setting"]:
        return own
    return None


def reviewed_tables(results: Results, index: int) -> WinnerTables:
    """Read the Q-tables and the picture of the winner that was reviewed in an environment."""
    with reading_outputs():
        return WinnerTables.read(results.source(Folder(results.folder).winner_tables(index)))
