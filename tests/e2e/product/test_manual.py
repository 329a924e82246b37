"""The man page and the completion scripts, as man, bash and zsh read them."""

import os
import re
import shlex
import subprocess

import pytest

from support import profiler
from support.making import make, output_of
from support.needs import need_program
from support.paths import BUILD

MANUAL = BUILD / "manual"
# Each types a line into an interactive shell on a terminal of its own, and presses Tab.
ZSH_DRIVER = r"""
zmodload zsh/zpty
zpty shell zsh -f -i
zpty -w shell "source $1"
shift
for line in "$@"; do
    zpty -n -w shell "$line"$'\t\C-x'
    zpty -r shell seen '*<<*>>*'
    print -r -- ${${seen##*<<}%%>>*}
done
zpty -d shell
"""
ZSH_SETUP = r"""
fpath=($PWD/functions $fpath)
autoload -U compinit && compinit -u -D
show() { print -r -- "<<$BUFFER>>"; BUFFER= }
zle -N show
bindkey -e; bindkey -r -p '^X'; bindkey '^X' show
"""
COMPLETIONS = {
    "pyspybpf doc": "doctor",
    "pyspybpf --durat": "--duration",
    "pyspybpf dump --loc": "--locals",
    "pyspybpf record -f spee": "speedscope",
    "pyspybpf record --format=spee": "speedscope",
    "pyspybpf top --group-by pod,thr": "pod,thread",
    "pyspybpf record -o sav": "saved.pb.gz",
    "pyspybpf diff sav": "saved.pb.gz",
    "pyspybpf agent --data-dir hist": "history",
    "pyspybpf record -- unam": "uname",
    "pyspybpf record --loc": None,
    "pyspybpf record -d sav": None,
}


@pytest.fixture(scope="module", autouse=True)
def manual():
    make("manual")


@pytest.fixture
def folder(tmp_path):
    for name in ("saved.pb.gz", "history.txt"):
        (tmp_path / name).touch()
    (tmp_path / "history").mkdir()
    return tmp_path


@pytest.fixture(scope="module")
def options():
    """Each command's long options, as its --help lists them."""
    listed = profiler.run("--help").stdout.split("Commands:\n")[1].split("\n\n")[0]
    found = {name: set(re.findall(r"^  (?:-\w,|   ) (--[\w-]+)",
                                  profiler.run(name, "--help").stdout, re.M))
             for name in re.findall(r"^  (\w+)", listed, re.M)}
    assert "--data-dir" in found["agent"]
    return found


def test_the_man_page_gives_each_option_with_its_commands(options):
    result = subprocess.run([need_program("man"), "--warnings=w", "-l", MANUAL / "pyspybpf.1"],
                            capture_output=True, text=True,
                            env={**os.environ, "MANWIDTH": "400", "LC_ALL": "C.UTF-8"})
    assert (result.returncode, result.stderr) == (0, "")
    section = result.stdout.split("\nOPTIONS\n")[1].split("\nFORMATS\n")[0]
    found = {name: set() for name in options}
    for entry in section.split("\n\n"):
        if option := re.search(r"^ {7}(?:-\w, )?(--[\w-]+)", entry, re.M):
            takers = re.search("For: (.*)", entry)
            for name in takers[1].split(", ") if takers else options:
                found[name].add(option[1])
    assert found == options
    assert re.search(r"PYSPYBPF_SENTRY_DSN +--sentry-dsn", result.stdout)
    assert "--pyroscope-header 'K: V'" in result.stdout


def bash_offers(line, folder):
    words = line.replace("=", " = ").split(" ")
    return output_of(
        "bash", "-uc", f"source {MANUAL}/pyspybpf.bash; COMP_WORDS=({shlex.join(words)}); "
        f"COMP_CWORD={len(words) - 1}; _pyspybpf; echo ${{COMPREPLY[@]}}", cwd=folder).split()


def test_bash_completes(folder, options):
    for line, word in COMPLETIONS.items():
        assert set(bash_offers(line, folder)) == ({word} if word else set()), line
    assert set(bash_offers("pyspybpf ", folder)) == set(options)
    for name in options:
        assert set(bash_offers(f"pyspybpf {name} --", folder)) - {"--"} == options[name]
    assert f"1,{os.getpid()}" in bash_offers("pyspybpf dump -p 1,", folder)


def test_zsh_completes(folder):
    (folder / "functions").mkdir()
    (folder / "functions" / "_pyspybpf").symlink_to(MANUAL / "pyspybpf.zsh")
    (folder / "setup").write_text(ZSH_SETUP)
    lines = output_of(need_program("zsh"), "-fc", ZSH_DRIVER, "zsh", "./setup", *COMPLETIONS,
                      cwd=folder, timeout=profiler.TIMEOUT_S).splitlines()
    for completed, (line, word) in zip(lines, COMPLETIONS.items(), strict=True):
        expected = re.sub("[^ =]*$", word, line, count=1) if word else line
        assert completed.rstrip(" =/,") == expected
