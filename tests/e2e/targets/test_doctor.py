"""`doctor`, and the least capabilities. Obstacles in the real kernel are tested in tests/vm."""

import errno
import json
import os
import shutil
import subprocess

import pytest

from support.folded import Stacks
from support.kernels import on_kernel
from support.listing import listed
from support.paths import PROGRAM, TOOLS
from support.privileges import FOR_ANY_FILE, LEAST, as_user, public_program
from support.processes import TIMEOUT_S

CHECKS = ["capabilities", "pid_namespace", "kernel", "btf", "memlock", "lockdown",
          "perf_event_paranoid", "openat2", "sampling"]
BUSY = "import os\ndef busy():\n os.write(1, b'0\\n')\n while 1: pass\nbusy()"


def complete(host, *argv, **options):
    child = host.spawn(*argv, stderr=subprocess.PIPE, cwd="/", **options)
    output, errors = child.popen.communicate(timeout=TIMEOUT_S)
    return child.wait(), output.decode(), errors.decode()


def diagnose(host, *program, path="/usr/bin"):
    """The checks by name. The exit status and `ok` must agree with them."""
    status, output, errors = complete(host, *program[:-1], "env", f"PATH={path}", program[-1],
                                      "doctor", "--json")
    report = json.loads(output)
    checks = {check["name"]: check for check in report["checks"]}
    failed = [check for check in checks.values() if check["status"] == "failed"]
    assert list(checks) == CHECKS
    assert (status, report["ok"]) == ((1, False) if failed else (0, True)), errors
    assert all(check["remedy"] for check in failed)
    return checks


def statuses(checks):
    return {check["status"] for check in checks.values()}


@pytest.mark.pythons("3.6", "debian", "3.14t")
def test_it_ends_by_sampling_and_leaves_nothing_running(host, python):
    checks = diagnose(host, PROGRAM, path=python.path.parent)
    assert statuses(checks) == {"ok"}
    assert "in Python %d.%d." % python.version in checks["sampling"]["detail"]
    assert listed(host) == []


def test_the_text_has_a_line_for_each_check(host):
    result = host.run("doctor")
    *lines, _, verdict = result.stdout.splitlines()
    assert [line.split()[:2] for line in lines] == [["ok", name] for name in CHECKS]
    assert (result.returncode, verdict) == (0, "This host can be profiled.")


def test_without_python_it_says_what_it_could_not_try(host):
    checks = diagnose(host, PROGRAM, path=host.folder)
    assert statuses(checks) == {"ok"}
    assert "no python3" in checks["sampling"]["detail"]


def test_a_python_that_does_not_run_fails_the_trial(host):
    shutil.copy("/bin/false", host.folder / "python3")
    sampling = diagnose(host, PROGRAM, path=host.folder)["sampling"]
    assert sampling["status"] == "failed" and "status 1" in sampling["detail"]


def test_the_proc_of_another_namespace(host):
    checks = diagnose(host, "unshare", "--pid", "--fork", PROGRAM)
    assert checks["pid_namespace"]["status"] == "failed"
    assert checks["sampling"]["status"] == "skipped"


@pytest.mark.parametrize("error", [errno.ENOSYS, errno.EPERM], ids=errno.errorcode.get)
def test_without_openat2_it_says_what_is_lost_and_still_samples(host, error):
    refusing = TOOLS / "refuse_openat2", error
    checks = diagnose(host, *refusing, PROGRAM)
    assert [name for name in CHECKS if checks[name]["status"] != "ok"] == ["openat2"]
    detail = checks["openat2"]["detail"]
    assert os.strerror(error) in detail and "containers' names" in detail
    status, _, errors = complete(host, *refusing, PROGRAM, "record", "--all", "-d", "10ms")
    assert (status, errors.count(detail)) == (0, 1), errors


@pytest.mark.parametrize("release, version, named", [
    ("5.14.0-362.8.1.el9_3.x86_64", "#1 SMP PREEMPT_DYNAMIC", "from RHEL"),
    ("6.1.25-37.47.amzn2023.x86_64", "#1 SMP", "from Amazon Linux"),
    ("5.15.0-1032-realtime", "#35-Ubuntu SMP PREEMPT_RT", "PREEMPT_RT bug"),
], ids=["rhel", "amazon", "realtime"])
def test_a_kernel_that_can_lock_up_is_named_and_needs_the_override(host, release, version, named):
    env = on_kernel(release, version)
    record = "record", "--all", "-d", "100ms", "-f", "collapsed"
    for command in ("doctor",), record:
        status, output, errors = complete(host, PROGRAM, *command, env=env)
        assert status == 1
        assert all(part in output + errors for part in (release, named, "--allow-unsafe-kernel"))
    status, output, _ = complete(host, PROGRAM, "doctor", "--allow-unsafe-kernel", env=env)
    assert status == 0, output


def test_the_least_capabilities_pass(host):
    assert statuses(diagnose(host, *as_user(4242, *LEAST), public_program(host))) == {"ok"}


@pytest.mark.parametrize("lacking", LEAST)
def test_a_missing_capability_is_named(host, lacking):
    rest = [name for name in LEAST if name != lacking]
    checks = diagnose(host, *as_user(4242, *rest), public_program(host))
    assert [name for name in CHECKS if checks[name]["status"] == "failed"] == ["capabilities"]
    assert checks["capabilities"]["detail"].endswith(f"needs CAP_{lacking.upper()}")


def record(host, program, child, *capabilities):
    """Records another user's busy process. Returns its samples, and the messages."""
    _, output, errors = complete(host, *as_user(4242, *capabilities), program, "record", "-p",
                                 child.pid, "-d", "300ms", "-r", 499, "-f", "collapsed")
    return Stacks.parse(output).through("busy").total(), errors


@pytest.mark.pythons("2.7", "debian")
def test_the_least_capabilities_record_another_users_process(host, python):
    child = host.spawn(python, "-c", BUSY)
    child.receive()
    samples, errors = record(host, public_program(host), child, *LEAST)
    assert samples > 0, errors


@pytest.mark.pythons("2.7")
def test_a_deleted_library_takes_two_more_capabilities(host, python):
    program = public_program(host)
    library = shutil.copy(python.library, host.folder)
    child = host.spawn(python, "-c", BUSY, env={"LD_PRELOAD": library})
    child.receive()
    os.unlink(library)
    for one in FOR_ANY_FILE:
        samples, errors = record(host, program, child, *LEAST, one)
        assert samples == 0 and "cannot read process" in errors
    samples, errors = record(host, program, child, *LEAST, *FOR_ANY_FILE)
    assert samples > 0, errors
