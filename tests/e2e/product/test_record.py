"""How `record` behaves: its ends, its files, its command, and what it shows."""

import gzip
import json
import os
import pty
import pwd
import re
import signal
import subprocess

import pytest

from support import pprof
from support.folded import Frame, Stacks
from support.paths import PROGRAM, ROOT, WORKLOADS
from support.processes import wait_until
from support.truth import assert_found

pytestmark = pytest.mark.pythons("debian")


@pytest.fixture
def target(lab, python):
    """Idle until it is given a turn."""
    return lab.start(python, "spin.py", 0.1)


def job(python):
    return ["--", python, WORKLOADS / "job.py", "task", "+0.1"]


def start(lab, *args, **options):
    """Starts `record ARGS` with no other outputs, and waits until it samples."""
    child = lab.spawn(PROGRAM, "-r", 999, *args, stderr=subprocess.PIPE, **options)
    assert b"sampling" in child.popen.stderr.readline()
    return child


def on_terminal(lab, *args, **env):
    """All that the program shows on a terminal."""
    ours, theirs = pty.openpty()
    lab.spawn(PROGRAM, *args, stdout=theirs, stderr=theirs,
              env={"TERM": "xterm", "NO_COLOR": "", **env})
    os.close(theirs)
    shown = b""
    with open(ours, "rb", buffering=0) as terminal:
        try:
            while chunk := terminal.read(4096):
                shown += chunk
        except OSError:  # how a terminal says that its last writer has gone
            pass
    return shown.decode()


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP])
def test_a_signal_saves_the_recording(lab, target, number):
    recorder = lab.recorder("-p", target.pid)
    truth = target.turn()
    assert os.listdir(recorder.folder) == ["stderr"]
    recording = recorder.stop(number)
    assert_found(recording, truth)
    assert sorted(os.listdir(recorder.folder)) == [
        "out.folded", "out.pb.gz", "stats.json", "stderr"]
    assert re.search(rf"{recording.stacks.total()} samples from 1 process in .* lost.*\n\Z",
                     recording.stderr)
    assert "\x1b" not in recording.stderr


def test_nohup_holds(lab, target):
    recorder = lab.recorder(
        "-p", target.pid, preexec_fn=lambda: signal.signal(signal.SIGHUP, signal.SIG_IGN))
    recorder.signal(signal.SIGHUP)
    truth = target.turn()
    assert_found(recorder.stop(), truth)


def test_no_samples_give_a_valid_profile_and_a_reason(lab, target):
    target.signal(signal.SIGSTOP)
    recording = lab.recorder("-p", target.pid, "-d", "200ms").finish()
    assert recording.stats["duration_ns"] >= 200e6
    assert recording.stats["first_sample_ns"] is None
    assert pprof.read(recording.pprof_path) == []
    assert "no samples: the targets used next to no CPU time" in recording.stderr


@pytest.mark.parametrize("args, reason", [
    (["--all"], "no Python process was found"),
    (["--match", "shop"], "no Python process matched"),
    (["--", "true"], "the command ran no Python")])
def test_no_python_is_no_error(host, args, reason):
    result = host.run("-d", "100ms", "-f", "collapsed", *args)
    assert (result.returncode, result.stdout) == (0, "")
    assert reason in result.stderr


@pytest.mark.parametrize("script, status", [("exit 0", 0), ("exit 7", 7), ("kill -9 $$", 137)])
@pytest.mark.parametrize("on_child", [signal.SIG_DFL, signal.SIG_IGN])
def test_the_status_is_the_commands(lab, script, status, on_child):
    result = lab.run("-q", "--", "sh", "-c", script,
                     preexec_fn=lambda: signal.signal(signal.SIGCHLD, on_child))
    assert (result.returncode, result.stderr) == (status, "")


@pytest.mark.parametrize("command", [
    ["grep", "^Sig[BI]", "/proc/self/status"], ["ls", "/proc/self/fd"], ["cat", "/proc/self/limits"]
], ids=["signals", "descriptors", "limits"])
def test_a_command_inherits_nothing_of_ours(lab, command):
    alone, _ = lab.spawn(*command).popen.communicate()
    assert lab.run("-o", lab.folder / "out.txt", "--", *command).stdout == alone.decode()


def test_a_duration_that_ends_first_saves_and_waits(lab):
    recorder = lab.recorder("-d", "100ms", "--", "sh", "-c", "read line; exit 3")
    wait_until(lambda: "waiting for sh" in recorder.stderr, "the duration to end")
    assert (recorder.folder / "out.pb.gz").exists() and recorder.popen.poll() is None
    recorder.resume()
    recorder.finish(status=3)


def test_a_signal_is_passed_on_to_the_command(lab, python):
    recorder = lab.recorder("--", python, WORKLOADS / "spin.py", 0.1)
    recorder.receive()
    truth = recorder.turn()
    recorder.signal(signal.SIGTERM)
    assert_found(recorder.finish(status=128 + signal.SIGTERM), truth)


def test_under_sudo_files_and_the_command_are_the_callers(lab):
    user = pwd.getpwnam("nobody")
    out, stats = lab.folder / "out.pb.gz", lab.folder / "stats.json"
    result = lab.run("-o", out, "--stats", stats, "--", "sh", "-c",
                     'echo $HOME $USER; grep -E "^(Uid|Gid|Groups|CapPrm)" /proc/self/status',
                     env={"SUDO_UID": str(user.pw_uid), "SUDO_GID": str(user.pw_gid)},
                     extra_groups=[0])
    groups = sorted(os.getgrouplist(user.pw_name, user.pw_gid))
    assert result.stdout.split() == list(map(str, [
        user.pw_dir, user.pw_name, "Uid:", *[user.pw_uid] * 4, "Gid:", *[user.pw_gid] * 4,
        "Groups:", *groups, "CapPrm:", "0" * 16]))
    for path in out, stats:
        assert (path.stat().st_uid, path.stat().st_gid) == (user.pw_uid, user.pw_gid)


@pytest.mark.parametrize("output", ["link.txt", "folder/kept.txt", "folder/new.txt", "device.txt",
                                    "hard.txt", "../private/kept.txt"])
def test_under_sudo_nothing_is_written_that_the_caller_could_not(lab, output):
    user = pwd.getpwnam("nobody")
    private, home = lab.folder / "private", lab.folder / "home"
    private.mkdir()
    home.mkdir()
    (private / "kept.txt").write_text("earlier")
    (private / "kept.txt").chmod(0o664)  # for a group that root has, and the caller lacks
    os.mkfifo(private / "pipe", 0o600)
    os.chown(home, user.pw_uid, user.pw_gid)
    (home / "link.txt").symlink_to(private / "kept.txt")
    (home / "device.txt").symlink_to(private / "pipe")
    (home / "folder").symlink_to(private)
    os.link(private / "kept.txt", home / "hard.txt")
    sudo = {"env": {"SUDO_UID": str(user.pw_uid), "SUDO_GID": str(user.pw_gid)}, "cwd": home,
            "extra_groups": [0]}

    for option in ["-o", "--stats"]:
        result = lab.run(option, output, "--", "true", **sudo)
        assert result.returncode == 1 and "who called sudo may not write" in result.stderr
    assert sorted(os.listdir(private)) == ["kept.txt", "pipe"]
    assert (private / "kept.txt").read_text() == "earlier"
    assert (private / "kept.txt").stat().st_uid == 0

    if output != "device.txt":
        for path in [private, private / "kept.txt"]:
            os.chown(path, user.pw_uid, user.pw_gid)
        assert lab.run("-o", output, "--", "true", **sudo).returncode == 0
        assert "samples" in (home / output).read_text()


def test_a_replaced_file_keeps_its_link_and_permissions(lab):
    real, link = lab.folder / "real", lab.folder / "link.txt"
    real.write_text("earlier")
    real.chmod(0o600)
    link.symlink_to(real)
    with open(real) as reader:
        assert lab.run("-o", link, "--", "true").returncode == 0
        assert reader.read() == "earlier"
    assert link.is_symlink() and real.stat().st_mode & 0o777 == 0o600
    assert "samples" in real.read_text()


def test_a_pipe_is_written_in_place(lab):
    pipe = lab.folder / "out.pb.gz"
    os.mkfifo(pipe)
    reader = lab.spawn("cat", pipe)
    assert lab.run("-o", pipe, "--", "true").returncode == 0
    assert b"nanoseconds" in gzip.decompress(reader.popen.communicate()[0])
    assert pipe.is_fifo()


def test_a_file_that_is_a_mount_point_is_written_in_place(host):
    real, mounted = host.folder / "real", host.folder / "out.txt"
    real.write_text("earlier\n" * 1000)
    mounted.touch()
    assert host.spawn("mount", "--bind", real, mounted).wait() == 0
    assert host.run("-o", mounted, "--", "true").returncode == 0
    assert "samples" in real.read_text() and "earlier" not in real.read_text()


def test_a_full_disk_fails_before_sampling(host):
    fill = 'mount -t tmpfs -o size=4k none "$1" && head -c 4096 /dev/zero >"$1/filler"'
    assert host.spawn("sh", "-c", fill, "sh", host.folder).wait() == 0
    result = host.run("-o", host.folder / "out.txt", "--", "echo", "ran")
    assert (result.returncode, result.stdout) == (1, "")
    assert "No space left" in result.stderr


def test_a_reader_that_has_gone_is_no_error(lab, target):
    recorder = start(lab, "-p", target.pid)
    recorder.popen.stdout.close()
    recorder.signal(signal.SIGINT)
    assert recorder.wait() == 0


def test_an_output_that_fails_at_the_end_loses_nothing(lab, target):
    gone, kept = lab.folder / "gone", lab.folder / "kept.folded"
    gone.mkdir()
    recorder = start(lab, "-p", target.pid, "-o", gone / "out.txt", "-o", kept,
                     env={"TMPDIR": lab.folder})
    target.turn()
    gone.rmdir()
    recorder.signal(signal.SIGINT)
    assert recorder.wait() == 1
    rescued, = lab.folder.glob("pyspybpf-*.pb.gz")
    assert f"saved as {rescued}" in recorder.popen.stderr.read().decode()
    assert sum(sample.count for sample in pprof.read(rescued)) == Stacks.read(kept).total() > 0


def test_a_full_device_is_a_failure(lab):
    result = lab.run("-f", "text", "-o", "/dev/full", "--", "true", env={"TMPDIR": lab.folder})
    assert result.returncode == 1 and "No space left" in result.stderr


@pytest.mark.parametrize("flags, file, line", [
    ([], "spin.py", 9), (["-F"], "spin.py", 8), (["--nolineno"], "spin.py", None),
    (["--full-filenames"], str(WORKLOADS / "spin.py"), 9)])
def test_lines_and_paths(lab, target, flags, file, line):
    recording, _ = lab.record(target, *flags)
    assert recording.stacks.through("burn").frames("inner") == {Frame("inner", file, line)}


def test_groups(lab, target):
    recording, _ = lab.record(target, "--group-by", "pod,process", "-t")
    pod, process, thread = (frame.name for frame in recording.stacks.most_common(1)[0][0][:3])
    assert re.fullmatch(r"\[(no pod|pod .*)\]", pod) and process == f"[process {target.pid}]"
    assert re.fullmatch(rf"\[thread {target.pid}( .*)?\]", thread)


def test_the_summary_is_the_default(lab, python):
    summary = lab.run("-r", 999, *job(python)).stdout
    assert re.search(r"service\n +100\.0% +[\d.]+s  \[service .*\]\n", summary)
    assert re.search(r"function\n.*  burn \(harness\.py\)\n", summary)
    assert re.search(r"line\n.*  burn \(harness\.py:\d+\)\n", summary)
    assert "\x1b" not in summary


def test_statistics_are_those_of_the_manual(lab, python):
    path = lab.folder / "stats.json"
    lab.run("-r", 999, "--stats", path, *job(python))
    stats = json.loads(path.read_text())
    manual = (ROOT / "docs" / "formats.md").read_text().partition("## Statistics")[2]
    first_cells = " ".join(re.findall(r"^\|(.*?)\|", manual, re.M))
    assert set(re.findall(r"`(\w+)`", first_cells)) == {*stats, *stats["losses"]}
    assert stats["samples_lost"] == sum(stats["losses"].values()) < stats["samples"]
    assert 0 < stats["cpu_sampling_ns"] < stats["cpu_ns"]
    assert 0 < stats["startup_ns"] < stats["first_sample_ns"]
    assert min(stats["bpf_ns"], stats["bpf_map_bytes"], stats["peak_rss_bytes"]) > 0


def test_progress_is_for_terminals(lab, target):
    args = "-p", target.pid, "-d", "100ms"
    assert re.search(r"\r\x1b\[K\[[#-]{20}\] 0:00  \d+ samples? from 1", on_terminal(lab, *args))
    assert "0:00" not in on_terminal(lab, "-q", *args)
    assert "0:00" not in on_terminal(lab, "record", "--hideprogress", *args)
    assert "0:00" not in on_terminal(lab, *args, TERM="dumb")


def test_colour_is_for_terminals(lab, python):
    assert "\x1b[1m" in on_terminal(lab, "record", "-r", 999, *job(python))
    assert "\x1b[1m" not in on_terminal(lab, "record", "-r", 999, *job(python), NO_COLOR="1")


def test_a_terminal_gets_no_binary(lab):
    assert "Give -o FILE" in on_terminal(lab, "-f", "pprof", "--", "true")
