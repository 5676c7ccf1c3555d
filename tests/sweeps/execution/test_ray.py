"""Real Ray: started by the product."""

import inspect
import re
from pathlib import Path

import pytest

import analysis
from sweeps.execution import ray_private
from tests.support.commands import assert_same_results, environment, free_port, qsweep, run, sweep_file


def test_tune_gives_the_in_process_results(device):
    search = {"method": "tpe", "samples": 40, "seeds": 12, "halving": "seeds", "confirm": {"top": 3}}
    search["parameters"] = {"alpha": {"min": 0.1, "max": 1}, "epsilon": [0.2, 1]}
    options = ["--executor", "ray", "--device", device, "--out", "tune", "--no-track", "--pack-size", 50]
    options += ["--gpus-per-trial", 0.25] if device == "cuda" else []
    # As Ray's own guide leaves it in the shell. Nothing listens there.
    qsweep("run", sweep_file(search), *options, env=environment(RAY_ADDRESS=f"http://127.0.0.1:{free_port()}"))
    summary = analysis.load("tune").summary
    assert (summary["executor"], summary["device"]) == ("ray", device)
    assert_same_results("tune", run(search, device="cpu"))

    from ray.tune import ExperimentAnalysis

    trials = ExperimentAnalysis(str(Path("tune/store/tune").absolute())).trials
    assert {(trial.status, trial.last_result["progress"]) for trial in trials} == {("TERMINATED", 1)}
    assert sum(trial.config["settings"] * trial.config["seeds"] for trial in trials) == summary["agents"]
    finals = [trial for trial in trials if trial.config["phase"] == "final"]
    total = sum(trial.last_result["best_greedy_return"] * trial.config["seeds"] for trial in finals)
    assert total / summary["best"]["seeds"] == pytest.approx(summary["best"]["mean"])
    assert all(trial.config["parameters"] == summary["best"]["parameters"] for trial in finals)


def test_rays_private_names_are_as_we_use_them():
    """If this fails, Ray has changed them: mend sweeps/execution/ray_private.py."""
    from ray._private import node, ray_constants, services

    assert ray_constants.env_bool("QSWEEP_NEVER_SET", True) is True
    for constant, variable in ray_private.READ_ON_IMPORT.items():
        assert re.search(rf"{constant} = env_bool\(\s*(\w+|\"{variable}\"),", inspect.getsource(ray_constants))
        assert f'"{variable}"' in inspect.getsource(ray_constants)
    # The node must look the function up in its module when it calls it, and take two values from it.
    assert re.search(r"\w+, \w+ = ray\._private\.services\.start_api_server\(", inspect.getsource(node))
    assert callable(services.start_api_server)


def test_ray_client_is_refused():
    done = qsweep("run", sweep_file(), "--no-track", status=2, env=environment(RAY_ADDRESS="ray://127.0.0.1:1"))
    assert "cannot work through Ray Client" in done.stderr
