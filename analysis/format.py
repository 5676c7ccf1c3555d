"""The format of a results folder: its version, the name of every file, and what each holds.

Nothing else names a file in the folder or lays one out. Later releases must read what this writes.
"""

import hashlib
import json
import math
import zipfile
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any, NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
from numpy.typing import NDArray

from analysis.errors import ResultsError
from analysis.files import PARTIAL_FILES, replacing, write_csv, write_text
from analysis.redaction import with_messages_hidden

Array = NDArray[Any]

FORMAT_VERSION = 1
PHASES = ("search", "confirm", "final")
TABLES = ("settings", "agents", "curves")
CURVE_FIELDS = ("x", "mean", "std", "count")
REPORT_FILE = "report.html"
PICTURES = ("curves", "heat_map", "response", "policy")
POLICY_FILES = ("q_table.npy", "policy.npy", "policy_probabilities.npy", "q_table.csv", "policy.csv")
ENCODING_FILE = "encoding.json"  # beside them, for a simulator
NETWORK_FILE = "network.npz"  # in their place, for a network in a simulator
ABOUT_FILE, BEST_POLICY_FILE, BEST_POLICY_TABLE = "about.json", "best_policy.npz", "best_policy.csv"
OPTIMAL_FILES = ("optimal_policy.npy", "optimal_policy.csv")
WINNER_FILES = (
    *POLICY_FILES,
    NETWORK_FILE,
    ENCODING_FILE,
    ABOUT_FILE,
    BEST_POLICY_FILE,
    BEST_POLICY_TABLE,
    *OPTIMAL_FILES,
)
MOST_CSV_CELLS = 2**21
LABELS = ("env", "setting", "phase", "curve")
DAMAGE = (zipfile.BadZipFile, ValueError, KeyError, EOFError, NotImplementedError)  # of reading a damaged .npz


class Folder:
    """Where each file of a results folder lies, and the reading and writing of the small ones."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.summary, self.report, self.exported = path / "summary.json", path / REPORT_FILE, path / "csv"
        self.solution, self.figures = path / "solution", path / "figures"
        self.solution_summary = self.solution / "solution.json"
        self.sweep_file = path / "sweep.yaml"
        self.resolved_sweep_file = path / "sweep-resolved.yaml"  # where sweep.yaml was the input, and was overridden
        self.store = path / "store"  # the private part
        self.protocol, self.packs = self.store / "protocol.json", self.store / "packs"
        self.checkpoints, self.tune_records = self.store / "checkpoints", self.store / "tune"
        self.retraining = self.store / "retraining"  # a folder of its own, while a winner is trained for its tables
        self.lock, self.tracking_lock = self.store / "lock", self.store / "tracking.lock"

    def table(self, name: str) -> Path:
        return self.path / f"{name}.parquet"

    def picture(self, name: str) -> Path:
        return self.figures / f"{name}.png"

    def environment(self, index: int) -> Path:
        return self.store / f"environment-{index}.npz"

    def winner_tables(self, index: int | str) -> Path:
        """The Q-tables of the winner's first seeds, in one environment."""
        return self.store / f"winner-{index}.npz"

    def suggestions(self, key: str) -> Path:
        """Of one searcher on one sweep: a list for each round."""
        return self.store / f"suggestions-{key}.json"

    def compared_states(self, index: int | str) -> Path:
        """The report's table of the best policy beside the others, in one environment."""
        return self.store / f"compared-{index}.json"

    def winner_policy(self, index: int, environments: int, group: int | None = None) -> Path:
        """`group` is its place in the summary's list."""
        place = self.path / "winner" / ("" if group is None else f"group{group + 1}")
        return place / (f"env{index + 1}" if environments > 1 else "")

    def best_policy(self, index: int, environments: int, group: int | None = None) -> Path:
        return self.winner_policy(index, environments, group) / BEST_POLICY_FILE

    def replayed_policy(self, setting: str, phase: str, seed: int, index: int, environments: int) -> Path:
        return self.path / "replay" / (f"{setting}-{phase}-{seed}" + (f"-env{index + 1}" if environments > 1 else ""))

    def is_unused(self) -> bool:
        """Whether a sweep could begin here without mixing its files with others."""
        if not self.path.is_dir():
            return not self.path.exists()
        return all(path.name in (self.store.name, self.solution.name, "lost+found") for path in self.path.iterdir())

    def replaced_files(self) -> list[Path]:
        """Those that `Results` reads later, and that running the sweep again may replace."""
        stored = [
            path
            for pattern in (self.winner_tables("*"), self.compared_states("*"))
            for path in self.store.glob(pattern.name)
        ]
        return [*map(self.table, TABLES), *stored, *self.path.glob(f"winner/**/{BEST_POLICY_FILE}")]

    def _derived_files(self) -> list[Path]:
        patterns = ("winner/group*/env*/", "winner/group*/", "winner/env*/", "winner/")
        places = [place for pattern in patterns for place in sorted(self.path.glob(pattern))]
        policies = [place / name for place in places for name in WINNER_FILES]
        compared = sorted(self.store.glob(self.compared_states("*").name))
        return [self.report, self.resolved_sweep_file, *map(self.picture, PICTURES), *policies, *compared]

    def portable_files(self) -> list[Path]:
        """A copy of these is a results folder in all but its packs. The summary is last: it says that all is there."""
        stored = [self.protocol, *sorted(self.store.glob("*.npz"))]
        paths = [
            *map(self.table, TABLES),
            self.sweep_file,
            *self._derived_files(),
            *stored,
            self.solution_summary,
            self.summary,
        ]
        return [path for path in paths if path.exists()]

    def remove_derived_files(self, keep: Path | None = None) -> None:
        """What an earlier run wrote and the next may not. The user's own files stay, as does `keep`."""
        for path in self._derived_files():
            if keep and path.resolve() == keep.resolve():
                continue
            path.unlink(missing_ok=True)
            if path.parent != self.path:
                with suppress(OSError):
                    path.parent.rmdir()

    def remove_rankings(self) -> None:
        """The three tables, and the winner's Q-tables. The packs stay."""
        for path in [*map(self.table, TABLES), *self.store.glob(self.winner_tables("*").name)]:
            path.unlink(missing_ok=True)

    def remove_solved_policies(self) -> None:
        for pattern in (OPTIMAL_FILES[1], f"env*-{OPTIMAL_FILES[1]}"):
            for path in self.solution.glob(pattern):
                path.unlink()

    def remove_partial_files(self) -> None:
        for path in self.path.rglob(PARTIAL_FILES):
            path.unlink()

    def read_summary(self) -> dict[str, Any]:
        return json.loads(self.summary.read_bytes())

    def write_summary(self, summary: Mapping[str, Any]) -> None:
        write_json(self.summary, {"format_version": FORMAT_VERSION, **with_messages_hidden(summary)})

    def read_protocol(self) -> dict[str, Any]:
        return json.loads(self.protocol.read_bytes())

    def has_networks(self) -> bool:
        """Among its results. Only then do its agents have a device."""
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
        """The .npz that `Table.save` or `Simulator.save` writes. A table's also has its optimal values and policy."""
        with replacing(self.environment(index)) as file:
            save(file, **extra)

    def write_sweep_file(self, text: str, beside: bool) -> None:
        write_text(self.resolved_sweep_file if beside else self.sweep_file, text)


@contextmanager
def reading_outputs() -> Iterator[None]:
    """For files that a sweep writes again if they are gone."""
    try:
        yield
    except OSError as error:
        raise ResultsError(f"{error.filename} is missing. Run the sweep again to restore it.") from error


def without_nan(value: Any) -> Any:
    """For JSON, in which an undefined number is null."""
    if isinstance(value, dict):
        return {key: without_nan(each) for key, each in value.items()}
    if isinstance(value, list | tuple):
        return [without_nan(each) for each in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value


# Packs: store/packs/ENVIRONMENT-PHASE-FIRST_SEED-STOP_SEED-HASH.npz. One that is under way is in store/checkpoints.


@dataclass(frozen=True)
class PackFile:
    """Agents' columns are [setting, seed]. Curves are [setting, point], over the whole range of seeds."""

    path: Path
    environment: int
    phase: str
    seeds: range
    ids: Array
    device: str
    network_version: int
    protocol: str  # a hash of the one that it was trained under; empty in a pack of an earlier release

    @classmethod
    def new(
        cls,
        place: Path,
        environment: int,
        phase: str,
        seeds: range,
        ids: Array,
        device: str,
        network_version: int,
        protocol: str,
    ) -> "PackFile":
        digest = hashlib.sha256(protocol.encode() + ids.tobytes()).hexdigest()[:16]
        path = place / f"{environment}-{phase}-{seeds.start}-{seeds.stop}-{digest}.npz"
        return cls(path, environment, phase, seeds, ids, device, network_version, protocol)

    @classmethod
    def open(cls, path: Path) -> "PackFile":
        """Raises one of DAMAGE where the file is damaged."""
        environment, phase, start, stop, _ = path.stem.split("-")
        with zipfile.ZipFile(path) as archive:
            if archive.testzip():
                raise zipfile.BadZipFile(path)
        with np.load(path) as file:
            made_by = str(file["device"]), int(file.get("network_version", 1)), str(file.get("protocol", ""))
            return cls(path, int(environment), phase, range(int(start), int(stop)), file["ids"], *made_by)

    def write(
        self, agents: Mapping[str, Array], curves: Mapping[str, Any], overflows: Sequence[str], q: Array | None
    ) -> None:
        """`q` is [setting, seed, state, action], for the first few seeds."""
        arrays: dict[str, Any] = {
            f"{name}.{field}": getattr(curves[name], field) for name in curves for field in CURVE_FIELDS
        }
        arrays |= agents
        if overflows:
            arrays["overflows"] = np.array(overflows)
        if q is not None:
            arrays["q"] = q
        self.write_arrays(arrays)

    def write_arrays(self, arrays: Mapping[str, Any]) -> None:
        with replacing(self.path) as file:
            np.savez(
                file,
                ids=self.ids,
                device=self.device,
                network_version=self.network_version,
                protocol=self.protocol,
                **arrays,
            )

    def state(self) -> dict[str, Array]:
        """Of a checkpoint. Only the version of qsweep that wrote it can go on from it."""
        with np.load(self.path) as file:
            return {name: file[name] for name in file if name not in ("ids", "device", "network_version", "protocol")}

    def q_tables(self) -> Array | None:
        with np.load(self.path) as file:
            return file.get("q")

    def agents(self, names: Sequence[str]) -> dict[str, Array]:
        with np.load(self.path) as file:
            return {name: file[name] for name in names}

    def overflows(self) -> list[str]:
        """The lines of a user's learner at which its agents diverged."""
        with np.load(self.path) as file:
            return file["overflows"].tolist() if "overflows" in file else []

    def curve(self, name: str) -> dict[str, Array]:
        with np.load(self.path) as file:
            return {field: file[f"{name}.{field}"] for field in CURVE_FIELDS}


def pack_paths(place: Path) -> list[Path]:
    return sorted(place.glob("*.npz"))


# Environments, and policies in them


class StoredEnvironment(NamedTuple):
    grid: list[str] | None
    action_names: list[str] | None
    optimal_values: Array
    optimal_policy: Array  # -1 where the agent never stands


def read_environment(path: Path) -> StoredEnvironment:
    with np.load(path) as file:
        header = json.loads(file["header"].tobytes())
        return StoredEnvironment(header["grid"], header["action_names"], file["optimal_values"], file["optimal_policy"])


def read_header(path: Path) -> dict[str, Any]:
    """Of an environment. A simulator's has `kind`, `dimensions` and `action_names`."""
    with np.load(path) as file:
        return json.loads(file["header"].tobytes())


class WinnerTables(NamedTuple):
    key: str  # the setting, the phase and the count of seeds
    q: Array  # [seed, state, action]
    # For a simulator: `x`, `y`, `chosen` and `values`, a map; or `observations`, `actions` and `rewards`, an episode.
    # For a game: `in_equilibrium` and `resists_deviation`, for each seed, and `deviation`, [period, player].
    picture: Mapping[str, Array] = {}

    @staticmethod
    def key_of(setting: str, phase: str, seeds: int) -> str:
        return f"{setting} {phase} {seeds}"

    @classmethod
    def read(cls, source: Path | IO[bytes]) -> "WinnerTables":
        with np.load(source) as file:
            return cls(str(file["key"]), file["q"], {name: file[name] for name in file if name not in ("key", "q")})

    def write(self, path: Path) -> None:
        with replacing(path) as file:
            arrays: dict[str, Any] = {"key": self.key, "q": self.q, **self.picture}
            np.savez(file, **arrays)


def write_players_policies(folder: Path, q: Array, states: Sequence[str], actions: Sequence[Sequence[Any]]) -> None:
    """Of one game. `q` is [player, state, action]."""
    greedy = q.argmax(axis=-1)
    for name, array in zip(POLICY_FILES[:2], (q, greedy), strict=True):
        with replacing(folder / name) as file:
            np.save(file, array)
    columns = {f"player {at + 1}": [str(own[each]) for each in greedy[at]] for at, own in enumerate(actions)}
    write_csv([pd.DataFrame({"state": states, **columns})], folder / POLICY_FILES[-1])


def write_network(folder: Path, layers: Sequence[tuple[Array, Array]]) -> None:
    arrays: dict[str, Any] = {}
    for number, (weights, biases) in enumerate(layers):
        arrays |= {f"weights_{number}": weights, f"biases_{number}": biases}
    with replacing(folder / NETWORK_FILE) as file:
        np.savez(file, **arrays)


def write_encoding(folder: Path, encoding: Mapping[str, Any]) -> None:
    write_json(folder / ENCODING_FILE, dict(encoding))


def write_json(path: Path, value: Any) -> None:
    write_text(path, json.dumps(without_nan(value), indent=2) + "\n")


def write_best_policy(folder: Path, save: Callable[[IO[bytes]], None], about: Mapping[str, Any]) -> None:
    write_json(folder / ABOUT_FILE, about)
    with replacing(folder / BEST_POLICY_FILE) as file:
        save(file)


def write_compared_states(folder: Path, shown: Path, states: pd.DataFrame, most_shown: int = 200) -> None:
    """All of them as CSV, and the first for the report."""
    if len(states):
        write_csv([states], folder / BEST_POLICY_TABLE)
    write_json(shown, states.head(most_shown).to_dict("split", index=False) | {"count": len(states)})


def policy_rows(policy: Array, values: Array, states: Iterable[Any], actions: Sequence[Any]) -> pd.DataFrame:
    """By name, for the states that have an action."""
    live = policy >= 0
    names = {"state": np.array(list(states), object)[live], "action": np.array(actions, object)[policy[live]]}
    return pd.DataFrame(names | {"value": values[live]})


def write_solution(folder: Folder, index: int, environments: int, rows: pd.DataFrame) -> None:
    write_csv([rows], folder.solution / f"{f'env{index + 1}-' * (environments > 1)}{OPTIMAL_FILES[1]}")


def write_optimal_policy(
    folder: Path, policy: Array, values: Array, states: Iterable[Any], actions: Sequence[Any]
) -> None:
    array_file, table_file = (folder / name for name in OPTIMAL_FILES)
    with replacing(array_file) as file:
        np.save(file, policy)
    write_csv([policy_rows(policy, values, states, actions)], table_file)


def write_policy(folder: Path, q: Array, policy: Array | None, states: Iterable[Any], actions: Sequence[Any]) -> None:
    """`policy.npy` has one action a state, the first of any that tie; `policy_probabilities.npy` is what was scored."""
    *array_files, q_file, policy_file = (folder / name for name in POLICY_FILES)
    arrays = [q] if policy is None else [q, np.where(policy.any(axis=1), policy.argmax(axis=1), -1), policy]
    for path, array in zip(array_files, arrays, strict=False):
        with replacing(path) as file:
            np.save(file, array)
    if q.size > MOST_CSV_CELLS:
        return
    # As objects: an array of text gives every name the room of the longest.
    state_names, action_names = np.array(list(states), object), np.array(actions, object)
    values = pd.DataFrame(np.where(q > -np.inf, q, np.nan), columns=list(map(str, actions)))
    values.insert(0, "state", state_names, allow_duplicates=True)
    write_csv([values], q_file)
    if policy is None:
        return
    state, action = np.nonzero(policy)
    rows = {"state": state_names[state], "action": action_names[action], "probability": policy[state, action]}
    write_csv([pd.DataFrame(rows)], policy_file)


# The three Parquet files


def _labels(names: list[str], rows: Array) -> pa.Array:
    return pa.DictionaryArray.from_arrays(pa.array(rows.astype(np.int32), mask=rows < 0), pa.array(names, pa.string()))


def _keys(env: str, settings: list[str], phase: str, rows: Array) -> dict[str, pa.Array]:
    return {"env": _labels([env], 0 * rows), "setting": _labels(settings, rows), "phase": _labels([phase], 0 * rows)}


def agent_rows(
    env: str,
    settings: list[str],
    phase: str,
    counts: Mapping[str, Array],
    metrics: Mapping[str, Array],
    flags: Mapping[str, Array],
    on_gpu: Array | None,
) -> pa.Table:
    """Columns are [setting, seed]. `on_gpu` is 1 or 0 for a network and -1 for other agents; None with no networks."""
    seeds = counts["steps"].shape[1]
    table = pa.table(
        {
            **_keys(env, settings, phase, np.repeat(np.arange(len(settings)), seeds)),
            "seed": np.tile(np.arange(seeds), len(settings)),
            **{name: counts[name].ravel() for name in ("steps", "episodes")},
            **{name: pa.array(each.astype(np.float64).ravel(), from_pandas=True) for name, each in metrics.items()},
            **{name: each.ravel() for name, each in flags.items()},
            **({} if on_gpu is None else {"device": _labels(["cpu", "cuda"], on_gpu.ravel())}),
        }
    )
    # A column that cannot be null is faster to write.
    fields = [each.with_nullable(each.name in (*metrics, "device")) for each in table.schema]
    return pa.table(table.columns, schema=pa.schema(fields))


def curve_rows(env: str, settings: list[str], phase: str, name: str, x: Array, **moments: Array) -> pa.Table:
    """`moments` are the other CURVE_FIELDS, each [setting, point]."""
    rows, offsets = np.arange(len(settings)), np.arange(len(settings) + 1, dtype=np.int32) * len(x)
    points = {"x": np.tile(x, len(rows)), **moments}
    lists = {
        field: pa.ListArray.from_arrays(offsets, pa.array(points[field].ravel(), from_pandas=True))
        for field in CURVE_FIELDS
    }
    return pa.table({**_keys(env, settings, phase, rows), "curve": _labels([name], 0 * rows), **lists})


def write_rows(path: Path, tables: Iterator[pa.Table]) -> None:
    first = next(tables)
    # Without Arrow's own schema, the labels read back as plain text and not as categories.
    labels = [name for name in LABELS if name in first.schema.names]
    options = {"store_schema": False, "use_dictionary": labels, "write_statistics": False, "write_batch_size": 2**16}
    with replacing(path) as file, pq.ParquetWriter(file, first.schema, **options) as writer:
        writer.write_table(first)
        for table in tables:
            writer.write_table(table)


def measured_rows(
    env: str, settings: list[str], seeds: int, means: Mapping[str, Array], low: Array, high: Array, undefined: Array
) -> pd.DataFrame:
    """What the search measured of some settings in one environment."""
    return pd.DataFrame(
        {"env": env, "setting": settings, "seeds": seeds, **means, "low": low, "high": high, "undefined": undefined}
    )


def write_settings(
    path: Path,
    ranked: list[str],
    parameters: Mapping[str, pd.Series],
    measured: list[pd.DataFrame],
    scaled: Any,
    confirmed: Any,
) -> None:
    """`parameters`, and the two intervals where there are any, are in the order of `ranked`."""
    described = pd.DataFrame({"rank": np.arange(1, len(ranked) + 1), **parameters})
    intervals = pd.DataFrame(index=described.index)
    for prefix, interval in (("score", scaled), ("confirm", confirmed)):
        for end, values in zip(("mean", "low", "high"), interval or (), strict=False):
            intervals[f"{prefix}_{end}"] = values
    rows = pd.concat(measured, ignore_index=True)
    places = pd.Index(ranked).get_indexer(rows.setting)
    order, keys = np.argsort(places, kind="stable"), ["env", "setting"]
    rows, places = rows.iloc[order], places[order]
    parts = rows[keys], described.iloc[places], rows.drop(columns=keys), intervals.iloc[places]
    frame = pd.concat([each.reset_index(drop=True) for each in parts], axis=1)
    with replacing(path) as file:
        frame.to_parquet(file, index=False, use_dictionary=["env"])
