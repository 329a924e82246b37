"""Help, and bad input: each refusal is one message with the cause and the remedy."""

import os
import re
import signal
from subprocess import PIPE

import pytest

from support import made_up, profiler
from support.needs import need_program
from support.paths import PROGRAM, ROOT

pytestmark = pytest.mark.pythons("debian")

# Above the kernel's highest PID, so a check that wrongly passes still profiles nothing.
NO_PID = str(2**22 + 1)
TARGET = ("-p", NO_PID)


def assert_refused(result, status, *phrases):
    assert (result.returncode, result.stdout) == (status, ""), result.stderr
    assert re.fullmatch(r"pyspybpf: error: .*\n", result.stderr)
    for phrase in phrases:
        assert phrase in result.stderr


def test_version():
    assert re.fullmatch(r"pyspybpf \d+\.\d+\.\d+\n", profiler.run("-V").stdout)


@pytest.mark.parametrize("args", [["-h"], ["record", "--help"]])
def test_help_fits_a_terminal_and_agrees_with_the_manual(args):
    result = profiler.run(*args)
    assert (result.returncode, result.stderr) == (0, "")
    assert "Examples:" in result.stdout
    assert max(map(len, result.stdout.splitlines())) <= 80
    manual = (ROOT / "docs" / "cli.md").read_text()
    assert (set(re.findall(r"^  (?:-\w,|   ) (--[\w-]+)", result.stdout, re.M))
            == set(re.findall(r"^\| (?:`-\w`, )?`(--[\w-]+)", manual, re.M)))


@pytest.mark.parametrize("args, phrase", [
    ([], "no target. Give --all"),
    (["-s"], "no target"),
    (["recrod"], "unknown command 'recrod'"),
    (["-v", "record", "ps"], "unexpected argument 'ps'"),
    (["python", "job.py"], "Put -- before"),
    (["record", "python", "-m", "job"], "-m may be meant for 'python'. Put -- before"),
    (["record", "python", "job.py", "--verbose"], "--verbose may be meant for 'python'"),
    (["record", *TARGET, "python"], "two kinds of target"),
    (["record", *TARGET, "--gil", "--mode", "wall"], "several modes"),
    (["re", *TARGET], "unknown command 're'"),
    (["dump", "--core", "core"], "cannot read core files"),
    (["dump", "-c", "core"], "cannot read core files"),
    (["top", "--delay", "0"], "100ms to 1h"),
    (["record", NO_PID], "Put -p before"),
    (["--"], "no command follows"),
    (["--dur", "1"], "Did you mean --duration?"),
    (["-pid", NO_PID], "Did you mean --pid?"),
    (["--colour"], "unknown option --colour"),
    (["--=1"], "unknown option --=1"),
    (["-sé"], "unknown option -é."),
    (["--\x1b[2J\n"], r"--\x1b[2J\x0a"),
    (["--" + "x" * 5000], "--help"),
    (["--json"], "record takes no --json"),
    (["--threads=1"], "takes no value"),
    (["-p"], "--pid needs a value"),
    (["-o", ""], "--output needs a value"),
    (["-o", "-t"], "'-t' follows it"),
    *[(["-p", pid], "not a PID") for pid in ["0", "-1", "x", NO_PID + ",", "2147483648",
                                             "0x", "0x0", "0x1g", "0x80000000"]],
    *[(["-r", rate], "1 to 10000") for rate in ["0", "10001", "9.5", "-1"]],
    *[(["-d", time], "such as 30") for time in ["0", "-1", "1w", "inf"]],
    (["--max-depth", "1025"], "1 to 1024"),
    (["--group-by", "service,host"], "service, node, pod"),
    (["-f", "png"], "text, collapsed, pprof"),
    (["--stats", "a", "--stats", "b"], "Give it once"),
    (["-o", "a.txt"] * 17, "at most 16"),
    ([*TARGET, "-o", "out.png"], ".folded"),
    ([*TARGET, "-f", "text", "-o", "a.txt", "-o", "b.txt"], "several outputs"),
    ([*TARGET, "-o", "a.txt", "-o", "./a.txt"], "two outputs"),
    ([*TARGET, "--stats", "-"], "two outputs go to standard output"),
    ([*TARGET, "-F", "--nolineno"], "Give one"),
    ([*TARGET, "-qv"], "Give one"),
    ([*TARGET, "--", "true"], "two kinds of target"),
    (["events"], "or see 'pyspybpf events --help'"),
    (["heap"], "no target. Give --all, -p PID or a selector"),
    (["heap", "--", "true"], "heap takes no --"),
    (["heap", *TARGET, "-d", "unlimited"], "Ctrl-C ends it early"),
    (["heap", *TARGET, "--max-heap", "lots"], "such as 512MiB"),
    (["heap", *TARGET, "-o", "a.trace.json"], "holds only time"),
], ids=lambda value: ascii(value)[:40])
def test_wrong_usage(tmp_path, args, phrase):
    assert_refused(profiler.run(*args, cwd=tmp_path), 2, phrase)
    assert not os.listdir(tmp_path)


@pytest.mark.parametrize("args, phrase", [
    (["--all", *TARGET], "two kinds of target"),
    (["--service", "shop", "--", "true"], "two kinds of target"),
    (["--match", "("], "POSIX extended"),
])
def test_wrong_usage_of_host_wide_targets(host, args, phrase):
    assert_refused(host.run(*args), 2, phrase)


@pytest.mark.parametrize("option", ["-o", "--stats"])
@pytest.mark.parametrize("path, cause", [
    ("missing/out", "No such file"), ("missing/", "No such file"), (".", "Is a directory"),
    ("x" * 300, "too long")], ids=["no folder", "slash", "folder", "long"])
def test_an_unwritable_output_fails_before_the_command_runs(tmp_path, option, path, cause):
    result = profiler.run("-f", "text", option, path, "--", "touch", "ran", cwd=tmp_path)
    assert_refused(result, 1, f"cannot write '{path}'", cause)
    assert not os.listdir(tmp_path)


def test_a_closed_standard_output():
    assert_refused(profiler.run(*TARGET, preexec_fn=lambda: os.close(1)), 1, "standard output")


@pytest.mark.parametrize("command, inputs", [("report", 1), ("diff", 2)])
def test_a_reader_of_json_that_has_gone_is_no_error(tmp_path, command, inputs):
    path = made_up.save(tmp_path / "a.pb", [made_up.Tick(None, "main|price", 90)])
    reader, writer = os.pipe()
    os.close(reader)
    with open(writer, "wb") as pipe:
        result = profiler.run(command, *[path] * inputs, "--json", stdout=pipe)
    assert (result.returncode, result.stderr) == (0, "")


def test_events_ends_when_its_reader_has_gone(lab, python):
    victim, survivor = (lab.start(python, "spin.py", 0.01) for _ in range(2))
    events = lab.spawn(PROGRAM, "events", "-p", victim.pid, "-p", survivor.pid, stderr=PIPE)
    assert b"watching" in events.popen.stderr.readline()
    events.popen.stdout.close()
    victim.signal(signal.SIGKILL)
    assert events.wait() == 0
    assert b"error" not in events.popen.stderr.read()


def test_heap_takes_two_outputs_to_one_file_as_wrong_usage(lab, python):
    target = lab.start(python, "spin.py", 0.01)
    result = lab.run("heap", "-p", target.pid, "-o", "a.txt", "-o", "./a.txt", cwd=lab.folder)
    assert_refused(result, 2, "two outputs")


def test_a_missing_pid_leaves_an_earlier_profile_alone(lab):
    earlier = lab.folder / "out.folded"
    earlier.write_text("earlier 1\n")
    assert_refused(lab.run(*TARGET, "-o", earlier), 1, f"no process {NO_PID}", "pyspybpf ps")
    assert os.listdir(lab.folder) == [earlier.name]
    assert earlier.read_text() == "earlier 1\n"


def test_a_pid_that_is_not_python(lab):
    assert_refused(lab.run("-p", lab.spawn("sleep", 600).pid), 1, "not Python", "pyspybpf ps")


def test_a_launcher_names_its_python_descendants(lab, python):
    shell = lab.spawn("sh", "-c", '"$@"; :', "sh", python, "-uc",
                      "import os; print(os.getpid()); input()")
    pid = shell.receive()
    assert_refused(lab.run("-p", shell.pid), 1, "not Python", str(pid), "--subprocesses")


def test_without_privilege_the_command_does_not_run(lab):
    child = lab.spawn(need_program("setpriv"), "--bounding-set=-all", "--inh-caps=-all", PROGRAM,
                      "-o", "out.txt", "--", "touch", "ran", cwd=lab.folder, stderr=PIPE)
    _, message = child.popen.communicate()
    assert child.wait() == 1
    assert re.fullmatch(rb"pyspybpf: error: .*sudo.*\n", message)
    assert not os.listdir(lab.folder)


@pytest.mark.parametrize("program, status", [("no-such-program", 127), ("/etc/passwd", 126)])
def test_a_command_that_cannot_run(lab, program, status):
    assert_refused(lab.run("-q", "-o", lab.folder / "out.txt", "--", program), status,
                   f"cannot run '{program}'")
    assert not os.listdir(lab.folder)


def test_a_malformed_sudo_variable_does_not_run_the_command_as_root(lab):
    result = lab.run("--", "id", env={"SUDO_UID": "-1", "SUDO_GID": "1"})
    assert_refused(result, 1, "SUDO_UID")
