"""`top` in tmux: each view, each key, and the state in which it leaves the terminal."""

import os
import re
import signal
import time

import pytest

from support.folded import Stacks
from support.needs import need_program
from support.paths import WORKLOADS
from support.processes import TIMEOUT_S
from support.terminal import Terminal

pytestmark = pytest.mark.pythons("3.14")

HOT = r"\d\.\d% .* add_up cashier\.py"
# The shell's line editor sets modes of its own, so a command must look at them.
MODES = "stty -g"


@pytest.fixture
def terminal(host):
    need_program("tmux")
    return Terminal(host)


@pytest.fixture
def target(host, python):
    return host.start(python, "cashier.py")


@pytest.fixture
def top(terminal, target):
    terminal.enter(f"ulimit -c 0; {MODES} >modes")
    terminal.launch("--all").expect(HOT)
    return terminal


def assert_restored(terminal):
    terminal.expect(r"^\$$", without="FUNCTION")
    terminal.enter(f"{MODES} | cmp - modes && echo modes are $((1 + 1))")
    terminal.expect("modes are 2")
    states = "alternate_on", "cursor_flag", "keypad_cursor_flag"
    assert [terminal.state(name) for name in states] == ["0", "1", "0"]


def test_enter_drills_from_the_host_to_a_line(host, python, target, top):
    host.start(python, "cashier.py")
    top.expect(r"^> +\d\.\d\d +100\.0% .* 2  cashier.* add_up", "99 Hz", r"lost \d", r"overhead \d")
    top.press("Enter")
    top.expect("all › cashier", "THREADS +PID", rf" 1  {target.pid} .* add_up")
    top.type(f"/{target.pid}\n\n")
    top.expect(rf"› {target.pid} ", r"python 3\.14.* /\S+python", r"^>.* \d+ till-1 .* add_up")
    top.press("Enter")
    top.expect(r"› \d+ till-1", f"^>.*{HOT}", without="CORES")
    top.press("Enter")
    top.expect(r"^>.* 13  return sum\(range\(count\)\)  # 合計", r"CALLERS\n.* checkout cashier",
               r"CALLEES\n +none")
    top.press("Enter")
    top.expect(r"12  def add_up\(count\):\n>.*% +13      return sum", r"% +18 +add_up\(100000\)")
    top.press("Left", "Tab", "Enter")
    top.expect("› checkout", r"CALLERS\n.* Thread\.run", r"CALLEES\n.* add_up")
    top.press(*["Left"] * 6)
    top.expect("SERVICE", without="›")


def test_the_flame_graph(top):
    top.press("f")
    top.expect(r"^▏all\n▏cashier.*\n(.*\n)+▏checkout\n>add_up", r"own [\d.]+%  add_up cashier\.py")
    top.press("Up")
    top.expect(r"^>checkout\n▏add_up")
    top.press("Tab")
    top.expect("› checkout", "CALLEES")
    top.press("Left", "Home")
    top.expect("^>all")
    top.press("f")
    top.expect("SERVICE")


def test_the_flame_graph_zooms(host, python, top):
    host.start(python, "cashier.py", "count_up", "/other.py")
    top.press("r", "f")
    top.expect(".add_up +.count_up")
    top.press("Space", "Home", "End", "Right", "Enter")
    top.expect("^>count_up", without="add_up")
    top.press("Escape")
    top.expect("▏add_up +>count_up")
    top.press("Left")
    top.expect(">add_up +▏count_up")


def test_sort_filter_lines_and_help(top):
    top.press("s", "s")
    top.expect(r"▾FUNCTION\n.* Thread\._bootstrap ")
    top.press("1", "l")
    top.expect(r"▾OWN.*\n.* add_up cashier\.py:13")
    top.type("/CHECK")
    top.expect("Filter: CHECK", r"^>.* checkout cashier\.py:1[78]", "Nothing here",
               without="add_up")
    top.press("Escape")
    top.expect(HOT, without="Filter")
    top.press("4")
    top.expect("▾TOTAL", "since start")
    top.press("?")
    top.expect(r"^ 1 2 .*py-spy", r"^ l .*py-spy", r"^ r .*py-spy")
    top.press("Down", "Down", "Down")
    top.expect(r"^ q +quit")
    top.press("x", "v")
    top.expect("no messages")


def test_pause_reset_and_save(host, target, top):
    top.press("t", "Space")
    paused = top.expect("PAUSED +since start").split("\n")
    time.sleep(1.5)
    later = top.screen().split("\n")
    assert (later[0], later[2:]) == (paused[0], paused[2:])

    top.press("w")
    top.expect(r"Save as: pyspybpf-\d+-\d+\.pb\.gz")
    for name, answer in [("modes", "modes exists"), ("a.b", "names no format"),
                         ("no/a.txt", "No such file"), ("one.folded", "wrote one.folded")]:
        top.press("C-u")
        top.enter(name)
        top.expect(answer)
    assert Stacks.read(host.folder / "one.folded").ending_in("add_up").total() > 10

    with target.stopped():
        time.sleep(0.2)
        top.press("r")
        top.expect("since reset", "No samples: .* no CPU time", "pyspybpf dump", without="PAUSED")
        top.press("w", "C-u")
        top.enter("two.folded")
        top.expect("wrote two.folded")
    assert not Stacks.read(host.folder / "two.folded")


def test_sizes(top):
    for columns, rows, pattern in [(140, 40, "OWN TIME"), (10, 3, "^Too small"),
                                   (44, 8, "CORES +SERVICE"), (80, 24, HOT)]:
        top.tmux("resize-window", "-x", columns, "-y", rows)
        top.expect(pattern)


def test_an_empty_host_says_why(terminal):
    terminal.launch("--all").expect("Nothing to show: no Python process was found")


def test_native_frames(host, python, terminal):
    host.start(python, "spin.py", 3600).resume()
    terminal.launch("--all", "--native").expect(r"clock_gettime libc\.so")


def test_no_colour_no_utf8_and_an_unknown_terminal(host, python, terminal):
    host.start(python, "cashier.py", "合計", "<string>")
    terminal.launch("--all", prefix="NO_COLOR=1 LC_ALL=C TERM=unheard-of")
    terminal.expect(r"#+ +checkout cashier\.py:18 +100% in \[generated\]")
    terminal.press("a")
    assert terminal.expect(r"#+ +\\u5408\\u8a08 <string>").isascii()
    assert not re.search(r"\x1b\[(\d+;)*[34][0-8]", terminal.screen("-e"))


@pytest.mark.parametrize("path, remark", [
    ("fifo", "not a regular file"), ("/proc/self/status", "not a regular file"),
    ("absent.py", "no such file"), ("new.py", r"\n>.* 13  \\x1b\[2Jtext")])
def test_names_and_files_of_a_target_stay_text(host, python, terminal, path, remark):
    os.mkfifo(host.folder / "fifo")
    (host.folder / "new.py").write_text("\x1b[2Jtext\r\n" * 20)
    host.start(python, "cashier.py", "\x1b]2;x\a\n%s" + "名" * 60, host.folder / path)
    terminal.launch("--all").expect(r"FUNCTION\n.* \\x1b\]2;x\\x07\\x0a%s名+… ?\n")
    terminal.press("Tab", "Enter")
    terminal.expect("HOT LINES.*" + remark)
    assert terminal.state("pane_title") != "x"


@pytest.mark.parametrize("ending", ["q", "C-c", signal.SIGTERM, signal.SIGQUIT, signal.SIGABRT])
def test_the_terminal_is_restored(top, ending):
    if isinstance(ending, str):
        top.press(ending)
    else:
        os.kill(top.host_pid, ending)
    assert_restored(top)


def test_ctrl_z(top):
    top.press("C-z")
    assert_restored(top)
    top.enter("bg")
    top.enter("sleep 1.2; jobs")
    top.expect("Running", without="FUNCTION")
    top.enter("fg")
    top.expect(HOT)
    top.press("Down", "Enter")
    top.expect("CALLERS")
    top.press("q")
    assert_restored(top)


def test_a_command_keeps_its_output_and_status(python, terminal):
    script = "import harness; print('out' * 2); harness.burn(0.3); exit(7)"
    terminal.launch("--", python, "-c", script, prefix=f"PYTHONPATH={WORKLOADS}")
    terminal.expect("ENDED +since start", "burn harness", without="outout")
    terminal.press("q")
    terminal.expect("^outout", r"samples from 1 process", r"^\$$")
    terminal.enter("echo status $?")
    terminal.expect("^status 7")


def test_when_it_is_not_the_default(host, target, terminal):
    terminal.launch("--all", "-d", "300ms").expect(r"add_up \(cashier\.py", r"^\$$")
    terminal.launch("top", "-p", 99999).expect("error: .*99999", r"^\$$")
    refused = host.run("top", "--all")
    assert refused.returncode == 2 and "top needs a terminal" in refused.stderr


@pytest.mark.slow
def test_a_large_profile_is_replaced(host, python, terminal):
    script = ("import random\n"
              "def walk(n):\n"
              "    if n == 0: return sum(range(30000))\n"
              "    if random.random() < 0.5: return walk(n - 1)\n"
              "    return walk(n - 1)\n"
              "while True: walk(950)\n")
    child = host.spawn(python, "-c", script)
    time.sleep(0.5)
    terminal.launch("-p", child.pid, "-r", 999)
    terminal.expect("reached 32 MiB", "walk <string>", timeout_s=TIMEOUT_S)
    terminal.press("t")
    terminal.expect("since reset", "v: 1 message", "walk <string>")
