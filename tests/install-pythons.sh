#!/bin/sh
# Installs the interpreter matrix from conda-forge into FOLDER, and beside it the profilers that
# the benchmarks compare with and PyInstaller. What is already there is left alone.
set -eu

if [ $# -ne 1 ]; then
    echo "usage: $0 FOLDER" >&2
    exit 2
fi
pythons=$(realpath -m "$1")

# environment PREFIX PROGRAM PACKAGE...
environment() {
    prefix=$(realpath -m "$1")
    program=$prefix/bin/$2
    shift 2
    # micromamba writes the history last, so an interrupted installation is made again.
    if [ -x "$program" ] && [ -s "$prefix/conda-meta/history" ]; then
        return
    fi
    if ! command -v micromamba >/dev/null; then
        echo "$0: micromamba is not on PATH; see https://mamba.readthedocs.io to install it" >&2
        exit 1
    fi
    echo "Installing $* into $prefix"
    micromamba create --quiet --yes --prefix "$prefix" --override-channels -c conda-forge "$@"
}

for version in 2.7 3.6 3.7 3.8 3.9 3.10 3.11 3.12 3.13 3.14 3.15; do
    environment "$pythons/$version" python "python=$version"
done
for version in 3.13 3.14; do
    environment "$pythons/${version}t" python "python-freethreading=$version"
done
environment "$pythons/../peers" py-spy py-spy austin
environment "$pythons/../pyinstaller" pyinstaller python=3.12 pyinstaller
