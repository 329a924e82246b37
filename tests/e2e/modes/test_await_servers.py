"""Awaits under real servers: endpoints, what is idle, single requests, and every view."""

import json
import time

import pytest

from support.agent import Agent, windows
from support.browser import Browser
from support.folded import Stacks
from support.frameworks import FRAMEWORK_VERSIONS, need_frameworks
from support.processes import wait_until
from support.receivers import Server, offline, otlp_samples, pyroscope
from support.terminal import Terminal
from support.tracing import PORT, RequestTrace, request

KINDS = ("uvicorn", "uvloop", "middleware", "aiohttp", "gevent")
WAITS_MS = {"fetch_stock": 50, "fetch_shipping": 200, "fetch_tax": 100}


def servers(*default):
    return pytest.mark.parametrize("kind, version", [
        pytest.param(kind, version, marks=[] if (kind, version) in default else pytest.mark.slow)
        for kind in KINDS for version in FRAMEWORK_VERSIONS])


def serve(host, kind, version):
    python = need_frameworks(version)
    server = host.start(python, "awaiting_site.py", kind, PORT)
    server.resume()
    return python, server


def through(stacks, name):
    return stacks.where(lambda stack: any(frame.bare_name == name for frame in stack))


def get(client, path):
    client.popen.stdin.write(json.dumps(request(path, "A: b")).encode() + b"\n")
    assert client.receive()["status"] == 200


@servers(("middleware", "3.13"))
def test_awaits_stand_under_their_endpoint_and_the_rest_is_idle(host, kind, version):
    python, server = serve(host, kind, version)
    client = host.start(python, "caller.py", PORT, 0)
    get(client, "/browse")
    recorder = host.recorder("-p", server.pid, "--mode", "await", rate_hz=499)
    time.sleep(0.5)  # the first round searches the heap for greenlets, and reads every name
    paths = ["/checkout", "/feed"] if kind not in ("aiohttp", "gevent") else ["/checkout"]
    for path in 2 * paths:
        get(client, path)
    time.sleep(0.2)  # with the connection open
    recording = recorder.stop()
    busy = Stacks.parse(host.run("report", recording.pprof_path, "--hide-idle", "--group-by",
                                 "endpoint", "-f", "collapsed").stdout).through("[await]")
    checkouts = busy.through("[endpoint /checkout]")
    assert busy.total() < recording.stacks.total()
    assert busy.through("[no endpoint]").total() <= 0.02 * busy.total(), busy
    for name, length_ms in WAITS_MS.items():
        found_ms = 1000 * recording.seconds(through(through(checkouts, "checkout"), name))
        assert found_ms == pytest.approx(2 * length_ms, abs=100), (name, busy)
    assert 1000 * recording.seconds(checkouts) == pytest.approx(2 * sum(WAITS_MS.values()), rel=0.2)
    assert bool(through(busy.through("[endpoint /feed]"), "fetch_tax")) == ("/feed" in paths)
    summary = host.run("report", recording.pprof_path, "--endpoint", "/checkout").stdout
    assert summary.index("fetch_shipping") < summary.index("fetch_tax")


@servers(("uvloop", "3.13"))
def test_a_traced_request_has_its_own_tasks_and_no_others(host, kind, version):
    python, server = serve(host, kind, version)
    trace = RequestTrace(host, python, server, loaders=4)
    trace.send(request())
    traced = trace.traced()
    print(traced.title, traced.stacks)
    tasks = {"uvicorn": "3 tasks", "uvloop": "3 tasks", "gevent": "1 task"}.get(kind, "4 tasks")
    assert traced.title.endswith(f"in {tasks} of an event loop")
    assert not through(traced.stacks, "browse") and not traced.stacks.through("[poll]")
    for name, length_ms in WAITS_MS.items():
        # On a busy host a wait ends late, and is seen late.
        assert 0.6 * length_ms < through(traced.stacks, name).total() < traced.number(", # ms")
    computed = through(traced.stacks, "price").where(lambda stack: not stack[-1].is_marker)
    assert computed.total() == pytest.approx(50, abs=15)
    assert traced.number("CPU # ms") + traced.number("waits # ms") == pytest.approx(
        traced.number(", # ms"), rel=0.15)
    saved = trace.tracer.folder / "out-1.pb.gz"
    assert "fetch_shipping" in host.run("report", saved, "-f", "chrometrace").stdout


@pytest.mark.pythons("3.14")
def test_top_shows_awaits_and_hides_the_idle(lab, python):
    child = lab.start(python, "awaiters.py", "idlers", "asyncio")
    terminal = Terminal(lab).launch("top", "-p", child.pid, "--mode", "gil-blame")
    terminal.expect("kept waiting")
    terminal.press("m")
    terminal.expect(r"[67]\.\d\d tasks suspended")
    terminal.expect(r"\[await\]")
    terminal.press("i")
    terminal.expect(r"[23]\.\d\d tasks suspended, idle hidden")


@pytest.mark.pythons("3.14")
def test_the_agent_stores_serves_and_pushes_awaits(host, python):
    history, page = host.folder / "history", host.folder / "page.html"
    host.start(python, "awaiters.py", "idlers", "asyncio")
    to_pyroscope, to_otlp = Server(host), Server(host)
    agent = Agent(host, "--mode", "cpu,await", "--listen", "127.0.0.1:0", "--data-dir", history,
                  "--interval", "300ms", "--pyroscope", to_pyroscope.url(), "--otlp", to_otlp.url(),
                  env=offline())
    wait_until(lambda: len(windows(history, "await")) >= 2, "two windows")
    assert b"take_lock" in agent.get("/?mode=await").body
    agent.stop()

    stored = Stacks.parse(host.run("report", history, "--mode", "await", "-f", "collapsed").stdout)
    assert stored.total() == stored.through("[await]").total() > 0
    assert stored.total() == sum(
        values[0] for labels, samples in map(pyroscope, to_pyroscope.accepted())
        for _, values, _ in samples if labels["__name__"] == "await")
    assert any(sample.type == "await/nanoseconds"
               for request in to_otlp.accepted() for sample in otlp_samples(request))
    assert "tasks on average" in host.run("report", history, "--mode", "await").stdout

    host.run("report", history, "--mode", "await", "-o", page)
    with Browser() as browser:
        browser.open(page)
        assert "consume" in browser.texts("body")[0] and " tasks" in browser.texts("body")[0]
        browser.click("#idle")
        assert "consume" not in browser.texts("body")[0] and "take_lock" in browser.texts("body")[0]
        assert not browser.problems
