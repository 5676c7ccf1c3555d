"""`qsweep replay`: train one stored agent again, from the results folder and any code that it names."""

from dataclasses import dataclass, fields, replace
from pathlib import Path

import pandas as pd

from analysis import Results, ResultsError
from analysis.format import Folder, read_header
from gpu_core import InputError, Simulator, Table, load_environment
from gpu_core.engine import (
    CORE_VERSION,
    NETWORK_VERSION,
    PHASES,
    Protocol,
    UserLearners,
    device_request,
    open_device,
    train_settings,
)
from gpu_core.parameters import Declarations, complete
from sweeps.environments import environment_of
from sweeps.spec.document import read_document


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
    if setting is None and results.summary["complete"] and not results.best:
        raise InputError(f"the sweep in {results.folder} has no winner. Give --setting.")
    setting = results.settings.setting[0] if setting is None else results.find(setting)[0]
    rows = results.rows_of("agents", [setting])
    phases = [each for each in PHASES.names if each in set(rows.phase)]
    phase = phases[-1] if phase is None else PHASES.check("phase", phase)
    if phase not in phases:
        raise InputError(f"phase is '{phase}', but setting {setting} has only {', '.join(phases)}.")
    rows = rows[(rows.phase == phase) & (rows.env == env)]
    if seed not in set(rows.seed):
        raise InputError(f"seed is {seed}, but must be from 0 to {rows.seed.max()} in phase {phase}.")
    return rows[rows.seed == seed].iloc[0]


def _declarations_for(results: Results, algorithm: str) -> Declarations:
    """A user's learner is read from its file again, and must still be the rule that was trained."""
    stored = results.summary.get("learners", {}).get(algorithm)
    if stored is None:
        return Declarations(has_tilings=True)
    file, (module, _, name) = Path(stored["file"]), algorithm.rpartition(":")
    if module == "__main__" or not file.is_file():
        raise InputError(f"{algorithm} was defined in {file}, which is no module that can be imported here.")
    learners = UserLearners(file.parent)
    learners.name(reference := f"{file.name}:{name}")
    if (found := learners.found[reference]).digest != stored["digest"]:
        raise InputError(f"{algorithm} has been changed in {file} since the sweep. Restore it to replay this agent.")
    return Declarations([replace(found, name=algorithm)], has_tilings=True)


def _environment(results: Results, index: int) -> Table | Simulator:
    """The folder holds a table. A simulator is read from its file again, and must still be what was trained on."""
    folder, sweep, name = Folder(results.folder), results.summary["sweep"], results.environments[index]
    if "kind" not in read_header(folder.environment(index)):
        with folder.environment(index).open("rb") as file:
            return Table.read(file)
    env = sweep["env"][index] if isinstance(sweep["env"], list) else sweep["env"]
    if (env if isinstance(env, str) else env.get("python", "")).startswith("<"):
        raise InputError(f"env {name} was given as an object, which the folder cannot hold. Name it as module:Class.")
    simulator = load_environment(env, folder=read_document(folder.sweep_file).folder, random_seed=sweep["random_seed"])
    if simulator.digest != results.summary["environments"][index]["table"]:
        raise InputError(f"env {name} has been changed since the sweep. Restore it to replay this agent.")
    return simulator


def _check_version(results: Results, name: str, stored: int, own: int) -> None:
    if stored != own:
        raise InputError(
            f"{results.folder} has {name} {stored}, and this qsweep has {own}. "
            f"Replay it with the qsweep that wrote it, of version {results.summary['versions']['qsweep']}."
        )


def replay(
    results: Results, setting: str | None, phase: str | None, seed: int, env: str | None, device: str, out: Path | None
) -> Replay:
    env = results.environment(env) or results.environments[0]
    stored, index = _find_agent(results, setting, phase, seed, env), results.environments.index(env)
    folder = Folder(results.folder)
    try:
        recorded = folder.read_protocol()
        loaded = _environment(results, index)
    except OSError as error:
        raise ResultsError(f"{error.filename} is missing. Run the sweep again to restore it.") from error
    protocol = Protocol(**{field.name: recorded["environments"][index].get(field.name) for field in fields(Protocol)})
    row = results.settings[results.settings.setting == stored.setting].iloc[0]
    parameters = {name: row[name] for name in results.parameters if not pd.isna(row[name])}
    columns = complete(parameters, _declarations_for(results, row.algorithm))
    _check_version(results, "core_version", recorded["core_version"], CORE_VERSION)
    if columns.algorithm.is_network:
        _check_version(results, "network_version", recorded.get("network_version", 1), NETWORK_VERSION)
    original = None if pd.isna(stored.get("device")) else stored["device"]
    device = "cpu" if (device, original) == ("auto", "cpu") else device
    trained = train_settings(
        loaded,
        protocol,
        columns,
        stored.phase,
        range(seed, seed + 1),
        open_device(device_request(device, [loaded])),
        True,
    )
    assert trained.q is not None

    place = out or folder.replayed_policy(stored.setting, stored.phase, seed, index, len(results.environments))
    environment_of(loaded, protocol).save_policy(place, trained.q[0, 0], parameters)
    compared = {name: (stored[name], values.item()) for name, values in trained.agents.items() if name in stored}
    return Replay(
        f"setting {stored.setting}, phase {stored.phase}, seed {seed}, {env}, on {trained.device}",
        compared,
        place,
        None if original == trained.device else original,
    )
