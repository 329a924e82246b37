"""How often stacks are right, and how much of a short job is seen, beside other profilers."""

import contextlib
import subprocess
import time

from bench import peers
from bench.report import percent
from support import jobs
from support.accuracy import KINDS, MIN_REAL, MIN_WHOLE, Oracle
from support.lab import scratch_lab
from support.paths import PY_SPY, WORKLOADS
from support.pythons import MATRIX

RATE_HZ = 999
PEERS = (peers.PY_SPY_BLOCKING, peers.PY_SPY_NONBLOCKING, peers.AUSTIN_WALL, peers.SAMPLING_WALL)
# Short, so that any window of some seconds holds every kind evenly.
KIND_SECONDS = 0.05
JOBS = 100
JOB_RATE_HZ = 99


def judge_version(python, seconds):
    """Returns our verdict, and one for each peer, or None where it recorded nothing."""
    with scratch_lab() as lab:
        oracle = Oracle(lab, python, KINDS)
        target = lab.start(python, "adversary.py", "forever", KIND_SECONDS, lab.folder, *KINDS)
        target.resume()
        recorder = lab.recorder("-p", target.pid, rate_hz=RATE_HZ)
        time.sleep(seconds)
        verdicts = [oracle.judge(recorder.stop().stacks)]
        for peer in PEERS:
            output = lab.folder / "peer.out"
            profiler = peer.start(lab, target, RATE_HZ, output)
            # One that cannot read this version gives up at once.
            with contextlib.suppress(subprocess.TimeoutExpired):
                profiler.popen.wait(max(1, seconds / 3))
            peers.stop(profiler)
            stacks = peer.read(output).where(bool) if output.exists() else None
            verdicts.append(oracle.judge(stacks) if stacks else None)
        return verdicts


def accuracy(report, options):
    """real and whole stacks on adversarial workloads, on every version"""
    results = {name: judge_version(MATRIX[name], options.seconds) for name in options.pythons}
    report.table(
        "Stacks that really existed",
        ["CPython", "Samples", "pyspybpf, whole", "pyspybpf", *map(str, PEERS)],
        [[name, verdicts[0].samples, percent(verdicts[0].whole),
          *(percent(verdict.real) if verdict else "-" for verdict in verdicts)]
         for name, verdicts in results.items()])
    ours = [verdicts[0] for verdicts in results.values()]
    report.at_least("Real, on the worst version", min(v.real for v in ours), MIN_REAL, percent)
    report.at_least("Whole, on the worst version", min(v.whole for v in ours), MIN_WHOLE, percent)


def share_seen(stacks):
    return sum(bool(stacks.through(f"job_{number}")) for number in range(JOBS)) / JOBS


def py_spy_on_jobs(python):
    """Follows their parent. Its counts are no CPU times: they include the wait for a CPU."""
    with scratch_lab() as lab:
        output = lab.folder / "peer.out"
        loop = (f'read -r _; for n in $(seq 0 {JOBS - 1}); do '
                f'"$0" "$1" job_$n {jobs.LIFE_SECONDS}; done')
        parent = lab.spawn(python, "-c", "import subprocess, sys; subprocess.call(sys.argv[1:])",
                           "sh", "-c", loop, python, WORKLOADS / "job.py")
        spy = lab.spawn(PY_SPY, "record", "-p", parent.pid, "--subprocesses", "--nonblocking",
                        "-r", JOB_RATE_HZ, "-f", "raw", "-o", output, stderr=subprocess.DEVNULL)
        spy.read_line()
        parent.resume()
        for _ in range(JOBS):
            parent.receive()
        parent.wait()
        spy.wait()
        return peers.PY_SPY_NONBLOCKING.read(output)


def short(report, _):
    """the CPU time of 50 ms jobs that `--all` attributes"""
    rows = {}
    for name in ["3.8", "debian", "3.14"]:
        with scratch_lab() as lab:
            recorder = lab.isolate().recorder("--all", rate_hz=JOB_RATE_HZ)
            truths = jobs.run_jobs(lab, MATRIX[name], JOBS)
            recording = recorder.stop()
        rows[name] = (*jobs.coverage(recording, truths), share_seen(recording.stacks),
                      share_seen(py_spy_on_jobs(MATRIX[name])))
    report.table(f"{JOBS} jobs of 50 ms, at {JOB_RATE_HZ} Hz",
                 ["CPython", "Their functions' time", "All their time", "Jobs seen",
                  "Jobs seen by py-spy"],
                 [[name, *map(percent, row)] for name, row in rows.items()])
    report.at_least("Short jobs, on the worst version", min(min(row[:2]) for row in rows.values()),
                    jobs.MIN_SHARE, percent)
