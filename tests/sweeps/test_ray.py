"""Real Ray: started by the product."""

import analysis
from tests.support.commands import assert_same_results, qsweep, run, sweep_file


def test_tune_gives_the_in_process_results(device):
    search = {"method": "tpe", "samples": 40, "seeds": 12, "halving": "seeds", "confirm": {"top": 3}}
    search["parameters"] = {"alpha": {"min": 0.1, "max": 1}, "epsilon": [0.2, 1]}
    options = ["--executor", "ray", "--device", device, "--out", "tune", "--no-track", "--pack-size", 50]
    options += ["--gpus-per-trial", 0.25] if device == "cuda" else []
    qsweep("run", sweep_file(search), *options)
    summary = analysis.load("tune").summary
    assert (summary["executor"], summary["device"]) == ("ray", device)
    assert_same_results("tune", run(search, device="cpu"))
