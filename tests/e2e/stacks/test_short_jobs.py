"""Jobs that are gone in 50 ms keep their CPU time, names and lines."""

import pytest

from support.jobs import MIN_SHARE, coverage, run_jobs
from support.paths import WORKLOADS
from support.pythons import FAMILIES
from support.truth import assert_found


@pytest.mark.often("3.8", "3.14")
@pytest.mark.pythons(*[name for name in FAMILIES if name != "3.14t"], rest="slow")
def test_jobs_under_all(host, python):
    recorder = host.recorder("--all")
    truths = run_jobs(host, python, 25)
    found = coverage(recorder.stop(), truths)
    assert found.functions >= MIN_SHARE
    assert found.processes >= MIN_SHARE


@pytest.mark.pythons("3.8", "debian", "3.14")
def test_a_known_program_needs_no_help_from_user_space(host, python):
    """The kernel recognises it at exec if Python is linked in, as it is in these."""
    recorder = host.recorder("--all")
    seen = host.spawn(python, WORKLOADS / "job.py", "seen", "+0.3").receive()
    with recorder.stopped():
        job = host.spawn(python, WORKLOADS / "job.py", "unseen", "+0.05")
        unseen = job.receive()
        job.wait()
    assert_found(recorder.stop(), seen, unseen)


@pytest.mark.pythons("2.7", "3.8", "3.14", rest="slow")
def test_names_outlive_a_job_that_ended_while_the_profiler_could_not_run(host, python):
    job = host.start(python, "lives.py", "successive_threads")
    recorder = host.recorder("-p", job.pid)
    with recorder.stopped():
        truths = job.turn()["truths"]
        job.resume()
        job.wait()
    assert_found(recorder.finish(), *truths)
