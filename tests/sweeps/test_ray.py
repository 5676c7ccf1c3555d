"""Real Ray: started by the product, and as a job on a cluster."""

import analysis
from tests.support.cluster import cluster
from tests.support.commands import assert_same_results, qsweep, run, sweep_file


def test_tune_gives_the_in_process_results(device):
    search = {"method": "tpe", "samples": 40, "seeds": 12, "halving": "seeds", "confirm": {"top": 3}}
    search["parameters"] = {"alpha": {"min": 0.1, "max": 1}, "epsilon": [0.2, 1]}
    options = ["--executor", "ray", "--device", device, "--out", "tune", "--no-track", "--pack-size", 50]
    qsweep("run", sweep_file(search), *options)
    summary = analysis.load("tune").summary
    assert (summary["executor"], summary["device"]) == ("ray", device)
    assert_same_results("tune", run(search, device="cpu"))


def test_a_jobs_results_outlive_it(tmp_path_factory):
    expected = run(out=tmp_path_factory.mktemp("local"))
    with cluster("--num-cpus=2") as ray:
        assert "through Ray Tune" in ray.submit("run", sweep_file())
        assert_same_results(ray.home / "qsweep/results/small", expected)
        assert (ray.home / "qsweep/results/mlflow.db").exists()
