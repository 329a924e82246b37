"""Each way to install: `make install`, the Debian package, the static file and a fresh clone."""

import os
import re
import shutil
import subprocess

import pytest

from support.folded import Stacks
from support.making import make, make_package, output_of
from support.needs import missing, need_program, need_python
from support.paths import BUILD, ROOT
from support.processes import TIMEOUT_S

JOB = "import time\ndef work():\n while time.process_time() < 0.3: pass\nwork()"
JOBS = f"-j{os.cpu_count()}"


def finish(host, *argv, **options):
    child = host.spawn(*argv, stderr=subprocess.PIPE, cwd=host.folder, **options)
    output, errors = child.popen.communicate(timeout=TIMEOUT_S)
    return child.popen.returncode, output.decode(), errors.decode()


def assert_records(host, program):
    """With the checkout and the build folder hidden."""
    python = need_python("debian")
    for folder in (BUILD, ROOT):
        assert finish(host, "mount", "-t", "tmpfs", "tmpfs", folder)[0] == 0
    status, output, errors = finish(host, program, "record", "-r", 499, "-f", "collapsed", "-o",
                                    "-", "--", python, "-c", JOB)
    assert status == 0, errors
    assert Stacks.parse(output).through("work").total() > 0, errors


def files_in(folder):
    return {str(path.relative_to(folder)) for path in folder.rglob("*") if not path.is_dir()}


def test_install_and_uninstall(tmp_path):
    where = (f"DESTDIR={tmp_path}/a stage", "PREFIX=/opt/tools")
    prefix = tmp_path / "a stage/opt/tools"
    make("install", *where)
    assert files_in(prefix) >= {
        "bin/pyspybpf", "share/man/man1/pyspybpf.1", "share/bash-completion/completions/pyspybpf",
        "share/zsh/site-functions/_pyspybpf", "lib/sysusers.d/pyspybpf.conf"}
    unit = (prefix / "lib/systemd/system/pyspybpf.service").read_text()
    assert "ExecStart=/opt/tools/bin/pyspybpf agent\n" in unit
    assert not re.search("@[A-Z]+@", (prefix / "share/man/man1/pyspybpf.1").read_text())
    make("uninstall", *where)
    assert files_in(tmp_path) == set()


def test_systemd_accepts_the_unit_and_finds_it_confined(tmp_path):
    analyze = need_program("systemd-analyze")
    make("install", f"PREFIX={tmp_path}")
    unit = tmp_path / "lib/systemd/system/pyspybpf.service"
    # The threshold is in tenths of systemd's scale of exposure, from 0 to 10.
    output_of(analyze, "security", "--offline=true", "--threshold=25", unit)

    unit.with_suffix(".service.d").mkdir()
    shutil.copy(tmp_path / "share/pyspybpf/sys-admin.conf", unit.with_suffix(".service.d"))
    result = subprocess.run([analyze, "verify", unit], capture_output=True, text=True,
                            env={**os.environ, "MANPATH": f"{tmp_path}/share/man"})
    # An unknown key is only a warning.
    assert result.returncode == 0 and "pyspybpf" not in result.stdout + result.stderr, result


def test_the_package_records(host):
    package = make_package()
    depends = output_of("dpkg-deb", "--field", package, "Depends")
    assert {"libbpf1", "libcurl4", "libmicrohttpd12"} <= set(re.findall(r"[\w.-]+", depends))
    output_of("dpkg-deb", "--extract", package, host.folder / "root")
    assert (host.folder / "root/etc/default/pyspybpf").stat().st_mode & 0o777 == 0o600
    assert_records(host, host.folder / "root/usr/bin/pyspybpf")


@pytest.mark.slow
def test_the_static_file_records_and_refuses_the_network(host):
    output_of("make", "-C", ROOT, JOBS, f"BUILD={BUILD}/static", "STATIC=1", "SANITIZE=")
    (host.folder / "empty").mkdir()
    program = shutil.copy(BUILD / "static/pyspybpf", host.folder / "empty")
    assert finish(host, need_program("chroot"), "empty", "/pyspybpf", "--version")[0] == 0

    for option, value in (("--listen", "127.0.0.1:9470"), ("--otlp", "http://127.0.0.1:4318"),
                          ("--pyroscope", "http://127.0.0.1:4040"),
                          ("--sentry-dsn", "http://key@127.0.0.1:9000/1")):
        status, _, errors = finish(host, program, "agent", option, value)
        assert status == 1 and "static build" in errors and option in errors

    status, _, errors = finish(host, program, "agent", "--data-dir", "history", "--data-group",
                               "daemon", "-r", 499, "--", need_python("debian"), "-c", JOB)
    assert status == 0, errors
    assert (host.folder / "history").group() == "daemon"
    assert "work (" in finish(host, program, "report", "history", "-f", "collapsed")[1]
    assert_records(host, program)


@pytest.mark.slow
def test_a_clone_elsewhere_builds_installs_and_records(host):
    if not (ROOT / ".git").exists():
        missing("this is not a git checkout", optional=True)
    clone = host.folder / "clone"
    output_of(need_program("git"), "clone", "--quiet", ROOT, clone)
    output_of("make", "-C", clone, JOBS, "BUILD=build", "install", f"PREFIX={host.folder}/usr")
    shutil.rmtree(clone)
    assert_records(host, host.folder / "usr/bin/pyspybpf")


@pytest.mark.slow
@pytest.mark.parametrize("kernel", ["5.10", "6.1"])
def test_the_package_runs_its_service_under_systemd(kernel):
    need_program("qemu-system-x86_64", "make setup SETS=vm")
    output_of(ROOT / "tests/vm/guest.py", kernel, "--build", BUILD, "--timeout", "900",
              f"tests/vm/package.sh {make_package()}")
