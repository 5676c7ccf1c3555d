"""Real Ray: started by the product, and as a job on a cluster."""

import pytest

import analysis
from tests.support.cluster import cluster
from tests.support.commands import assert_same_results, qsweep, run, sweep_file


@pytest.mark.parametrize("options", [[], ["--pack-size", 5]])
def test_tune_gives_the_in_process_results(device, options):
    expected = run(out="local", device="cpu")
    qsweep("run", sweep_file(), "--executor", "ray", "--device", device, "--out", "tune", "--no-track", *options)
    summary = analysis.load("tune").summary
    assert (summary["executor"], summary["device"]) == ("ray", device)
    assert_same_results("tune", expected)


def test_a_jobs_results_outlive_it(tmp_path_factory):
    expected = run(out=tmp_path_factory.mktemp("local"))
    with cluster("--num-cpus=2") as ray:
        assert "through Ray Tune" in ray.submit("run", sweep_file())
        assert_same_results(ray.home / "qsweep/results/small", expected)
        assert (ray.home / "qsweep/results/mlflow.db").exists()
