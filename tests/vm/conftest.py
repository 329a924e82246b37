"""Fixtures for the tests that change the kernel's settings, and so run only in a guest."""

import os
import shutil
import subprocess
import tempfile
from pathlib import Path

import pytest

pytest.register_assert_rewrite("checks")

from checks import Target  # noqa: E402
from support.paths import PROGRAM  # noqa: E402

# The kernel's taint flags for an oops, a warning and a soft lock-up.
TROUBLE = 1 << 7 | 1 << 9 | 1 << 14
_summary = []


def in_guest():
    return "pyspybpf.guest=" in Path("/proc/cmdline").read_text()


def pytest_collection_modifyitems(items):
    items.sort(key=lambda item: item.get_closest_marker("irreversible") is not None)


def pytest_terminal_summary(terminalreporter):
    if _summary:
        terminalreporter.section(f"Linux {os.uname().release} on {os.uname().machine}")
        terminalreporter.write_line("\n".join(_summary))


@pytest.fixture(autouse=True)
def guest():
    """Keeps every test off a real host, and fails one that got the kernel into trouble."""
    if not in_guest():
        pytest.exit("these tests change the kernel's settings: run `make test-vm`", returncode=2)
    tainted = Path("/proc/sys/kernel/tainted")
    before = int(tainted.read_text())
    yield
    if int(tainted.read_text()) & ~before & TROUBLE:
        pytest.fail(subprocess.check_output(["dmesg"], text=True)[-8000:], pytrace=False)


@pytest.fixture
def summary():
    """Lines to print after the last test."""
    return _summary


@pytest.fixture
def setting():
    """Writes to a file in /proc/sys or /sys, and puts the old value back after the test."""
    old_values = {}

    def change(path, value):
        old_values.setdefault(path, Path(path).read_text())
        Path(path).write_text(str(value))

    yield change
    for path, value in old_values.items():
        Path(path).write_text(value)


@pytest.fixture
def target(lab):
    return Target(lab)


@pytest.fixture(scope="session")
def public_program():
    """A copy that any user can run, wherever the checkout lies."""
    with tempfile.TemporaryDirectory() as folder:
        os.chmod(folder, 0o755)
        yield shutil.copy(PROGRAM, folder)
