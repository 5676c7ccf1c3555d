"""`qsweep replay`: train one stored agent again, from the results folder and any code that it names."""

from collections.abc import Mapping
from dataclasses import dataclass, fields, replace
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd

from analysis import Results
from analysis.conditions import written_environment
from analysis.format import Folder, reading_outputs
from analysis.report import Focus
from analysis.stored_policies import environment_file
from gpu_core import InputError, Training
from gpu_core.engine import (
    CORE_VERSION,
    LEARNER_VERSION,
    NETWORK_VERSION,
    PHASES,
    SIMULATOR_VERSION,
    Protocol,
    TrainedIn,
    as_seen_from,
    device_request,
    open_device,
    train_settings,
)
from gpu_core.parameters import Columns, Declarations, complete
from sweeps.environments import Environment, Loaded, environment_of, restore
from sweeps.project_code import ProjectCode
from sweeps.spec.places import Places, with_kwargs
from sweeps.spec.training_choices import TrainingChoices, read_choices
from sweeps.spec.yaml_text import parse
from sweeps.storage.records import CHOICES, choice_key, identity_of


@dataclass(frozen=True)
class Replay:
    agent: str
    compared: dict[str, tuple[float, float]]  # each column, as stored and as replayed
    folder: Path
    elsewhere: str | None  # the device that trained a network, where it is not the one that replayed it

    @property
    def differing(self) -> list[str]:
        """The columns in which the replay is not what was stored."""
        return [
            name for name, (old, new) in self.compared.items() if old != new and not (pd.isna(old) and pd.isna(new))
        ]


def _phases_in(agents: pd.DataFrame) -> list[str]:
    """Return the phases that these agents have, in order."""
    return [phase for phase in PHASES.names if phase in set(agents.phase)]


def _find_agent(results: Results, setting: str | None, phase: str | None, seed: int, env: str) -> pd.Series:
    winner = results.winner(env)
    if setting is None and results.summary["complete"] and not winner:
        raise InputError(f"the sweep in {results.folder} has no winner. Give --setting.")
    if setting is None:
        setting = winner["setting"] if winner else results.settings.setting[0]
    setting = results.find(setting)[0]
    rows = results.rows_of("agents", [setting])
    rows = rows[rows.env == env]
    if rows.empty:
        raise InputError(f"setting {setting} was not tried in {env}.")
    phases = _phases_in(rows)
    phase = phases[-1] if phase is None else PHASES.check("phase", phase)
    if phase not in phases:
        raise InputError(f"phase is '{phase}', but setting {setting} has only {', '.join(phases)}.")
    rows = rows[rows.phase == phase]
    if seed not in set(rows.seed):
        raise InputError(f"seed is {seed}, but must be from 0 to {rows.seed.max()} in phase {phase}.")
    return rows[rows.seed == seed].iloc[0]


def _learner(code: ProjectCode, algorithm: str) -> Any:
    stored_version = code.results.summary["versions"].get("learners", 1)
    _check_version(code.results, "learner_version", stored_version, LEARNER_VERSION)
    return code.learner(algorithm)


def _choices_of(summary: Mapping[str, Any]) -> TrainingChoices:
    """Read again the `env_` parameters that a sweep was written with."""
    declared = summary["declarations"]["parameters"]
    blocks = summary["sweep"]["parameters"]
    of_learners = [name for name in declared if not declared[name].get("is_of_environment")]
    on_grid = summary["sweep"]["method"] == "grid"
    return read_choices(blocks if isinstance(blocks, list) else [blocks], None, of_learners, on_grid)


def _places_of(summary: Mapping[str, Any], index: int, choices: TrainingChoices) -> Places:
    condition = summary["environments"][index].get("kwargs_of_condition", {})
    return Places.of(written_environment(summary, index), condition, summary["sweep"], choices.kwargs)


def scoring_keys(summary: Mapping[str, Any], index: int) -> Mapping[str, Any]:
    """Return the keys of one of the environments in which a sweep scored its agents."""
    return _places_of(summary, index, _choices_of(summary)).scoring


def stored_protocol(results: Results, index: int) -> Protocol:
    with reading_outputs():
        scoring = Folder(results.folder).read_protocol()["environments"][index]
    return Protocol(**{field.name: scoring.get(field.name) for field in fields(Protocol)})


def _environment_from_code(code: ProjectCode, index: int) -> Loaded:
    """Build again an environment that the folder does not hold. It must be as it was."""
    summary = code.results.summary
    stored_version = Folder(code.results.folder).read_protocol().get("simulator_version", 1)
    _check_version(code.results, "simulator_version", stored_version, SIMULATOR_VERSION)
    described = summary["environments"][index]
    return code.environment(scoring_keys(summary, index), described["name"], described["table"])


def _with_training(code: ProjectCode, index: int, scored: Any, choices: TrainingChoices, columns: Columns) -> Loaded:
    """Return the environment that scores, made to say where one setting trained, if that was elsewhere."""
    summary = code.results.summary
    described = summary["environments"][index]
    if not (choices.names or "trained_in" in described):
        return scored
    keys = _places_of(summary, index, choices).training
    if choices.names:
        choice = tuple(columns[name][0].item() for name in choices.names)
        keys = with_kwargs(keys, choices.kwargs_of(choice))
        recorded = Folder(code.results.folder).read_protocol()[CHOICES]
        digest = recorded[choice_key(identity_of(described), choices.names, choice)]
    else:
        digest = described["trained_in"]["table"]
    trained = code.environment(keys, described["name"], digest)
    return replace(as_seen_from(trained, scored), trained_in=TrainedIn(trained))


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
        folder = Folder(results.folder)
        choices = _choices_of(results.summary)
        with reading_outputs():
            recorded = folder.read_protocol()
            path = environment_file(results.folder, results.summary, index)
            loaded = restore(path, partial(_environment_from_code, code, index))
        protocol = stored_protocol(results, index)
        row = results.settings[results.settings.setting == setting].iloc[0]
        parameters = {name: row[name] for name in results.parameters if not pd.isna(row[name])}
        named = {value for name, value in parameters.items() if name.endswith("algorithm")}
        users = [_learner(code, name) for name in results.summary.get("learners", {}) if name in named]
        declared = Declarations(users, has_tilings=True, given=parameters, of_environment=choices.allowed)
        columns = complete(parameters, declared)
        loaded = _with_training(code, index, loaded, choices, columns)
        _check_version(results, "core_version", recorded["core_version"], CORE_VERSION)
        if columns.algorithm.is_network:
            _check_version(results, "network_version", recorded.get("network_version", 1), NETWORK_VERSION)
        return cls(environment_of(loaded, protocol, declared), parameters, columns)

    def train(self, phase: str, seeds: range, device: str) -> Training:
        loaded = self.environment.loaded
        opened = open_device(device_request(device, [loaded]))
        return train_settings(loaded, self.environment.protocol, self.columns, phase, seeds, opened, q_tables=True)


def study_again(results: Results, choice: str, base_dir: str | Path | None = None) -> Focus:
    """Play one setting's games again for `qsweep report --setting`, since a folder keeps only the winner's."""
    if not results.declared.studies_play:
        raise InputError(f"setting is given, but it chooses whose games to show, and {results.folder} has no games.")
    setting = results.find(as_choice(choice))[0]
    agents = results.rows_of("agents", [setting])
    # Each condition has finalists of its own, so a phase may have this setting in only some.
    everywhere = agents.groupby("phase").filter(lambda rows: rows.env.nunique() == len(results.environments))
    if everywhere.empty:
        raise InputError(f"setting {setting[:8]} was not tried in every condition.")
    phase = _phases_in(everywhere)[-1]
    if diverged := int(agents.diverged[agents.phase == phase].sum()):
        raise InputError(f"setting {setting[:8]} has no play to show, since {diverged:,} of its games diverged.")
    code = ProjectCode.of(results, base_dir)
    studies = []
    for index in range(len(results.environments)):
        with code.as_current_folder():
            stored = Stored.of(code, setting, index)
        games = min(agents.seed[agents.phase == phase].nunique(), stored.environment.kept_tables(stored.columns))
        trained = stored.train(phase, range(games), "auto")
        assert trained.q is not None
        studies.append(stored.environment.review(stored.parameters, trained.__getitem__, trained.q[0], False).picture)
    return Focus(setting, phase, studies)


def as_choice(text: str) -> str | dict[str, Any]:
    """Read the beginning of an id, or values as in alpha=0.15,epsilon_decay=4e-6."""
    if "=" not in text:
        return text
    pairs = (assignment.partition("=") for assignment in text.replace(",", " ").split())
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
    index = results.environments.index(env)
    stored = _find_agent(results, setting, phase, seed, env)
    original = None if pd.isna(stored.get("device")) else stored["device"]
    if device == "auto" and original == "cpu":
        device = "cpu"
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
