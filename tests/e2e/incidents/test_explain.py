"""`explain` on a planted trouble of each kind, live and saved, and its findings in other views."""

import json
import re
import shlex
import subprocess
import tempfile
from pathlib import Path

import pytest

from support import made_up, profiler
from support.agent import Agent, windows
from support.browser import Browser
from support.cgroups import Cgroups, Unavailable, own_cgroup
from support.frameworks import need_frameworks
from support.needs import missing, need_program, need_python
from support.paths import PROGRAM, WORKLOADS
from support.processes import wait_until
from support.terminal import Terminal

SOURCE = (WORKLOADS / "troubles.py").read_text().split("\n")
KINDS = ["deadlock", "death", "stall", "hot", "gc", "gil", "lock", "network", "disk", "growth",
         "straggler"]


def guilty_line(kind):
    return 1 + next(index for index, line in enumerate(SOURCE)
                    if kind in line.partition("  # ")[2].split())


def explain(lab, *args):
    done = lab.run("explain", "--json", *args)
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


def assert_first(findings, kind):
    assert findings and findings[0]["kind"] == kind, findings
    assert findings[0]["service"] == "troubles.py"
    assert findings[0]["frame"]["line"] == guilty_line(kind), findings
    assert findings[0]["frame"]["filename"] == str(WORKLOADS / "troubles.py")


@pytest.fixture
def file_on_disk():
    with tempfile.TemporaryDirectory(dir="/var/tmp") as folder:
        yield Path(folder) / "ledger"


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("version", [
    "3.13", *(pytest.param(name, marks=pytest.mark.slow) for name in ("3.9", "3.11", "3.15"))])
def test_each_trouble_comes_first_with_its_line(host, kind, version, file_on_disk):
    host.start(need_python(version), "troubles.py", kind, file_on_disk)
    findings = explain(host, "--all", "-d", 2 if kind == "growth" else 1.2)
    assert_first(findings, kind)
    assert findings[0]["source"] == SOURCE[guilty_line(kind) - 1].strip()
    assert kind == "hot" or "hot" not in [finding["kind"] for finding in findings]
    # The command to run next is one that the parser takes.
    sudo, program, *words = shlex.split(findings[0]["next"])
    assert (sudo, program) == ("sudo", "pyspybpf")
    assert profiler.run(*words, "--help").returncode == 0


def test_a_cpu_limit(host):
    try:
        tree = Cgroups(own_cgroup("cpu"))
    except Unavailable as error:
        missing(str(error), optional=True)
    with tree as cgroups:
        limited = cgroups.make("limited")
        if (limited / "cpu.cfs_quota_us").exists():
            (limited / "cpu.cfs_quota_us").write_text("20000")
        elif "cpu" in (cgroups.top / "cgroup.controllers").read_text().split():
            (cgroups.top / "cgroup.subtree_control").write_text("+cpu")
            (limited / "cpu.max").write_text("20000 100000")
        else:
            missing("the CPU controller is not delegated to this cgroup", optional=True)
        cgroups.move(host.start(need_python("3.13"), "troubles.py", "hot"), "limited/inner")
        findings = explain(host, "--all", "-d", 1.5)
    assert_first(findings, "throttled")
    assert "limit of 0.2 cores" in findings[0]["summary"] and len(findings) == 1


def test_native_growth_blames_no_line(host):
    host.start(need_python("3.13"), "troubles.py", "native")
    [finding] = explain(host, "--all", "-d", 2)
    assert (finding["kind"], finding["frame"]) == ("growth", None)
    assert "not in Python's objects" in finding["summary"] and "--mode memory" in finding["next"]


def test_a_healthy_host_has_no_finding_and_says_what_was_examined(host):
    host.start(need_python("3.13"), "troubles.py", "healthy")
    done = host.run("explain", "--all", "-d", 2)
    assert done.returncode == 0 and done.stdout.startswith("Found nothing wrong.\n"), done.stdout
    assert re.search(r"No sign of a deadlock, a death, .* growing memory, .* the network\.",
                     done.stdout)


def test_a_host_without_python_is_not_called_healthy(host):
    done = host.run("explain", "--all", "-d", 1)
    assert done.returncode == 0 and not re.search("No sign|nothing wrong", done.stdout)


def test_a_command_and_the_text(lab):
    run = lab.spawn(PROGRAM, "explain", "-d", 2.5, "--", need_python("3.13"),
                    WORKLOADS / "troubles.py", "stall")
    text = ""
    while "\nWatched " not in text:  # the command lives until its input ends
        text += run.read_line()
    run.popen.stdin.close()
    assert run.wait() == 0
    assert re.search(
        r"^troubles.py: the event loop was blocked \d times, for up to 2\d\d ms\n"
        rf"  troubles.py:{guilty_line('stall')}  time.sleep\(0.25\)  # stall\n"
        r"  next: sudo pyspybpf events --service troubles.py --kind stall\n\n",
        text, re.M), text


def test_an_await_of_a_slow_backend_under_a_real_server(host):
    python = need_frameworks("3.13")
    host.start(python, "slow_backend_site.py").resume()
    findings = explain(host, "--all", "-d", 2)
    assert [findings[0][key] for key in ("kind", "endpoint")] == ["network", "/checkout"], findings
    assert findings[0]["frame"]["name"] == "fetch_shipping"
    assert "--mode await" in findings[0]["next"]


def test_a_history_says_what_it_lacks_and_its_next_command_works(host):
    folder = host.folder / "history"
    host.start(need_python("3.13"), "troubles.py", "lock")
    host.start(need_python("3.13"), "troubles.py", "death")
    agent = Agent(host, "--data-dir", folder, "--mode", "wall", "--interval", "500ms", "-r", 99,
                  "--listen", "127.0.0.1:0")
    wait_until(lambda: len(windows(folder, "wall")) >= 3, "windows")
    for source in folder, f"http://127.0.0.1:{agent.port}":
        findings = explain(host, source, "--since", "1m")
        assert [finding["kind"] for finding in findings] == ["death", "lock"]
        assert_first(findings, "death")
        assert_first(findings[1:], "lock")
        for finding in findings:
            done = host.run(*shlex.split(finding["next"])[1:])
            assert f"troubles.py:{finding['frame']['line']}" in done.stdout, done
    text = host.run("explain", folder).stdout
    assert "No stored event tells of a blocked event loop." in text
    assert "not ruled out: a deadlock, CPU throttling or growing memory." in text


def test_a_saved_profile_and_a_hostile_service(lab):
    service = "a'b $(touch x)\x1b[2J"
    path = made_up.save(lab.folder / "a.pb", [
        made_up.Tick(None, "main|price", 90, (("service", service), ("pid", "7")))])
    done = lab.run("explain", path)
    assert "\x1b" not in done.stdout and "price takes 100% of the 0.90 cores" in done.stdout
    assert "not ruled out: a deadlock, a death, a blocked event loop" in done.stdout
    [finding] = explain(lab, path)
    words = subprocess.check_output(["bash", "-c", f"printf '%s\\0' {finding['next']}"], text=True)
    assert words.split("\0")[:-1] == ["pyspybpf", "report", str(path), "--service", service]


@pytest.mark.parametrize("pid, expected", [("7", ["straggler"]), ("", ["hot"])])
def test_a_host_whose_pids_were_not_kept_is_no_straggler(lab, pid, expected):
    stacks = {"a": "main|price", "b": "main|tax", "c": "main|tax"}
    path = made_up.save(lab.folder / "a.pb", [
        made_up.Tick(None, stack, 100, (("service", "shop"), ("node", node), ("pid", pid)))
        for node, stack in stacks.items()], kind=("wall", "nanoseconds"))
    assert [finding["kind"] for finding in explain(lab, path)] == expected


@pytest.mark.parametrize("place", ["container", "pod", "namespace"])
def test_the_next_command_chooses_the_same_samples(lab, place):
    path = made_up.save(lab.folder / "a.pb", [
        made_up.Tick(None, stack, 90, (("service", "shop"), ("pid", pid), (place, name)))
        for stack, pid, name in [("main|price", "7", "blue"), ("main|other", "8", "green")]])
    [finding] = explain(lab, path, f"--{place}", "blue")
    text = lab.run(*shlex.split(finding["next"])[1:]).stdout
    assert "price" in text and "other" not in text


def test_refusals(lab):
    (lab.folder / "a.folded").write_text("main;price 90\n")
    for args, status, cause in [
            ([], 2, "no target"), (["--all", "-d", "unlimited"], 2, "-d must be 1s or more"),
            (["--all", "--since", "1h"], 2, "--since chooses among saved"),
            (["a.folded", "-d", 5], 2, "--duration applies to running"),
            (["a.folded"], 1, "does not say how long")]:
        done = lab.run("explain", *args, cwd=lab.folder)
        assert (done.returncode, done.stdout) == (status, "") and cause in done.stderr, done


def test_top_and_the_page_show_the_same_finding(host):
    need_program("tmux")
    host.start(need_python("3.13"), "troubles.py", "gc")
    sentence = r"troubles.py: the garbage collector takes \d+% of the"
    top = Terminal(host).launch("--all")
    top.expect("collect")
    top.press("e")
    top.expect(sentence, rf"troubles.py:{guilty_line('gc')}  gc.collect\(\)",
               "next: sudo pyspybpf heap")
    assert host.run("--all", "-d", 1, "-o", host.folder / "a.html").returncode == 0
    with Browser() as browser:
        browser.open(host.folder / "a.html")
        assert re.match(sentence, browser.texts("#findings summary")[0])
        browser.click("#findings summary")
        browser.click("#findings button")
        assert browser.element("#search", "value") == "collect" and browser.problems == []
