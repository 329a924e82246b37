"""The agent's HTTP server."""

import base64
import contextlib
import gzip
import json
import re
import signal

import pytest

from support import pprof, profiler, receivers
from support.agent import Agent, windows
from support.browser import Browser
from support.folded import Stacks
from support.needs import need_program, need_python
from support.processes import wait_until

LISTEN = ("--listen", "127.0.0.1:0", "--rate", 999)
PROFILE = "/debug/pprof/profile"


def serve(host, *args):
    return Agent(host, *LISTEN, *args)


def stacks_of(host, source, *flags):
    if not hasattr(source, "exists"):
        assert source.status == 200, source.body
        assert source.headers["Content-Type"] == "application/octet-stream"
        (host.folder / "reply.pb.gz").write_bytes(source.body)
        source = host.folder / "reply.pb.gz"
    return Stacks.parse(profiler.run("report", "-f", "collapsed", source, *flags).stdout)


def wait_for_recordings(agent, count):
    wait_until(lambda: agent.metrics()["http_recordings"] == count, f"{count} recordings")


@pytest.fixture
def spinner(host):
    return host.start(need_python("3.12"), "spin.py")


@pytest.fixture
def steady(host):
    child = host.start(need_python("3.12"), "steady.py", 0, "still")
    child.resume()
    return child


def test_a_profile_has_only_its_own_seconds_and_takes_nothing_from_windows(host, spinner):
    data, stats = host.folder / "history", host.folder / "stats.json"
    agent = serve(host, "--interval", "1h", "--data-dir", data, "--stats", stats)
    spinner.turn()
    assert not stacks_of(host, agent.get(f"{PROFILE}?seconds=0.2")).through("inner")
    reply = agent.send(f"{PROFILE}?seconds=300")
    wait_for_recordings(agent, 1)
    seconds = spinner.turn()["seconds"]
    agent.stop()
    assert stacks_of(host, reply()).total() / 999 == pytest.approx(seconds, rel=0.25)
    assert len(windows(data)) == 1
    assert stacks_of(host, data).total() == json.loads(stats.read_text())["samples"]


def test_a_profile_leaves_out_earlier_samples_that_wait_for_their_process(host):
    agent = serve(host, "--interval", "1h")
    for python in ["3.10", "3.12", "3.14"]:
        agent.signal(signal.SIGSTOP)  # so that it meets the new build and the request together
        child = host.start(need_python(python), "spin.py", 0.1)
        child.turn()
        reply = agent.send(f"{PROFILE}?seconds=0.2&pid={child.pid}")
        agent.signal(signal.SIGCONT)
        assert stacks_of(host, reply()).total() < 10


def test_a_scraper_can_do_without_the_labels_of_processes_and_threads(host, steady):
    agent = serve(host, "--label", "env=prod")
    replies = [agent.send(f"{PROFILE}?seconds=1&pid={steady.pid}{it}") for it in ["", "&detail=0"]]
    whole, lasting = ({key for _, _, labels in
                       receivers.pprof_samples(gzip.decompress(reply().body))[1] for key in labels}
                      for reply in replies)
    assert lasting == whole - {"pid", "tid", "thread"} == {"service", "python", "node", "env"}
    assert {"pid", "tid"} <= whole


def test_profiles_overlap_span_windows_and_filter(host, steady):
    agent = serve(host, "--interval", "100ms", "--label", "env=prod", "--mode", "cpu,wall")
    queries = {"": True, "service=steady.py&env=prod": True, "service=other": False,
               f"service=other&service=steady.py&where=pid%3D{steady.pid}": True, "env=test": False,
               "mode=wall": True}
    replies = {query: agent.send(f"{PROFILE}?seconds=1&{query}") for query in queries}
    for query, has_samples in queries.items():
        assert bool(stacks_of(host, replies[query]()).through("still")) == has_samples, query
    text = pprof.raw(host.folder / "reply.pb.gz")
    assert "wall/nanoseconds" in text and re.search(r"Duration: (1\.|1s|[5-9]\d\d)", text)


def test_go_tool_pprof_fetches_with_the_token(host, steady):
    (host.folder / "token").write_text("sesame\n")
    agent = serve(host, "--listen-token-file", host.folder / "token")
    go = host.spawn(need_program("go"), "tool", "pprof", "-top",
                    f"http://any:sesame@127.0.0.1:{agent.port}{PROFILE}?seconds=1",
                    env={"PPROF_TMPDIR": host.folder, "no_proxy": "127.0.0.1"})
    assert b"__main__.still" in go.popen.stdout.read()


def test_metrics_are_well_formed_and_count(host, spinner):
    agent = serve(host, "--interval", "100ms", "--data-dir", host.folder / "history")
    spinner.turn()
    wait_until(lambda: agent.metrics()["samples_total"] > 200, "samples")
    reply, families = agent.get("/metrics"), []
    assert reply.headers["Content-Type"].startswith("text/plain; version=0.0.4")
    for line in reply.body.decode().splitlines():
        if match := re.fullmatch(r"# TYPE (\w+) (counter|gauge)", line):
            families.append(match[1])
        elif not line.startswith("# HELP "):
            label = r'\w+="[^"]*"'
            assert re.fullmatch(rf"{families[-1]}(\{{{label}(,{label})*\}})? [\d.e+-]+", line)
    assert len(set(families)) == len(families)
    metrics = agent.metrics()
    assert metrics["processes_total"] == 1 and metrics["resident_memory_bytes"] > 1 << 20
    assert metrics["cpu_seconds_total"] > 0 and metrics["history_bytes"] > 0
    assert metrics['samples_lost_total{reason="ring_full"}'] == 0


def test_the_token_guards_all_but_health_and_can_be_replaced(host):
    def status(path, authorization):
        return agent.get(path, {"Authorization": authorization}).status

    token = host.folder / "token"
    token.write_text(" \n")
    assert "holds no token" in host.run("agent", *LISTEN, "--listen-token-file", token).stderr
    token.write_text("sesame\n")
    agent = Agent(host, "--listen", ":0", "--listen-token-file", token)
    for path in ["/", "/metrics", PROFILE, "/other"]:
        assert agent.get(path).headers["WWW-Authenticate"].startswith("Basic")
        for wrong in ["Bearer ", "Bearer sesam", "Bearer sesamesesame", "sesame", "Basic !"]:
            assert status(path, wrong) == 401
    assert agent.get("/healthz").status == 200
    assert status("/metrics", "bearer sesame") == 200
    assert status("/", "Basic " + base64.b64encode(b":sesame").decode()) == 200
    token.write_text("barley")
    assert (status("/metrics", "Bearer sesame"), status("/metrics", "Bearer barley")) == (401, 200)
    token.write_text("")
    assert (status("/metrics", "Bearer "), status("/metrics", "Bearer barley")) == (401, 200)
    assert not re.search("sesame|barley", agent.stop())


@pytest.mark.parametrize("content", [b"\xef\xbb\xbfsesame", b"\xef\xbb\xbf\r\n sesame\t\r\n"])
def test_a_token_file_may_be_saved_on_windows(host, content):
    (host.folder / "token").write_bytes(content)
    agent = serve(host, "--listen-token-file", host.folder / "token")
    assert agent.get("/metrics", {"Authorization": "Bearer sesame"}).status == 200


@pytest.mark.parametrize("modes, default", [("io,cpu", "cpu"), ("io,gil,wall", "wall")])
def test_the_default_mode_does_not_depend_on_the_order(host, steady, modes, default):
    agent = serve(host, "--interval", "100ms", "--mode", modes)
    (host.folder / "reply.pb.gz").write_bytes(agent.get(f"{PROFILE}?seconds=0.3").body)
    assert f"{default}/nanoseconds" in pprof.raw(host.folder / "reply.pb.gz")
    wait_until(lambda: b'"still"' in agent.get("/").body, "a window on the page")
    menu = re.search(r'\{"name":"mode",[^}]*\}', agent.get("/").body.decode())[0]
    assert json.loads(menu)["value"] == default


def test_bad_requests_get_a_reason(host):
    agent = serve(host, "--data-dir", host.folder / "history")
    for path, status, text in [
            *((f"{PROFILE}?seconds={bad}", 400, "seconds") for bad in
              ["0", "-1", "301", "nan", "1e2", "1s", "9" * 400]),
            (f"{PROFILE}?servce=shop", 400, "'servce'"), (f"{PROFILE}?where=x", 400, "KEY=VALUE"),
            (f"{PROFILE}?detail=no", 400, "0 or 1"), ("/history?detail=no", 400, "0 or 1"),
            (f"{PROFILE}?mode=wall", 404, "mode 'wall'"), ("/?since=soon", 400, "not a time"),
            ("/?" + "pod=a&" * 40, 400, "too many"), ("/?pod=a%00b", 400, "NUL"),
            ("/debug/pprof/heap", 404, "no such page")]:
        reply = agent.get(path)
        assert reply.status == status and text in reply.body.decode(), path
        assert reply.headers["Content-Type"].startswith("text/plain")
    assert agent.get("/", method="POST").status == 405
    assert agent.get("/", {"Content-Length": "1000000000"}).status == 413
    assert agent.get("/metrics", {"Host": "shop.example"}).status == 403
    assert agent.get("/metrics", {"Host": "localhost:1"}).status == 200
    with contextlib.suppress(ConnectionError):  # it may hang up before we have sent it all
        assert agent.get("/", {"Cookie": "x" * 40000}).status == 431
    assert agent.get("/").status == 200
    taken = host.run("agent", "--listen", agent.port)
    assert taken.returncode == 1 and "already in use" in taken.stderr


def test_recordings_and_connections_are_capped(host):
    agent = serve(host)
    with contextlib.ExitStack() as clients:
        for _ in range(32):
            client = clients.enter_context(agent.connect(source="127.0.0.2"))
            client.sendall(f"GET {PROFILE}?seconds=300 HTTP/1.0\r\n\r\n".encode())
        wait_for_recordings(agent, 32)
        assert agent.get(f"{PROFILE}?seconds=1").status == 429
        for _ in range(33):
            client = clients.enter_context(agent.connect(source="127.0.0.2"))
        client.settimeout(5)
        assert client.recv(1) == b""
        assert agent.get("/healthz").status == 200
    wait_for_recordings(agent, 0)
    with agent.connect():
        agent.stop()


@pytest.mark.slow
def test_a_silent_client_is_dropped_but_one_that_waits_is_not(host, steady):
    agent = serve(host)
    with agent.connect() as silent:
        assert stacks_of(host, agent.get(f"{PROFILE}?seconds=14")).through("still")
        silent.settimeout(1)
        assert silent.recv(1) == b""


def test_without_listen_nothing_listens_and_no_network_library_is_loaded(host):
    agent = Agent(host, "--data-dir", host.folder / "history")
    with open(f"/proc/{agent.host_pid}/maps") as maps:
        assert not re.search("microhttpd|curl|tls|ssl", maps.read())
    for table in ["tcp", "tcp6"]:
        with contextlib.suppress(FileNotFoundError), \
                open(f"/proc/{agent.host_pid}/net/{table}") as sockets:
            assert len(sockets.readlines()) == 1


def test_without_a_history_the_page_has_the_latest_window(host, steady):
    agent = serve(host, "--interval", "200ms")
    wait_until(lambda: b'"still"' in agent.get("/").body, "a window on the page")
    assert b'"still"' not in agent.get("/?service=other").body


def test_the_page_chooses_span_and_service(host, spinner):
    def show(query):
        (host.folder / "page.html").write_bytes(agent.get(f"/?{query}").body)
        browser.open(host.folder / "page.html")
        assert browser.problems == []

    def submit():
        show(browser.evaluate(
            "String(new URLSearchParams(new FormData(document.getElementById('controls'))))"))
        return " ".join(browser.texts("#table tr"))

    data = host.folder / "history"
    agent = serve(host, "--interval", "200ms", "--data-dir", data)
    steady = host.start(need_python("3.12"), "steady.py", 0, "still")
    steady.resume()
    spinner.turn()
    for name in [b'"still"', b'"inner"']:
        wait_until(lambda: name in agent.get("/").body, name)
    steady.close()
    browser = host.enter_context(Browser())
    show("")
    assert {"spin.py", "steady.py"} <= set(browser.element("#service", "innerText").split())
    show("service=steady.py")
    assert browser.element("#controls [name=service]", "innerText").split() == [
        "all", "spin.py", "steady.py"]
    browser.evaluate("document.querySelector('#controls [name=service]').value = 'spin.py'")
    browser.fill("[name=since]", "24h")
    table = submit()
    assert "burn" in table and "still" not in table
    browser.fill("[name=until]", "23h")
    assert "burn" not in submit()
