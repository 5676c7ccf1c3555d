"""A results folder, read."""

import json
import re
from collections.abc import Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

import pandas as pd

from analysis.errors import ResultsError
from analysis.mlflow_store import fetch_run
from analysis.snapshot import Snapshot
from analysis.statistics.ranking import Scale, combine

FORMAT_VERSION = 1
PHASES = ("search", "confirm", "final")
STORE = "store"  # the private part of a folder


def environment_file(folder: Path, index: int) -> Path:
    return folder / STORE / f"environment-{index}.npz"


def winner_file(folder: Path, index: int) -> Path:
    """Q-tables of the winner's first seeds, in one environment."""
    return folder / STORE / f"winner-{index}.npz"


class Results:
    """`summary` and `best` are dicts. The data frames `agents`, `settings` and `curves` are read when first used."""

    def __init__(self, folder: Path, summary: dict[str, Any]) -> None:
        self.folder, self.summary = folder, summary
        self._setting_scores: dict[str | None, pd.DataFrame] = {}
        tables = [folder / f"{name}.parquet" for name in ("agents", "settings", "curves")]
        self._files = Snapshot([*tables, *(folder / STORE).glob("winner-*.npz")])

    def __repr__(self) -> str:
        return f"Results({str(self.folder)!r}, best={self.best})"

    @property
    def best(self) -> dict[str, Any] | None:
        """None where the sweep is not complete, or no setting can win."""
        return self.summary["best"]

    def _read(self, name: str, **options: Any) -> pd.DataFrame:
        if not self.summary["complete"]:
            raise ResultsError(f"the sweep in {self.folder} is not complete. Run it again to finish it.")
        path = self.folder / f"{name}.parquet"
        try:
            return pd.read_parquet(self._files.source(path), **options)
        except ResultsError:
            raise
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

    @property
    def environments(self) -> list[str]:
        return [each["name"] for each in self.summary["environments"]]

    @property
    def parameters(self) -> list[str]:
        """The hyperparameters that some setting uses."""
        return [name for name in self.summary["declarations"]["parameters"] if name in self.settings]

    @cached_property
    def varied(self) -> list[str]:
        """Those that take more than one value."""
        return [name for name in self.parameters if self.settings[name].nunique() > 1]

    def environment(self, env: str | None) -> str | None:
        """The environment's name; or None for the scaled score over several."""
        if env is not None and env not in self.environments:
            raise ResultsError(f"unknown env {env!r}. This sweep has {', '.join(self.environments)}.")
        return self.environments[0] if len(self.environments) == 1 else env

    def parameter(self, name: str) -> str:
        """The name, checked."""
        if name not in self.parameters:
            raise ResultsError(f"unknown parameter {name!r}. This sweep has {', '.join(self.parameters)}.")
        return name

    def score_name(self, env: str | None = None) -> str:
        metric = self.summary["sweep"]["metric"]
        return metric if self.environment(env) else f"scaled {metric}"

    def more_is_better(self, env: str | None = None) -> bool:
        declared = self.summary["declarations"]["metrics"][self.summary["sweep"]["metric"]]
        return declared["more_is_better"] or not self.environment(env)

    def setting_scores(self, env: str | None = None) -> pd.DataFrame:
        """A row a setting, by rank, with the `mean`, `low` and `high` of its score in the search."""
        if (env := self.environment(env)) not in self._setting_scores:
            rows = self.settings[self.settings.env == (env or self.environments[0])].reset_index(drop=True)
            scaled = {end: f"score_{end}" for end in ("mean", "low", "high")}
            sources = {"mean": self.summary["sweep"]["metric"]} if env else scaled
            self._setting_scores[env] = rows.assign(**{name: rows[source] for name, source in sources.items()})
        return self._setting_scores[env]

    def leaderboard(self, top: int | None = 10) -> pd.DataFrame:
        """The best settings: what differs, and their scores with 95% intervals in search and confirmation."""
        rows = self.setting_scores().iloc[:top]
        confirmed = [name for name in rows if name.startswith("confirm_")]
        board = rows[["rank", "setting", *self.varied, "seeds", "mean", "low", "high", *confirmed]]
        return board.assign(tie=rows.setting.isin(self.summary["ties"]))

    def find(self, choice: str | Mapping[str, Any]) -> list[str]:
        """The id that begins so; or, by rank, the ids of the settings that have these parameter values."""
        rows = self.settings
        if isinstance(choice, str):
            rows = rows[rows.setting.str.startswith(choice.lower())]
        else:
            for name, value in choice.items():
                rows = rows[rows[self.parameter(name)] == (value if isinstance(value, str) else float(f"{value:.12g}"))]
        found = rows.setting.unique().tolist()
        if not found or (isinstance(choice, str) and len(found) > 1):
            which = f"{len(found):,} settings, such as {found[0]} and {found[1]}" if found else "no setting"
            raise ResultsError(f"setting is {choice!r}, which matches {which} in {self.folder}.")
        return found

    def rows_of(self, name: str, settings: Sequence[str]) -> pd.DataFrame:
        """The rows of `agents` or `curves` for some settings, without reading all."""
        return self._read(name, filters=[("setting", "in", list(settings))])

    def scores(
        self,
        phase: str = "search",
        *,
        metric: str | None = None,
        env: str | None = None,
        settings: Sequence[str] | None = None,
    ) -> pd.DataFrame:
        """A row a setting and a column a seed. Over several environments, scaled, unless `env` picks one."""
        ranking, names = self.summary["sweep"]["metric"], self.summary["declarations"]["metrics"]
        metric, env = metric or ranking, self.environment(env)
        if phase not in PHASES:
            raise ResultsError(f"phase is {phase!r}, but must be one of {', '.join(PHASES)}.")
        if metric not in names and metric not in ("steps", "episodes"):
            raise ResultsError(f"unknown metric {metric!r}. This sweep has {', '.join(names)}.")
        if env is None and metric != ranking:
            raise ResultsError(f"only {ranking} is scaled. For {metric}, give env: {', '.join(self.environments)}.")
        agents = self.agents if settings is None else self.rows_of("agents", settings)
        tables = [
            agents[(agents.phase == phase) & (agents.env == name)].pivot(index="setting", columns="seed", values=metric)
            for name in ([env] if env else self.environments)
        ]
        if env:
            return tables[0]
        scales = [Scale(*each["scale"]) for each in self.summary["environments"]]
        return pd.DataFrame(combine([each.to_numpy() for each in tables], scales), tables[0].index, tables[0].columns)


def load(folder: str | Path, *, tracking_uri: str | None = None) -> Results:
    """Read a results folder; or, given an MLflow run's id, download its folder and read that."""
    if re.fullmatch("[0-9a-f]{32}", str(folder)) and not Path(folder).exists():
        folder = fetch_run(str(folder), tracking_uri)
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
