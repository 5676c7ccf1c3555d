"""Faults of the driver and of the disk. Each ends with an undisturbed run's results."""

import random
import signal
import subprocess
import sys
import time
from pathlib import Path

import filelock
import psutil
import pytest

import analysis
from analysis.format import Folder
from sweeps.storage.lock import locked
from sweeps.tracking.client import open_client
from tests.support.commands import (
    FAILING_PACK,
    QSWEEP,
    agents_in,
    assert_same_results,
    environment,
    qsweep,
    run,
    running,
    stored_packs,
    sweep_file,
    wait_until,
    with_startup_code,
)
from tests.support.mlflow_runs import children, empty_store

LONGER = {"steps": 400_000, "seeds": 32, "confirm": {"top": 4, "seeds": 32, "final_seeds": 64}}
PIPES = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
# The command, waiting at its last line, so that a signal sent late on a busy machine still finds it.
NEVER_LEAVES = """
import signal, sweeps.cli, sweeps.cli.terminal
sweeps.cli.terminal.Terminal.laps = lambda terminal: signal.pause()
sweeps.cli.main()
"""


def parents():
    client = open_client(f"sqlite:///{Path('results/mlflow.db').absolute()}")
    return client, client.search_runs(["1"], "tags.`qsweep.sweep` != ''")


def test_the_driver_is_interrupted_in_every_stage_and_goes_on():
    expected, moments = run(LONGER, "undisturbed"), random.Random(0)
    arguments = ["run", sweep_file(LONGER), "--out", "out", "--pack-size", 16, "--executor", "local"]
    folder = Path("out")

    def new(pattern):
        """A condition: one more file like this has been written."""
        before = {(path, path.stat().st_mtime_ns) for path in folder.glob(pattern)}
        return lambda: any((path, path.stat().st_mtime_ns) not in before for path in folder.glob(pattern))

    stages = [
        ("store/packs/*search*.npz", signal.SIGINT),
        ("store/packs/*search*.npz", signal.SIGKILL),
        ("store/packs/*confirm*.npz", signal.SIGTERM),
        ("store/packs/*confirm*.npz", signal.SIGKILL),
        ("agents.parquet", signal.SIGKILL),
        ("curves.parquet", signal.SIGINT),
        ("figures/policy.png", signal.SIGTERM),
        ("figures/policy.png", signal.SIGKILL),
    ]
    kept = {}
    for pattern, number in stages:
        (folder / pattern).unlink(missing_ok=True)  # a file that is as it should be is not written again
        written = new(pattern)
        with running([sys.executable, "-c", NEVER_LEAVES, *arguments], **PIPES) as driver:
            wait_until(lambda: _quietly(written))  # noqa: B023
            time.sleep(moments.uniform(0, 0.04))
            children_of_driver = psutil.Process(driver.pid).children(recursive=True)
            driver.send_signal(number)
            if number != signal.SIGKILL:
                assert "Run the same command again" in driver.communicate()[1] and driver.returncode == 130
                assert not any(map(psutil.Process.is_running, children_of_driver))
        assert kept.items() <= (kept := stored_packs(folder)).items()

    qsweep(*arguments)
    assert kept.items() <= stored_packs(folder).items() and agents_in(stored_packs(folder)) == len(expected.agents)
    assert_same_results(folder, expected)
    client, [parent] = parents()
    assert (parent.info.status, len(children(client, parent.info.run_id))) == ("FINISHED", 6)


def _quietly(condition):
    try:
        return condition()
    except FileNotFoundError:  # replaced while it was looked at
        return False


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGKILL])
def test_a_running_sweep_shows_progress_and_ends_killed(number):
    client = open_client(empty_store())
    endless = {"steps": 10**6, "seeds": 16, "parameters": {"alpha": {"min": 0.1, "max": 1, "count": 9999}}}
    with running([*QSWEEP, "run", sweep_file(endless), "--out", "out", "--pack-size", 32], **PIPES) as driver:
        # MLflow commits a batch's metrics, and then its tags, so the description is the one to wait for.
        described = "tags.`mlflow.note.content` LIKE '%Best so far: alpha=%'"
        [parent] = wait_until(lambda: client.search_runs(["1"], described))
        assert parent.info.status == "RUNNING" and parent.data.metrics["best_so_far"] > 0
        driver.send_signal(number)
        driver.wait()
        with filelock.FileLock(Folder(Path("out")).tracking_lock):
            assert client.get_run(parent.info.run_id).info.status == "KILLED"


@pytest.mark.parametrize("after_the_report", [False, True])
@pytest.mark.thorough(but_one_in=2)
def test_ctrl_c_while_child_runs_are_written_ends_killed(after_the_report):
    client = open_client(empty_store())
    many = {"steps": 100, "seeds": 2, "parameters": {"alpha": {"min": 0.1, "max": 1, "count": 9999}}}
    with running([*QSWEEP, "run", sweep_file(many | {"track": {"runs": "all"}})], **PIPES) as driver:
        wait_until(lambda: client.search_runs(["1"], "tags.`qsweep.setting` != ''", max_results=1))
        if after_the_report:  # the driver then has nothing left to do but wait for MLflow
            wait_until(lambda: analysis.load("results/small").summary["mlflow_run_id"])
            time.sleep(0.2)
        driver.send_signal(signal.SIGINT)
        assert driver.wait() == 130
    assert [parent.info.status for parent in parents()[1]] == ["KILLED"]


def test_a_failing_pack_in_process_fails_the_run_and_keeps_the_rest(tmp_path):
    empty_store()
    failing = environment(**with_startup_code(tmp_path, FAILING_PACK.format(attempts="log")))
    done = qsweep("run", sweep_file({"random_seed": 13}), "--out", "out", "--pack-size", 12, status=1, env=failing)
    assert "the card fell off the bus" in done.stderr and parents()[1][0].info.status == "FAILED"
    assert run({"random_seed": 13}).summary["agents_trained"] == 12


def test_a_damaged_pack_is_trained_again(capsys):
    run(pack_size=6)
    truncated, altered, *_ = stored_packs("out")
    truncated.write_bytes(truncated.read_bytes()[:1000])
    altered.write_bytes(altered.read_bytes()[:1500] + b"\xff" * 300 + altered.read_bytes()[1800:])
    again = run(quiet=False)
    assert again.summary["agents_trained"] == 12 and capsys.readouterr().out.count("is damaged") == 2
    assert_same_results(again, run(out="undisturbed"))


@pytest.mark.parametrize(("options", "status", "cause"), [("size=60k", 1, "No space left"), ("ro", 2, "Read-only")])
def test_a_full_or_read_only_disk(options, status, cause):
    Path("disk").mkdir()
    private = ["unshare", "--map-root-user", "--mount", "sh", "-c"]
    if subprocess.run(["sh", "-c", " ".join([*private, "'mount -t tmpfs none disk'"])], capture_output=True).returncode:
        pytest.skip("cannot mount a small disk here")
    script = f'mount -t tmpfs -o {options} none disk; "$@"; status=$?; cp -r disk copy; exit $status'
    command = [*QSWEEP, "run", sweep_file(), "--out", "disk/out", "--pack-size", "6", "--no-track"]
    done = subprocess.run([*private, script, "sh", *command], capture_output=True, text=True, env=environment())
    assert done.returncode == status and cause in done.stderr and "Traceback" not in done.stderr
    kept = agents_in(stored_packs("copy/out"))
    assert (kept > 0) == (status == 1)
    assert run(out="copy/out").summary["agents_trained"] == 36 - kept
    assert_same_results("copy/out", run())


def test_a_second_sweep_on_one_folder_is_refused():
    with locked(Folder(Path("out"))):
        assert "another qsweep is using" in qsweep("run", sweep_file(), "--out", "out", status=2).stderr


def test_two_sweeps_can_create_one_store_at_once():
    command = [*QSWEEP, "run", sweep_file(), "--out"]
    with running([*command, "one"], **PIPES) as one, running([*command, "two"], **PIPES) as two:
        assert (one.wait(), two.wait()) == (0, 0)
    finished = {run.info.run_id for run in parents()[1] if run.info.status == "FINISHED"}
    assert finished == {analysis.load(each).summary["mlflow_run_id"] for each in ("one", "two")}
