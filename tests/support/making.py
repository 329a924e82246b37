"""Runs the Makefile's packaging targets on the program under test, without building it again."""

import os
import subprocess

from support.paths import BUILD, ROOT

# As make's dependency files spell it.
FOLDER = os.path.relpath(BUILD, ROOT) if BUILD.is_relative_to(ROOT) else BUILD


def output_of(*argv, **options):
    result = subprocess.run(argv, capture_output=True, text=True, **options)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


def make(*args):
    kept = [f"--old-file={FOLDER}/{name}" for name in ("pyspybpf", "libpyspybpf.a", "options")]
    # `deb` runs make again, and only a variable passes the flags on.
    output_of("make", "-C", ROOT, f"BUILD={FOLDER}", *kept, f"MAKE=make {' '.join(kept)}", *args)


def make_package():
    make("deb")
    return max(BUILD.glob("pyspybpf_*.deb"), key=os.path.getmtime)
