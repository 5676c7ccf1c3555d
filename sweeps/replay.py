"""`qsweep replay`: train one stored agent again, from the results folder and any code that it names."""

from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd

from analysis import Results
from analysis.format import Folder, read_header, reading_outputs
from analysis.report import Focus
from gpu_core import Game, InputError, Simulator, Table, Training
from gpu_core.engine import (
    CORE_VERSION,
    LEARNER_VERSION,
    NETWORK_VERSION,
    PHASES,
    SIMULATOR_VERSION,
    Protocol,
    device_request,
    open_device,
    train_settings,
)
from gpu_core.parameters import Columns, Declarations, complete
from sweeps.environments import Environment, environment_of
from sweeps.project_code import ProjectCode
from sweeps.spec.yaml_text import parse


@dataclass(frozen=True)
class Replay:
    agent: str
    compared: dict[str, tuple[float, float]]  # each column, as stored and as replayed
    folder: Path
    elsewhere: str | None  # the device that trained a network, where it is not the one that replayed it

    @property
    def differing(self) -> list[str]:
        return [
            name for name, (old, new) in self.compared.items() if old != new and not (pd.isna(old) and pd.isna(new))
        ]


def _find_agent(results: Results, setting: str | None, phase: str | None, seed: int, env: str) -> pd.Series:
    winner = results.winner(env)
    if setting is None and results.summary["complete"] and not winner:
        raise InputError(f"the sweep in {results.folder} has no winner. Give --setting.")
    if setting is None:
        setting = winner["setting"] if winner else results.settings.setting[0]
    setting = results.find(setting)[0]
    rows = results.rows_of("agents", [setting])
    phases = [each for each in PHASES.names if each in set(rows.phase)]
    phase = phases[-1] if phase is None else PHASES.check("phase", phase)
    if phase not in phases:
        raise InputError(f"phase is '{phase}', but setting {setting} has only {', '.join(phases)}.")
    rows = rows[(rows.phase == phase) & (rows.env == env)]
    if seed not in set(rows.seed):
        raise InputError(f"seed is {seed}, but must be from 0 to {rows.seed.max()} in phase {phase}.")
    return rows[rows.seed == seed].iloc[0]


def _learner(code: ProjectCode, algorithm: str) -> Any:
    stored_version = code.results.summary["versions"].get("learners", 1)
    _check_version(code.results, "learner_version", stored_version, LEARNER_VERSION)
    return code.learner(algorithm)


def _environment(code: ProjectCode, index: int) -> Table | Simulator | Game:
    """The folder holds a table or a game. A simulator is read from its file again, and must be as it was."""
    folder = Folder(code.results.folder)
    if (kind := read_header(folder.environment(index)).get("kind", "table")) in ("table", "game"):
        with folder.environment(index).open("rb") as file:
            return Table.read(file) if kind == "table" else Game.read(file)
    stored_version = folder.read_protocol().get("simulator_version", 1)
    _check_version(code.results, "simulator_version", stored_version, SIMULATOR_VERSION)
    return code.simulator(index)


def _check_version(results: Results, name: str, stored: int, own: int) -> None:
    if stored != own:
        raise InputError(
            f"{results.folder} has {name} {stored}, and this qsweep has {own}: its arithmetic has changed. "
            f"Replay it with the qsweep that wrote it, of version {results.summary['versions']['qsweep']}."
        )


class Stored(NamedTuple):
    """A setting of a results folder, ready to be trained again."""

    environment: Environment
    parameters: dict[str, Any]
    columns: Columns

    @classmethod
    def of(cls, code: ProjectCode, setting: str, index: int) -> "Stored":
        results = code.results
        with reading_outputs():
            recorded, loaded = Folder(results.folder).read_protocol(), _environment(code, index)
        protocol = Protocol(**{each.name: recorded["environments"][index].get(each.name) for each in fields(Protocol)})
        row = results.settings[results.settings.setting == setting].iloc[0]
        parameters = {name: row[name] for name in results.parameters if not pd.isna(row[name])}
        named = {value for name, value in parameters.items() if name.endswith("algorithm")}
        users = [_learner(code, name) for name in results.summary.get("learners", {}) if name in named]
        columns = complete(parameters, Declarations(users, has_tilings=True, given=parameters))
        _check_version(results, "core_version", recorded["core_version"], CORE_VERSION)
        if columns.algorithm.is_network:
            _check_version(results, "network_version", recorded.get("network_version", 1), NETWORK_VERSION)
        return cls(environment_of(loaded, protocol), parameters, columns)

    def train(self, phase: str, seeds: range, device: str) -> Training:
        loaded, protocol = self.environment.loaded, self.environment.protocol
        return train_settings(
            loaded, protocol, self.columns, phase, seeds, open_device(device_request(device, [loaded])), True
        )


def study_again(results: Results, choice: str, base_dir: str | Path | None = None) -> Focus:
    """For `qsweep report --setting`. A folder keeps only the winner's tables, so these games are played again."""
    if not results.is_game:
        raise InputError(f"setting is given, but it chooses whose games to show, and {results.folder} has no games.")
    setting, studies = results.find(_as_choice(choice))[0], []
    agents = results.rows_of("agents", [setting])
    phase = next(each for each in reversed(PHASES.names) if each in set(agents.phase))
    if diverged := int(agents.diverged[agents.phase == phase].sum()):
        raise InputError(f"setting {setting[:8]} has no play to show, since {diverged:,} of its games diverged.")
    code = ProjectCode.of(results, base_dir)
    for index in range(len(results.environments)):
        with code.as_current_folder():
            stored = Stored.of(code, setting, index)
        games = min(agents.seed[agents.phase == phase].nunique(), stored.environment.kept_tables(stored.columns))
        trained = stored.train(phase, range(games), "auto")
        assert trained.q is not None
        studies.append(stored.environment.review(stored.parameters, trained.__getitem__, trained.q[0], False).picture)
    return Focus(setting, phase, studies)


def _as_choice(text: str) -> str | dict[str, Any]:
    """The beginning of an id, or values as in alpha=0.15,epsilon_decay=4e-6."""
    if "=" not in text:
        return text
    pairs = (each.partition("=") for each in text.replace(",", " ").split())
    return {name: parse(value, f"the setting's {name}")[0] for name, _, value in pairs}


def replay(
    results: Results,
    setting: str | None,
    phase: str | None,
    seed: int,
    env: str | None,
    device: str,
    out: Path | None,
    base_dir: str | Path | None = None,
) -> Replay:
    """Trains one agent again, and saves its policy. `base_dir` is a copy of the project whose code the sweep named."""
    code = ProjectCode.of(results, base_dir)
    env = results.environment(env) or results.environments[0]
    stored, index = _find_agent(results, setting, phase, seed, env), results.environments.index(env)
    original = None if pd.isna(stored.get("device")) else stored["device"]
    device = "cpu" if (device, original) == ("auto", "cpu") else device
    with code.as_current_folder():
        again = Stored.of(code, stored.setting, index)
        trained = again.train(stored.phase, range(seed, seed + 1), device)
    assert trained.q is not None

    place = out or Folder(results.folder).replayed_policy(
        stored.setting, stored.phase, seed, index, len(results.environments)
    )
    again.environment.save_policy(place, trained.q[0, 0], again.parameters)
    compared = {name: (stored[name], values.item()) for name, values in trained.agents.items() if name in stored}
    return Replay(
        f"setting {stored.setting}, phase {stored.phase}, seed {seed}, {env}, on {trained.device}",
        compared,
        place,
        None if original == trained.device else original,
    )
