"""`--all` on Django under gunicorn, whose workers restart meanwhile, read by `go tool pprof`."""

import subprocess

import pytest

from support import pprof
from support.needs import need_program
from support.truth import assert_found

PORT = 8000  # in the test's own network namespace


@pytest.mark.slow
@pytest.mark.pythons("debian")
@pytest.mark.parametrize("flags", [[], ["--preload", "--threads", 2]], ids=["sync", "threads"])
def test_workers_that_restart(host, python, flags):
    host.spawn(need_program("gunicorn"), "--bind", f"127.0.0.1:{PORT}", "--workers", 2,
               "--max-requests", 6, *flags, "shop:application", stderr=subprocess.DEVNULL)
    client = host.start(python, "client.py", PORT, *["/catalogue", "/checkout"] * 12)
    recorder = host.recorder("--all", rate_hz=999)
    truths = client.turn()["truths"]
    recording = recorder.stop()

    workers = {str(truth["pid"]) for truth in truths}
    assert len(workers) >= 4
    assert_found(recording, *truths)
    samples = pprof.read(recording.pprof_path)
    for view in ["catalogue", "Checkout.get"]:
        seconds = sum(truth["seconds"] for truth in truths if truth["stack"][-1][0] == view)
        inside = [sample for sample in samples if sample.through(f"shop.{view}")]
        assert sum(sample.seconds for sample in inside) == pytest.approx(seconds, rel=0.1)
        assert all(sample.through("django.core.handlers.wsgi.WSGIHandler.__call__")
                   for sample in inside)
    working = [sample for sample in samples if sample.through("harness.work")]
    assert {sample.labels["pid"] for sample in working} == workers
    assert len({sample.labels["service"] for sample in working}) == 1
