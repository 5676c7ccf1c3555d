"""A results folder, read."""

import json
from functools import cached_property
from pathlib import Path
from typing import Any

import pandas as pd

from analysis.errors import ResultsError

FORMAT_VERSION = 1
STORE = "store"  # the private part of a folder


def environment_file(folder: Path, index: int) -> Path:
    return folder / STORE / f"environment-{index}.npz"


class Results:
    """`summary` and `best` are dicts. The data frames `agents`, `settings` and `curves` are read when first used."""

    def __init__(self, folder: Path, summary: dict[str, Any]) -> None:
        self.folder, self.summary = folder, summary

    def __repr__(self) -> str:
        return f"Results({str(self.folder)!r}, best={self.best})"

    @property
    def best(self) -> dict[str, Any]:
        return self.summary["best"]

    def _read(self, name: str, **options: Any) -> pd.DataFrame:
        if not self.summary["complete"]:
            raise ResultsError(f"the sweep in {self.folder} is not complete. Run it again to finish it.")
        path = self.folder / f"{name}.parquet"
        try:
            return pd.read_parquet(path, **options)
        except (OSError, ValueError) as error:
            raise ResultsError(f"{path} cannot be read ({error}). Run the sweep again to restore it.") from error

    @cached_property
    def agents(self) -> pd.DataFrame:
        return self._read("agents")

    @cached_property
    def settings(self) -> pd.DataFrame:
        return self._read("settings")

    @cached_property
    def curves(self) -> pd.DataFrame:
        return self._read("curves")

    @cached_property
    def varied(self) -> list[str]:
        """The hyperparameters that take more than one value."""
        names = self.summary["declarations"]["parameters"]
        return [name for name in names if name in self.settings and self.settings[name].nunique() > 1]

    def leaderboard(self, top: int | None = 10) -> pd.DataFrame:
        """The best settings, with what differs among settings, and the ranking metric's mean and 95% interval."""
        rows = self.settings.rename(columns={self.summary["sweep"]["metric"]: "mean"})
        return rows[["rank", "setting", *self.varied, "seeds", "mean", "low", "high"]].iloc[:top]


def load(folder: str | Path) -> Results:
    folder = Path(folder).expanduser().absolute()
    try:
        summary = json.loads((folder / "summary.json").read_bytes())
        version = summary["format_version"]
    except OSError as error:
        raise ResultsError(f"{folder} is not a results folder: summary.json: {error.strerror}.") from error
    except (ValueError, KeyError, TypeError) as error:
        raise ResultsError(f"{folder} has a damaged summary.json. Run the sweep again to restore it.") from error
    if not isinstance(version, int) or version > FORMAT_VERSION:
        raise ResultsError(
            f"{folder} has format_version {version}, but this qsweep reads up to {FORMAT_VERSION}. Upgrade qsweep."
        )
    return Results(folder, summary)
