"""`qsweep track`: bring MLflow up to date with a results folder."""

from pathlib import Path

import analysis
from analysis.mlflow_store import without_password
from gpu_core.errors import InputError
from sweeps.cli.terminal import Terminal
from sweeps.errors import SweepError
from sweeps.spec.sweep import read_runs
from sweeps.storage.lock import locked
from sweeps.storage.summary import write_summary
from sweeps.storage.writer import write_report
from sweeps.tracking.addresses import links, resolve_uri
from sweeps.tracking.client import tracking_lock
from sweeps.tracking.runs import SweepRuns


def sync_folder(folder: Path, tracking_uri: str | None, runs: str | None, terminal: Terminal) -> None:
    uri, results = resolve_uri(tracking_uri), analysis.load(folder)
    folder, summary = results.folder, results.summary
    count = (
        summary["sweep"]["track"]["runs"]
        if runs is None
        else read_runs("--runs", int(runs) if runs.isdecimal() else runs)
    )
    if not summary["complete"]:
        raise InputError(f"the sweep in {folder} is not complete. Run it again to finish it.")
    with locked(folder), tracking_lock(folder):
        if not (folder / "figures/curves.png").exists():
            write_report(results, pictures=True)
        try:
            sweep = SweepRuns(uri, folder, summary)
            write_summary(folder, summary | {"mlflow_run_id": sweep.parent.run_id})
            sweep.send_runs(results, count)
            sweep.send_files(results)
            sweep.set_status("FINISHED")
            found = links(sweep.client, uri, sweep.parent.run_id)
        except Exception as error:  # MLflow, its database and its artifact store each fail in their own way
            raise SweepError(without_password(f"MLflow at {uri} did not get the results: {error}")) from error
    terminal.tracked(found, None, folder, uri)
