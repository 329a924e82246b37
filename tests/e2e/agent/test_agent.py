"""The agent's options, windows and history."""

import fcntl
import gzip
import json
import os
import shutil
import signal
import stat
from datetime import datetime, timezone

import pytest

from support import pprof, profiler
from support.agent import Agent, windows
from support.folded import Stacks
from support.needs import need_python
from support.paths import ROOT
from support.privileges import as_user, public_program
from support.processes import wait_until

FAST = ("--interval", "100ms", "--rate", 999)
FIXTURE = ROOT / "tests" / "data" / "release-0.1.0" / "stored" / "history"


def folded(*args):
    result = profiler.run("report", "-f", "collapsed", *args)
    assert result.returncode == 0, result.stderr
    return Stacks.parse(result.stdout)


def sequence(path):
    return int(path.name.split("_")[2].split(".")[0])


def wait_for_more(data, count=2):
    last = max(map(sequence, windows(data)), default=0)
    wait_until(lambda: max(map(sequence, windows(data)), default=0) >= last + count, "windows")


def span_ms(path):
    stamp, length, _ = path.name.split("_", 2)
    start = datetime.strptime(stamp, "%Y%m%dT%H%M%S.%fZ").replace(tzinfo=timezone.utc)
    return round(start.timestamp() * 1000), int(length[:-2])


@pytest.fixture
def data(host):
    return host.folder / "deep" / "history"


@pytest.fixture
def spinner(host):
    return host.start(need_python("3.12"), "spin.py")


@pytest.fixture
def old(tmp_path):
    """A copy of the history that version 0.1.0 wrote."""
    return shutil.copytree(FIXTURE, tmp_path / "old")


@pytest.mark.parametrize("args, env, message", [
    ([], {}, "would go nowhere"),
    (["--listen", "0", "--retain", "1h"], {}, "--retain does nothing without --data-dir"),
    (["--interval", "1ms"], {}, "--interval: give a duration from 100ms"),
    (["--retain-size", "1e9"], {}, "give a size"),
    (["--retain-size", "5 apples"], {}, "give a size"),
    (["--label", "a b=c"], {}, "KEY=VALUE"),
    (["--listen", "127.0.0.1:65536"], {}, "not an address and port"),
    (["--listen", ":0"], {}, "--listen-token-file or --listen-insecure"),
    ([], {"PYSPYBPF_LISTEN": "[::]:0", "PYSPYBPF_LISTEN_INSECURE": "0"}, "--listen-insecure"),
    ([], {"PYSPYBPF_LISTEN_INSECURE": "perhaps"}, "PYSPYBPF_LISTEN_INSECURE: give 1"),
    ([], {"PYSPYBPF_RATE": "0"}, "PYSPYBPF_RATE: give a whole number"),
    ([], {"PYSPYBPF_OTLP_HEADER": "Key: hunter2"}, "without --otlp"),
    (["--sentry-dsn", "a", "--sentry-dsn", "hunter2"], {}, "given before"),
])
def test_wrong_usage_is_refused_without_quoting_secrets(host, args, env, message):
    result = host.run("agent", *args, env=env)
    assert result.returncode == 2 and message in result.stderr and "hunter2" not in result.stderr


def test_windows_have_no_gaps_and_every_sample_once(host, data, spinner):
    stats = host.folder / "stats.json"
    agent = Agent(host, *FAST, "--data-dir", data, "--stats", stats)
    seconds = spinner.turn()["seconds"] + spinner.turn()["seconds"]
    agent.stop()
    stacks = folded(data)
    assert stacks.total() == json.loads(stats.read_text())["samples"]
    assert stacks.through("inner").total() / 999 == pytest.approx(seconds, rel=0.25)
    spans = [span_ms(path) for path in windows(data)]
    assert len(spans) >= 3
    for (start, length), (following, _) in zip(spans, spans[1:]):
        assert abs(start + length - following) <= 2


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGINT])
def test_a_signal_saves_the_open_window(host, data, spinner, number):
    agent = Agent(host, "--interval", "1h", "--rate", 999, "--data-dir", data)
    spinner.turn()
    agent.stop(number)
    [window] = windows(data)
    assert any(sample.through("__main__.inner") for sample in pprof.read(window))


def test_variables_stand_in_for_options_that_are_not_given(host, data, spinner):
    agent = Agent(host, "--rate", 999, env={
        "PYSPYBPF_DATA_DIR": f"{data}\n", "PYSPYBPF_RATE": "5", "PYSPYBPF_LISTEN": "",
        "PYSPYBPF_LABEL": "env=prod,node=n7\nthread=", "PYSPYBPF_MODE": "cpu,wall,gil-blame"})
    spinner.turn()
    assert "999 Hz" in agent.stop()
    labels = next(each.labels for each in pprof.read(windows(data)[0]) if each.labels.get("pid"))
    assert (labels["env"], labels["node"], labels["service"]) == ("prod", "n7", "spin.py")
    assert "thread" not in labels and windows(data, "wall") and windows(data, "gil_blame")
    assert profiler.run("report", data, "--mode", "gil-blame").returncode == 0


def test_modes_lie_side_by_side(host, data, spinner):
    agent = Agent(host, *FAST, "--data-dir", data, "--mode", "wall,cpu")
    spinner.turn()
    wait_for_more(data, 8)
    agent.stop()
    assert list(map(sequence, windows(data))) == list(map(sequence, windows(data, "wall")))
    assert folded(data, "--mode", "wall").through("pause").total() > 300
    assert folded(data).through("pause").total() < 30
    assert "It has cpu, wall" in profiler.run("report", data, "--mode", "gil").stderr


def test_native_and_kernel_frames_are_kept(host, data, spinner):
    agent = Agent(host, *FAST, "--data-dir", data, "--native", "--kernel")
    spinner.turn()
    agent.stop()
    files = {frame.file for stack in folded(data) for frame in stack}
    assert {"libc.so.6", "[kernel]"} <= files


def test_sigkill_loses_only_the_open_window_and_frees_the_lock(host, data, spinner):
    first = Agent(host, *FAST, "--data-dir", data)
    spinner.turn()
    wait_for_more(data)
    second = host.run("agent", "--data-dir", data)
    assert second.returncode == 1 and "another agent" in second.stderr
    first.signal(signal.SIGKILL)
    first.wait()
    kept = windows(data)
    (data / ".writing").write_bytes(b"half a window")
    assert host.run("agent", "--data-dir", data, "-d", "100ms").returncode == 0
    assert windows(data)[:-1] == kept and sequence(windows(data)[-1]) == len(kept) + 1
    assert not (data / ".writing").exists() and folded(data).through("inner").total() > 150


def test_old_windows_go_by_time_and_other_files_stay(host, data):
    data.mkdir(parents=True, mode=0o755)
    (data / "notes.cpu.pb.gz").write_text("mine")
    agent = Agent(host, *FAST, "--data-dir", data, "--retain", "300ms")
    wait_for_more(data, 8)
    agent.stop()
    lengths = [span_ms(path)[1] for path in windows(data)]
    assert sum(lengths[1:]) < 300 <= sum(lengths)
    assert (data / "notes.cpu.pb.gz").exists() and stat.S_IMODE(data.stat().st_mode) == 0o755


def test_old_windows_go_by_size_with_all_their_modes(host, data):
    agent = Agent(host, *FAST, "--data-dir", data, "--retain-size", "20KiB", "--mode", "cpu,wall")
    wait_for_more(data, 4)
    agent.stop()
    assert len(windows(data)) == len(windows(data, "wall")) == 2


@pytest.fixture
def hour(old):
    """A history of 240 windows of 15 s, which take 4 KiB each."""
    content = windows(old)[0].read_bytes()
    for path in old.glob("*.pb.gz"):
        path.unlink()
    for number in range(240):
        name = f"20260301T03{number // 4:02}{number % 4 * 15:02}.000Z_15000ms_{number + 1}"
        (old / f"{name}.cpu.pb.gz").write_bytes(content)
    return old


@pytest.mark.parametrize("limit, says", [
    (["--retain-size", "512"], "--retain-size is 512 bytes, which would remove 59.8 min"),
    (["--retain", "24"], "--retain is 24 s, which would remove 59.5 min of the history's 1 h")])
def test_a_limit_that_would_remove_most_of_a_history_waits(host, hour, limit, says):
    before = windows(hour)
    agent = Agent(host, *FAST, "--data-dir", hour, "--listen", "0", *limit)
    wait_for_more(hour)
    assert windows(hour)[:240] == before
    assert 0 < agent.metrics()["history_limit_wait_seconds"] < 600
    assert says in agent.stop() and "waits for 10 min" in agent.stderr
    result = host.run("agent", "--data-dir", hour, "-d", "100ms")
    assert "--retain" not in result.stderr and not (hour / ".wait").exists()
    assert windows(hour)[:240] == before


def test_a_size_limit_that_cuts_the_time_short_says_so_once(host, hour):
    agent = Agent(host, *FAST, "--data-dir", hour, "--listen", "0", "--retain-size", "720K")
    wait_for_more(hour, 3)
    log, metrics = agent.stderr, agent.metrics()
    assert "holds only 44.8 min of the 24 h of --retain. At this rate, allow it 28.3 MiB" in log
    assert metrics['history_windows_removed_total{limit="size"}'] > 60
    assert metrics['history_windows_removed_total{limit="time"}'] == 0
    assert agent.stop().count("--retain-size") == 1 and len(windows(hour)) == 180


def test_a_size_limit_is_no_surprise_without_a_time_limit(host, hour):
    result = host.run("agent", "--data-dir", hour, "-d", "100ms", "--retain", "unlimited",
                      "--retain-size", "720K")
    assert "--retain" not in result.stderr and len(windows(hour)) == 180


def test_a_clock_that_is_far_from_the_history_does_not_empty_it(host, old):
    for path, year in zip(windows(old), ["1999", "2099"]):
        path.rename(old / (year + path.name[4:]))
    before = windows(old)
    assert host.run("agent", "--data-dir", old, "--retain", "1h", "-d", "100ms").returncode == 0
    assert windows(old)[:-1] == before


def test_only_root_and_the_group_can_read(host):
    def report_as(uid):
        command = [*as_user(uid), program, "report", "/mnt/history"]
        with host.spawn(*command, stderr=-2, cwd="/") as child:
            return child.popen.stdout.read().decode(), child.wait()

    program = public_program(host)
    assert host.run("agent", "--data-dir", "/mnt/history", "-d", "100ms").returncode == 0
    assert "--data-group" in report_as(4242)[0]
    result = host.run("agent", "--data-dir", "/mnt/history", "-d", "100ms", "--data-group", 4242)
    assert result.returncode == 0, result.stderr
    assert (report_as(4242)[1], report_as(4243)[1]) == (0, 1)
    result = host.run("agent", "--data-dir", "/mnt/history", "--data-group", "no-such-group")
    assert result.returncode == 1 and "no group" in result.stderr


def test_a_full_disk_costs_one_warning(host, spinner):
    disk = host.folder / "disk"
    disk.mkdir()
    assert host.spawn("mount", "-t", "tmpfs", "-o", "size=1m", "none", disk).wait() == 0
    inside = type(disk)(f"/proc/{host.namespace.init_pid}/root{disk}")
    agent = Agent(host, *FAST, "--data-dir", disk / "history", "--listen", "0")
    wait_for_more(inside / "history")
    with pytest.raises(OSError):
        (inside / "ballast").write_bytes(bytes(2 << 20))
    wait_until(lambda: agent.metrics()["history_windows_failed_total"] >= 3, "failed writes")
    kept = windows(inside / "history")
    (inside / "ballast").unlink()
    agent.wait_for_log("written again")
    assert agent.stop().count("No space left") == 1
    assert windows(inside / "history")[:len(kept)] == kept
    assert "damaged" not in profiler.run("report", inside / "history").stderr


def test_a_removed_history_starts_again(host, data):
    agent = Agent(host, *FAST, "--data-dir", data)
    wait_for_more(data)
    with agent.stopped():
        shutil.rmtree(data, ignore_errors=True)
    agent.wait_for_log("starts again")
    wait_for_more(data)
    with open(data / ".lock") as lock, pytest.raises(BlockingIOError):
        fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)


def test_the_history_of_the_first_version_still_opens():
    assert folded(FIXTURE).total() == 43
    assert folded(FIXTURE, "--where", "env=fixture", "--mode", "wall").total() == 75
    assert folded(FIXTURE).through("inner").frames("inner")


def moment(unix_ms):
    return datetime.fromtimestamp(unix_ms / 1000, timezone.utc).isoformat()


def test_a_span_takes_the_windows_that_it_touches():
    files = windows(FIXTURE)
    middle = [moment(start + length // 2) for start, length in map(span_ms, files)]
    assert folded(FIXTURE, "--since", middle[1], "--until", middle[2]) == folded(*files[1:3])
    assert folded(FIXTURE, "--until", middle[0]) == folded(files[0])
    result = profiler.run("report", FIXTURE, "--until", "2001-01-01")
    assert result.returncode == 0 and "Choose one within" in result.stderr


def test_diff_compares_two_spans(tmp_path):
    files = windows(FIXTURE)
    first, last = (moment(sum(span_ms(path)) - 50) for path in (files[0], files[-1]))
    spans = profiler.run("diff", FIXTURE, FIXTURE, "--base-until", first, "--since", last,
                         "-o", "-", "-o", tmp_path / "delta.pb.gz")
    assert spans.stdout == profiler.run("diff", files[0], files[-1]).stdout != ""
    assert sum(folded(tmp_path / "delta.pb.gz").values()) == (
        folded(files[-1]).total() - folded(files[0]).total())


@pytest.mark.parametrize("damage", [
    lambda data: b"", lambda data: data[:len(data) // 2], lambda data: b"a;b 1\n",
    lambda data: data[:40] + bytes(20) + data[60:],
    lambda data: gzip.compress(gzip.decompress(data)[:-3]),
])
def test_a_damaged_window_costs_a_warning(old, damage):
    broken, *others = windows(old)
    broken.write_bytes(damage(broken.read_bytes()))
    result = profiler.run("report", "-f", "collapsed", old)
    assert "a damaged window is left out" in result.stderr and broken.name in result.stderr
    assert Stacks.parse(result.stdout) == folded(*others)


def test_many_windows_add_up_across_threads(old):
    first, *others = windows(old)
    for number in range(100, 200):
        os.link(first, old / first.name.replace("ms_1.", f"ms_{number}."))
    assert folded(old).total() == 101 * folded(first).total() + folded(*others).total()


def test_the_version_is_checked(host, old):
    (old / "FORMAT").write_text("pyspybpf history 2\n")
    for args in [["report", old], ["agent", "--data-dir", old]]:
        result = host.run(*args)
        assert result.returncode == 1 and "format 2" in result.stderr
    (old / "FORMAT").write_bytes(b"\0\0")
    for args in [["report", old], ["agent", "--data-dir", old, "-d", "100ms"]]:
        result = host.run(*args)
        assert result.returncode == 0 and "damaged" in result.stderr
    assert (old / "FORMAT").read_text() == "pyspybpf history 1\n"
    assert "no history" in host.run("report", host.folder).stderr


@pytest.mark.slow
def test_ever_new_code_stays_right_and_bounded(host, data):
    """The capture's caches and its profile start again several times."""
    child = host.start(need_python("3.12"), "novelty.py", 5)
    stats = host.folder / "stats.json"
    agent = Agent(host, "-v", "--interval", "200ms", "--rate", 999, "--data-dir", data,
                  "--stats", stats)
    for _ in range(40):
        child.turn()
        if agent.stderr.count("start again") >= 4:
            break
    assert agent.stop().count("start again") >= 4
    stacks, stats = folded(data), json.loads(stats.read_text())
    assert stacks.total() == stats["samples"] and stats["samples_lost"] < stats["samples"] / 20
    assert stats["peak_rss_bytes"] < 96 << 20
    rounds = [{frame.name.split("_")[0] for frame in stack if frame.name.startswith("round")}
              for stack in stacks]
    assert max(map(len, rounds)) == 1
