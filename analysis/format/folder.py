"""The version of a results folder, and the name and place of every file in it."""

import json
import zipfile
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from analysis.arrays import Array
from analysis.errors import ResultsError
from analysis.files import PARTIAL_FILES, replacing, write_json, write_text
from analysis.redaction import with_messages_hidden

FORMAT_VERSION = 1
PHASES = ("search", "confirm", "final")
TABLES = ("settings", "agents", "curves")
REPORT_FILE = "report.html"
PICTURES = ("curves", "heat_map", "response", "policy")
MOST_SHOWINGS = 4  # the environments that get a film, and a record of how their values were learned

# The files of a winner, or of a replayed agent.
Q_ARRAY, Q_TABLE = "q_table.npy", "q_table.csv"
POLICY_ARRAY, POLICY_TABLE = "policy.npy", "policy.csv"
PROBABILITIES_ARRAY = "policy_probabilities.npy"
ENCODING_FILE = "encoding.json"  # how observations become rows or inputs
NETWORK_FILE = "network.npz"  # in place of a Q-table, where a network reads observations
ABOUT_FILE = "about.json"
BEST_POLICY_FILE, BEST_POLICY_TABLE = "best_policy.npz", "best_policy.csv"
OPTIMAL_ARRAY, OPTIMAL_TABLE = "optimal_policy.npy", "optimal_policy.csv"
WINNER_FILES = (
    Q_ARRAY,
    POLICY_ARRAY,
    PROBABILITIES_ARRAY,
    Q_TABLE,
    POLICY_TABLE,
    NETWORK_FILE,
    ENCODING_FILE,
    ABOUT_FILE,
    BEST_POLICY_FILE,
    BEST_POLICY_TABLE,
    OPTIMAL_ARRAY,
    OPTIMAL_TABLE,
)

DAMAGE = (zipfile.BadZipFile, ValueError, KeyError, EOFError, NotImplementedError)  # of reading a damaged .npz


class Folder:
    """Where each file of a results folder lies, and the reading and writing of the small ones."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.summary = path / "summary.json"
        self.report = path / REPORT_FILE
        self.exported = path / "csv"
        self.latex = path / "latex"
        self.figures = path / "figures"
        self.onnx_policy = path / "policy.onnx"
        self.watched = path / "watch.gif"
        self.solution = path / "solution"
        self.solution_summary = self.solution / "solution.json"
        self.sweep_file = path / "sweep.yaml"
        self.resolved_sweep_file = path / "sweep-resolved.yaml"  # where sweep.yaml was the input, and was overridden

        self.store = path / "store"  # the private part
        self.protocol = self.store / "protocol.json"
        self.links = self.store / "links.json"  # to its pages in MLflow, by label
        self.packs = self.store / "packs"
        self.checkpoints = self.store / "checkpoints"
        self.tune_records = self.store / "tune"
        self.retraining = self.store / "retraining"  # a folder of its own, while a winner is trained for its tables
        self.lock = self.store / "lock"
        self.tracking_lock = self.store / "tracking.lock"

    def table(self, name: str) -> Path:
        return self.path / f"{name}.parquet"

    def picture(self, name: str) -> Path:
        return self.figures / f"{name}.png"

    def film(self, index: int) -> Path:
        """Return the GIF of the saved policy in one environment."""
        return self.figures / ("episodes.gif" if index == 0 else f"episodes-env{index + 1}.gif")

    def learning(self, index: int) -> Path:
        """Return the file with the saved policy's values over training, in one environment."""
        return self.store / f"learning-{index}.npz"

    def environment(self, index: int) -> Path:
        return self.store / f"environment-{index}.npz"

    def winner_tables(self, index: int | str) -> Path:
        """Return the file with the Q-tables of the winner's first seeds, in one environment."""
        return self.store / f"winner-{index}.npz"

    def suggestions(self, key: str) -> Path:
        """Return the file with one searcher's suggestions for one sweep: a list for each round."""
        return self.store / f"suggestions-{key}.json"

    def compared_states(self, index: int | str) -> Path:
        """Return the file with the report's table of the best policy beside the others, in one environment."""
        return self.store / f"compared-{index}.json"

    def winner_policy(self, index: int, environments: int, group: int | None = None) -> Path:
        """Return the folder of a winner's policy in one environment. `group` is a place in the summary's list."""
        place = self.path / "winner"
        if group is not None:
            place /= f"group{group + 1}"
        if environments > 1:
            place /= f"env{index + 1}"
        return place

    def best_policy(self, place: str) -> Path:
        """Return a winner's policy, given the `folder` that the summary has for it."""
        return self.path / place / BEST_POLICY_FILE

    def replayed_policy(self, setting: str, phase: str, seed: int, index: int, environments: int) -> Path:
        name = f"{setting}-{phase}-{seed}"
        if environments > 1:
            name += f"-env{index + 1}"
        return self.path / "replay" / name

    def solved_policy(self, index: int, environments: int) -> Path:
        prefix = f"env{index + 1}-" if environments > 1 else ""
        return self.solution / f"{prefix}{OPTIMAL_TABLE}"

    def is_unused(self) -> bool:
        """Whether a sweep could begin here without mixing its files with others."""
        if not self.path.is_dir():
            return not self.path.exists()
        return all(path.name in (self.store.name, self.solution.name, "lost+found") for path in self.path.iterdir())

    def replaced_files(self) -> list[Path]:
        """Return the files that `Results` reads later, and that running the sweep again may replace."""
        return [
            *map(self.table, TABLES),
            *self.store.glob(self.winner_tables("*").name),
            *self.store.glob(self.compared_states("*").name),
            *self.path.glob(f"winner/**/{BEST_POLICY_FILE}"),
        ]

    def _derived_files(self) -> list[Path]:
        patterns = ("winner/group*/env*/", "winner/group*/", "winner/env*/", "winner/")
        places = [place for pattern in patterns for place in sorted(self.path.glob(pattern))]
        policies = [place / name for place in places for name in WINNER_FILES]
        compared = sorted(self.store.glob(self.compared_states("*").name))
        showings = [*map(self.film, range(MOST_SHOWINGS)), *map(self.learning, range(MOST_SHOWINGS))]
        return [self.report, self.resolved_sweep_file, *map(self.picture, PICTURES), *showings, *policies, *compared]

    def portable_files(self) -> list[Path]:
        """Return the files of which a copy is a results folder in all but its packs.

        The summary is last: it says that all is there.
        """
        stored = [self.protocol, *sorted(self.store.glob("*.npz"))]
        paths = [
            *map(self.table, TABLES),
            self.sweep_file,
            *self._derived_files(),
            *stored,
            self.links,
            self.solution_summary,
            self.summary,
        ]
        return [path for path in dict.fromkeys(paths) if path.exists()]

    def remove_derived_files(self, keep: Path | None = None) -> None:
        """Remove what an earlier run wrote and the next may not. The user's own files stay, as does `keep`."""
        for path in [*self._derived_files(), self.links]:
            if keep and path.resolve() == keep.resolve():
                continue
            path.unlink(missing_ok=True)
            if path.parent != self.path:
                with suppress(OSError):
                    path.parent.rmdir()

    def remove_rankings(self) -> None:
        """Remove the three tables, and the winner's Q-tables. The packs stay."""
        for path in [*map(self.table, TABLES), *self.store.glob(self.winner_tables("*").name)]:
            path.unlink(missing_ok=True)

    def remove_solved_policies(self) -> None:
        for pattern in (OPTIMAL_TABLE, f"env*-{OPTIMAL_TABLE}"):
            for path in self.solution.glob(pattern):
                path.unlink()

    def remove_partial_files(self) -> None:
        for path in self.path.rglob(PARTIAL_FILES):
            path.unlink()

    def read_summary(self) -> dict[str, Any]:
        return json.loads(self.summary.read_bytes())

    def write_summary(self, summary: Mapping[str, Any]) -> None:
        write_json(self.summary, {"format_version": FORMAT_VERSION, **with_messages_hidden(summary)})

    def read_links(self) -> dict[str, str]:
        with suppress(OSError, ValueError):
            return json.loads(self.links.read_bytes())
        return {}

    def write_links(self, links: Mapping[str, str]) -> None:
        write_json(self.links, links)

    def read_protocol(self) -> dict[str, Any]:
        return json.loads(self.protocol.read_bytes())

    def has_networks(self) -> bool:
        """Say whether any of its agents is a network. Only then does the table of agents have a device."""
        with suppress(OSError, pa.ArrowInvalid):
            return "device" in pq.read_schema(self.table("agents")).names
        return False

    def write_protocol(self, protocol: Mapping[str, Any]) -> None:
        write_text(self.protocol, json.dumps(protocol))

    def read_suggestions(self, key: str) -> list[list[dict[str, Any]]]:
        try:
            return json.loads(self.suggestions(key).read_bytes()) if self.suggestions(key).exists() else []
        except ValueError as error:
            raise ResultsError(f"{self.suggestions(key)} is damaged. Remove it to ask the searcher afresh.") from error

    def write_suggestions(self, key: str, rounds: list[list[dict[str, Any]]]) -> None:
        write_text(self.suggestions(key), json.dumps(rounds))

    def write_environment(self, index: int, save: Callable[..., None], **extra: Array) -> None:
        """Write the .npz that the environment's own `save` makes, with any `extra` arrays in it."""
        with replacing(self.environment(index)) as file:
            save(file, **extra)

    def write_sweep_file(self, text: str, beside: bool) -> None:
        write_text(self.resolved_sweep_file if beside else self.sweep_file, text)


@contextmanager
def reading_outputs() -> Iterator[None]:
    """Report a file that is found missing within as one that the sweep writes again."""
    try:
        yield
    except OSError as error:
        raise ResultsError(f"{error.filename} is missing. Run the sweep again to restore it.") from error
