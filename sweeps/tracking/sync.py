"""`qsweep track`: bring MLflow up to date with a results folder."""

from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import filelock

import analysis
from analysis.format import Folder
from analysis.mlflow_store import FOR_CALLS, FOR_FILES, existing_store, mlflow_defaults
from analysis.redaction import without_password
from analysis.report import add_links, write_report
from analysis.wording import why_incomplete
from gpu_core import InputError
from sweeps.errors import SweepError
from sweeps.spec.sweep import read_runs
from sweeps.storage.lock import locked
from sweeps.tracking.client import open_client
from sweeps.tracking.destination import Destination
from sweeps.tracking.public_files import public_files
from sweeps.tracking.runs import SweepRuns, explain


def sync_folder(path: str | Path, destination: Destination, runs: str | None) -> tuple[dict[str, str], list[str]]:
    """Returns the links to the sweep, and its models' URIs."""
    results = analysis.load(path)
    folder = Folder(results.folder)
    summary = results.summary
    count = summary["sweep"]["track"]["runs"]
    if runs is not None:
        count = read_runs("--runs", int(runs) if runs.isdecimal() else runs)
    if not summary["complete"]:
        raise InputError(why_incomplete(folder.path, summary))
    if destination.registered_model:
        _check_has_model(results)
    with locked(folder), filelock.FileLock(folder.tracking_lock):
        # They differ where an earlier release stored a secret, which its report may then show.
        stored = folder.read_summary()
        report = None
        if not folder.picture("curves").exists() or stored != summary:
            report = write_report(results, pictures=True)
        try:
            sweep = SweepRuns(_where_it_was_sent(destination, summary["mlflow_run_id"]), folder, summary)
            folder.write_summary(stored | {"mlflow_run_id": sweep.parent.run_id})
            sweep.send_runs(results, count)
            add_links(results, sweep.links(), report)
            sweep.send_files(results)
            models = sweep.send_models(results)
            sweep.set_status("FINISHED")
            return sweep.links(), models
        except Exception as error:  # MLflow, its database and its artifact store each fail in their own way
            place = without_password(destination.uri)
            raise SweepError(f"MLflow at {place} did not get the results: {explain(error)}") from error


@mlflow_defaults(FOR_FILES)
def refresh_report(folder: Folder, destination: Destination) -> None:
    """Send a folder's report and solution to its MLflow run again. Raises SweepError where that fails."""
    run_id = folder.read_summary()["mlflow_run_id"]
    try:
        client = open_client(existing_store(destination.uri))
        for path, public in public_files(folder):
            if path in (folder.report, folder.solution_summary):
                within = path.parent.relative_to(folder.path)
                client.log_artifact(run_id, str(public), within.as_posix() if within.parts else None)
    except Exception as error:  # MLflow, its database and its artifact store each fail in their own way
        raise SweepError(f"MLflow at {without_password(destination.uri)} did not get it: {explain(error)}") from error


def _check_has_model(results: analysis.Results) -> None:
    for declared in results.declared.environments.values():
        if not declared.has_one_policy:
            raise InputError(
                f"--register-model is given, but the sweep in {results.folder} is of a {declared.noun}, which has no "
                "model."
            )
    if not any(map(results.winner, results.environments)):
        raise InputError(f"--register-model is given, but the sweep in {results.folder} has no winner.")


@mlflow_defaults(FOR_CALLS)
def _where_it_was_sent(destination: Destination, run_id: str | None) -> Destination:
    """Return the destination in the experiment of the sweep's run, unless an experiment is named."""
    if run_id is None or destination.experiment_id or destination.experiment_name:
        return destination
    client = open_client(destination.uri)
    from mlflow.exceptions import MlflowException

    with suppress(MlflowException):  # the run is in another store
        return replace(destination, experiment_id=client.get_run(run_id).info.experiment_id)
    return destination
