"""Results in an S3 server on loopback."""

from pathlib import Path

import pytest

import analysis
from analysis import ResultsError
from gpu_core import InputError
from tests.support.commands import assert_same_results, interrupted_after, qsweep, run, sweep_file
from tests.support.s3 import address, on_another_machine


def test_a_sweep_goes_on_from_the_store_and_is_read_from_it(bucket, monkeypatch):
    interrupted_after(2, monkeypatch, {}, out=address("lake"), pack_size=6)
    on_another_machine()
    assert not analysis.load(address("lake")).summary["complete"]
    printed = qsweep("run", sweep_file(), "--out", address("lake"), "--no-track").stdout
    assert "Folder      s3://sweeps/lake" in printed and "secret" not in printed and not Path("s3:").exists()
    on_another_machine()
    results = analysis.load(address("lake"))
    assert results.summary["agents_trained"] == 24
    assert_same_results(results, run())
    keys = {each.key for each in bucket.objects.filter(Prefix="lake/")}
    assert {"lake/report.html", "lake/winner/policy.csv"} <= keys and not any("lock" in key for key in keys)
    qsweep("report", address("lake"), "--out", "page.html")
    assert results.best["setting"][:8] in Path("page.html").read_text()
    exported = analysis.export_csv(results)
    # Widened by a machine that has read it before.
    run({"seeds": 8}, out=address("lake"))
    assert analysis.load(address("lake")).summary["agents"] == 48 and all(path.exists() for path in exported)


def test_a_sweep_that_was_removed_from_the_store_is_not_revived_from_the_cache(bucket):
    run(out=address("removed"))
    bucket.objects.filter(Prefix="removed/").delete()
    with pytest.raises(ResultsError, match="is not a results folder"):
        analysis.load(address("removed"))
    assert run({"steps": 100}, out=address("removed")).summary["agents_trained"] == 36


def test_addresses_that_cannot_take_the_sweep_are_refused(bucket):
    bucket.put_object(Key="other/notes.txt", Body=b"mine")
    with pytest.raises(ResultsError, match="is not empty"):
        run(out=address("other"))
    run(out=address("taken"))
    with pytest.raises(InputError, match=r"out is s3://sweeps/taken.*another protocol"):
        run({"steps": 100}, out=address("taken"))
    with pytest.raises(ResultsError, match="no object store's address"):
        run(out="ftp://127.0.0.1/lake")
    done = qsweep("run", sweep_file(), "--no-track", "--out", address("x").replace("sweeps", "absent"), status=1)
    assert "s3://absent/x" in done.stderr and "secret" not in done.stderr
