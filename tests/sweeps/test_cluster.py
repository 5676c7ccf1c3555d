"""Jobs and faults on a real cluster: a head that has no CPUs for trials, worker nodes, and token authentication."""

import subprocess
from pathlib import Path

import psutil
import pytest

import analysis
from tests.support.cluster import cluster
from tests.support.commands import (
    FAILING_PACK,
    QSWEEP,
    agents_in,
    assert_same_results,
    kill_tree,
    qsweep,
    run,
    running,
    stored_packs,
    sweep_file,
    wait_until,
    with_startup_code,
)

# Packs wait while a file exists, so that a fault can be timed to land on one under way.
HELD = """
import os, time
from gpu_core import task_run
def slices(run, slices=task_run.TaskRun.slices):
    while os.path.exists({hold!r}) and len(os.listdir({packs!r})) >= int(open({hold!r}).read() or 0):
        open({waiting!r}, "w").write(str(os.getpid()))
        time.sleep(0.05)
    return slices(run)
task_run.TaskRun.slices = slices
"""


@pytest.fixture(scope="module")
def ray():
    with cluster("--num-cpus=0") as made:
        yield made


def on(ray, *arguments, status):
    return qsweep("run", *arguments, "--no-track", status=status, env=ray.env | {"RAY_ADDRESS": ray.address})


def test_a_job_survives_a_lost_worker_a_lost_node_and_being_stopped(ray, tmp_path_factory):
    scratch, folder = tmp_path_factory.mktemp("job"), ray.home / "qsweep/results/small"
    expected = run({"confirm": {"top": 2, "seeds": 6, "final_seeds": 6}}, scratch / "local")
    arguments = ["run", sweep_file({"confirm": {"top": 2, "seeds": 6, "final_seeds": 6}}), "--pack-size", 6]
    hold, waiting = scratch / "hold", scratch / "waiting"
    held = with_startup_code(
        scratch, HELD.format(hold=str(hold), waiting=str(waiting), packs=str(folder / "store/packs"))
    )

    def worker_held_after(packs, other_than=None):
        hold.write_text(str(packs))
        wait_until(lambda: len(stored_packs(folder)) >= packs or job.poll() is not None)
        assert job.poll() is None, job.stdout.read()
        waiting.unlink(missing_ok=True)
        return wait_until(
            lambda: waiting.exists() and (text := waiting.read_text()) != str(other_than) and int(text or 0)
        )

    hold.write_text("1")
    first = ray.add_node(**held)
    with running(ray.submit("first", *arguments), env=ray.env, stdout=subprocess.PIPE) as job:
        psutil.Process(worker := worker_held_after(1)).kill()
        worker = worker_held_after(3, worker)
        kill_tree(first)
        second = ray.add_node(**held)
        worker_held_after(5, worker)
        subprocess.run(ray.job_command("stop", "first"), env=ray.env, check=True, capture_output=True)
        assert "through Ray Tune" in job.communicate()[0]
    kept = stored_packs(folder)
    hold.unlink()
    subprocess.run(list(map(str, ray.submit("second", *arguments))), env=ray.env, check=True, timeout=300)
    kill_tree(second)

    results = analysis.load(folder)
    assert_same_results(results, expected)
    assert kept.items() <= stored_packs(folder).items()
    assert results.summary["agents_trained"] == results.summary["agents"] - agents_in(kept) > 0
    assert results.summary["mlflow_run_id"] and (folder.parent / "mlflow.db").exists()


def test_a_pack_that_always_fails_is_tried_three_times_and_the_rest_are_kept(ray, tmp_path):
    node = ray.add_node(**with_startup_code(tmp_path, FAILING_PACK.format(attempts=str(tmp_path / "log"))))
    changes = {"random_seed": 13, "parameters": {"alpha": [0.1, 0.9, 0.3]}}
    done = on(ray, sweep_file(changes), "--out", "out", "--pack-size", 6, status=1)
    kill_tree(node)
    assert "1 of 3 packs failed 3 times each. RuntimeError: the card fell off the bus" in done.stderr
    assert Path("log").read_text() == "\n" * 3 and not analysis.load("out").summary["complete"]
    finished = run(changes)
    assert finished.summary["agents_trained"] == 6
    assert_same_results(finished, run(changes, "undisturbed"))


def test_a_worker_with_another_version_is_refused(ray, tmp_path):
    other = with_startup_code(tmp_path, "from gpu_core import version; version.VERSION = '0.0.1'")
    node = ray.add_node(**other)
    done = on(ray, sweep_file(), "--out", "out", status=1)
    kill_tree(node)
    assert "has qsweep 0.0.1" in done.stderr and not stored_packs("out")


def test_a_gpu_that_never_joins_is_an_error(ray):
    done = on(ray, sweep_file(), "--device", "cuda", "--gpu-timeout", 1, status=2)
    assert "has no GPU yet" in done.stdout and "no GPU joined the Ray cluster in 1 s" in done.stderr
    assert not Path("results").exists()


def test_a_gpu_is_waited_for_and_one_that_cannot_be_used_is_an_error(ray, tmp_path):
    command = [*QSWEEP, "run", sweep_file(), "--no-track", "--device", "cuda", "--out", "out"]
    output = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
    with running(command, env=ray.env | {"RAY_ADDRESS": ray.address}, **output) as job:
        assert any("has no GPU yet" in line for line in job.stdout)
        node = ray.add_node(gpus=1, **with_startup_code(tmp_path, "import sys; sys.modules['cupy'] = None"))
        assert "cannot use the GPU that Ray gave it: cupy is not installed" in job.communicate(timeout=120)[0]
    kill_tree(node)
    assert job.returncode == 1 and not stored_packs("out")
