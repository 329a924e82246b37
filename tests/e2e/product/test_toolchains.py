"""Building with other compilers and libraries than Debian's."""

import os
import re
import subprocess

import pytest

from support.making import output_of
from support.needs import missing, need_program
from support.paths import BUILD, COMPILERS, ROOT


def run_make(*args, **variables):
    """As a user would: with nothing of the make or the CI that runs this test."""
    ours = ("CI", "WERROR", "SANITIZE", "MAKEFLAGS", "MFLAGS")
    env = {name: value for name, value in os.environ.items() if name not in ours}
    return subprocess.run(["make", "-C", ROOT, *args], env={**env, **variables},
                          capture_output=True, text=True)


@pytest.mark.parametrize("goal, variables, strict", [
    ("all", {}, False), ("all", {"CI": "true"}, True), ("all", {"CI": "true", "WERROR": ""}, False),
    ("lint-warnings", {}, True), ("lint-bpf", {}, True),
])
def test_only_ci_and_the_linters_stop_at_a_warning(tmp_path, goal, variables, strict):
    # With no file but one of each kind, since each command line costs a call of pkg-config.
    result = run_make("--dry-run", f"BUILD={tmp_path}", "SOURCES=src/sampler/load.c", goal,
                      **variables)
    commands = [line.split() for line in result.stdout.splitlines() if " -MMD " in line]
    assert any("bpf" in command for command in commands), result
    assert {"-Werror" in command for command in commands} == {strict}


def test_an_old_libbpf_is_named_before_anything_is_compiled(tmp_path):
    (tmp_path / "libbpf.pc").write_text("Name: libbpf\nDescription: old\nVersion: 0.5.0\n")
    result = run_make(f"BUILD={tmp_path}/build", PKG_CONFIG_PATH=str(tmp_path))
    assert result.returncode != 0
    assert "libbpf 0.5.0 is too old: pyspybpf needs 1.0 or later" in result.stderr
    assert list(tmp_path.rglob("*.o")) == []


def test_a_missing_library_is_named(tmp_path):
    result = run_make(f"BUILD={tmp_path}/build", PKG_CONFIG_LIBDIR=str(tmp_path),
                      PKG_CONFIG_PATH="")
    assert result.returncode != 0
    assert "libbpf" in result.stderr and "make setup" in result.stderr


@pytest.mark.slow
def test_the_newest_compilers_make_a_program_that_the_oldest_kernel_loads():
    """It uses the libbpf that pkg-config finds, so PKG_CONFIG_PATH can name another."""
    if not (COMPILERS / "clang").exists():
        missing("the newest compilers are not installed: run `make compilers`", optional=True)
    need_program("qemu-system-x86_64", "make setup SETS=vm")
    # conda-forge's gcc has a C library of its own, but ours are linked against Debian's.
    multiarch = output_of("cc", "-print-multiarch").strip()
    gcc = f"{COMPILERS}/gcc --sysroot=/ -isystem /usr/include/{multiarch} -B/usr/lib/{multiarch}"
    libbpf = output_of("pkg-config", "--variable=libdir", "libbpf").strip()
    settings = (f"BUILD={BUILD}/newest", f"CC={gcc}", f"CLANG={COMPILERS}/clang",
                f"LDFLAGS=-Wl,-rpath,{libbpf}")

    built = run_make(f"-j{os.cpu_count()}", "vm-programs", *settings)
    assert built.returncode == 0, built.stderr[-4000:]
    # BPF_CORE_READ of libbpf before 1.6 declares a const variable without a value.
    warnings = set(re.findall(r"warning: .*\[(-W.*)\]", built.stderr))
    assert warnings <= {"-Wdefault-const-init-var-unsafe"}, built.stderr[-4000:]

    tested = run_make("test-vm", "KERNELS=5.10", "PYTEST_ARGS=-k 'programs or sampling'", *settings)
    assert tested.returncode == 0, tested.stdout[-4000:] + tested.stderr[-4000:]
