"""Jobs and faults on a real cluster: a head that has no CPUs for trials, worker nodes, and token authentication."""

import json
import subprocess
from pathlib import Path

import psutil
import pytest

import analysis
from benchmarks import faults
from tests.support.cluster import cluster
from tests.support.commands import (
    FAILING_PACK,
    QSWEEP,
    agents_in,
    assert_same_results,
    free_port,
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
# A node's GPU is only a number, so its workers are given the CPU under the GPU's name.
PRETEND_GPU = """
import dataclasses
from gpu_core.backends import devices
devices._cuda_device = lambda: dataclasses.replace(devices.open_device("cpu"), kind="cuda")
"""
# The first worker on a GPU to take up a pack dies.
DIES_ONCE = """
import contextlib, os
from gpu_core import task_run
def slices(run, slices=task_run.TaskRun.slices):
    if run.device.kind == "cuda":
        with contextlib.suppress(FileExistsError):
            os.mkdir({mark!r})
            os._exit(1)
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


@pytest.mark.thorough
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


@pytest.mark.thorough
def test_a_gpus_trial_holds_several_kernels_and_a_stepped_environment_gets_the_cpu(ray, tmp_path):
    from ray.tune import ExperimentAnalysis

    dying = DIES_ONCE.format(mark=str(tmp_path / "died"))
    node = ray.add_node(gpus=2, **with_startup_code(tmp_path, PRETEND_GPU + dying))
    changes = {"env": [{"id": "CartPole-v1", "compile": False}, "MountainCar-v0"], "steps": 200, "seeds": 2}
    changes |= {"eval_points": 1, "eval_episodes": 1, "parameters": {"bins": [2, 3, 4, 5]}}
    on(ray, sweep_file(changes), "--out", "out", "--device", "cuda", status=0)
    kill_tree(node)
    assert_same_results("out", run(changes, "local"))
    configs = [trial.config for trial in ExperimentAnalysis(str(Path("out/store/tune").absolute())).trials]
    trials = sorted((config["device"], config["env"], config["packs"]) for config in configs)
    # The trial whose worker died kept one of its packs, and the other got a trial of its own.
    on_gpus = [("cuda", "MountainCar-v0", packs) for packs in (1, 2, 2)]
    assert trials == [("cpu", "CartPole-v1", 1)] * 4 + on_gpus


@pytest.mark.thorough
def test_a_lost_node_with_idle_slots_costs_its_pack_one_attempt(ray, tmp_path):
    """Four trials have finished, and their actors wait on the node for the next round, when it is lost."""
    hold, waiting = tmp_path / "hold", tmp_path / "waiting"
    hold.write_text("6")
    changes = {"confirm": {"top": 1, "final_seeds": 1}}
    held = HELD.format(hold=str(hold), waiting=str(waiting), packs=str(tmp_path / "out/store/packs"))
    node = ray.add_node(cpus=4, **with_startup_code(tmp_path, held))
    command = [*QSWEEP, "run", sweep_file(changes), "--no-track", "--out", "out", "--pack-size", 6, "--device", "cpu"]
    with running(command, env=ray.env | {"RAY_ADDRESS": ray.address}, stdout=subprocess.PIPE) as driver:
        wait_until(waiting.exists)
        kill_tree(node)
        hold.unlink()
        node = ray.add_node()
        assert driver.wait(120) == 0
    kill_tree(node)
    assert_same_results("out", run(changes, "undisturbed"))
    [errors] = Path("out/store/tune").glob("final_*/error.txt")
    assert errors.read_text().count("Failure #") == 1


@pytest.mark.thorough
def test_kills_at_random_moments_change_no_result(ray):
    tally = faults.kill_at_random(ray, ["worker", "node", "driver"], seed=0, steps=2 * 10**6, calm=4)
    assert sum(tally.kills.values()) == 3 and tally.sweeps == tally.same == tally.one_parent >= 1


@pytest.mark.thorough
def test_an_autoscaler_adds_a_gpu_node_to_a_cluster_that_has_none(tmp_path):
    kinds = {
        "ray.head.default": {"resources": {"CPU": 0}, "node_config": {}, "max_workers": 0},
        "gpu": {
            "resources": {"CPU": 1, "GPU": 1, "object_store_memory": 2 * 10**8},
            "node_config": {},
            "max_workers": 1,
        },
    }
    provider = {"type": "fake_multinode", "use_node_id_as_ip": True, "disable_node_updaters": True}
    provider |= {"disable_launch_config_check": True, "gcs_address": f"127.0.0.1:{(port := free_port())}"}
    config = {"cluster_name": "fake", "max_workers": 1, "provider": provider, "available_node_types": kinds}
    config |= {"head_node_type": "ray.head.default", "auth": {}, "docker": {}, "file_mounts": {}}
    config |= {name: [] for name in ("cluster_synced_files", "initialization_commands", "rsync_exclude")}
    config |= {f"{node}_{name}_commands": [] for node in ("head", "worker") for name in ("setup", "start_ray")}
    Path("autoscaler.json").write_text(json.dumps(config | {"setup_commands": [], "idle_timeout_minutes": 5}))
    variables = {"RAY_FAKE_CLUSTER": "1", "AUTOSCALER_UPDATE_INTERVAL_S": "1", "RAY_enable_autoscaler_v2": "0"}
    variables |= with_startup_code(tmp_path, PRETEND_GPU)
    with cluster("--num-cpus=0", port=port, autoscaling_config=tmp_path / "autoscaler.json", **variables) as scaling:
        done = on(scaling, sweep_file(), "--device", "cuda", "--gpu-timeout", 100, "--out", "out", status=0)
    assert "has no GPU yet" in done.stdout and "cuda, 1 GPU through Ray Tune" in done.stdout
    assert_same_results("out", run(out="local"))
