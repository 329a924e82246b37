"""The agent's pushes, against strict receivers. The history of the same run says what was due."""

import base64
import email.utils
import gzip
import json
import socket
import time

import pytest

from support import receivers, timelines, wire
from support.agent import network_of
from support.processes import TIMEOUT_S, wait_until
from support.pushes import in_otlp, in_pyroscope, saved, start, start_sleepers
from support.receivers import HANG, RESET, Answer, Server, certificate, offline

pytestmark = pytest.mark.pythons("3.12")
SECRET = "hunter2hunter2"
PROTOBUF = {"Content-Type": "application/x-protobuf"}


@pytest.fixture
def busy(host, python):
    host.start(python, "steady.py", 0, "moving").resume()
    return host


def dsn(server):
    return server.url(f"{SECRET}@", "/42")


def all_three(pyroscope, otlp, sentry):
    return "--pyroscope", pyroscope.url(), "--otlp", otlp.url(), "--sentry-dsn", dsn(sentry)


def pushes(agent, backend, outcome):
    return agent.metrics()[f'pushes_total{{backend="{backend}",outcome="{outcome}"}}']


def assert_in_sentry(server, due):
    seconds = receivers.sentry_seconds([receivers.sentry_chunk(it) for it in server.accepted()])
    assert set(seconds) == {service for service, _ in due}
    # A chunk has times instead of counts, and a sample lasts until the next.
    assert sum(seconds.values()) == pytest.approx(sum(due.values()) / 199, rel=0.2)


def test_every_sample_arrives_once_at_each_backend(busy, python):
    busy.start(python, "sprawl.py", 3, 10).resume()
    servers = pyroscope, otlp, sentry = [Server(busy) for _ in range(3)]
    agent = start(busy, *all_three(*servers), "--label", "team.name=a", "--label", "team_name=b",
                  "--label", "environment=test", interval="400ms")
    otlp.wait_for(3)
    assert pushes(agent, "otlp", "sent") >= 2
    assert "0 dropped, 0 left unsent" in agent.stop()

    due = saved(busy)
    assert {service for service, _ in due} == {"steady.py", "sprawl.py"}
    assert in_pyroscope(pyroscope) == due
    assert in_otlp(otlp) == due
    assert_in_sentry(sentry, due)
    assert set(receivers.pyroscope(pyroscope.requests[0])[0]) == {
        "__name__", "__delta__", "service_name", "pyroscope_spy", "python", "node", "team_name",
        "environment"}
    chunks = [json.loads(receivers.sentry_chunk(it)) for it in sentry.requests]
    assert {it["environment"] for it in chunks} == {"test"}
    assert len({it["profiler_id"] for it in chunks}) == 2


@pytest.mark.slow
def test_the_open_window_is_flushed_in_each_mode(busy):
    servers = pyroscope, otlp, sentry = [Server(busy) for _ in range(3)]
    agent = start(busy, *all_three(*servers), "--mode", "cpu,wall", interval="1h")
    wait_until(lambda: agent.metrics()["samples_total"] > 50, "samples")
    assert not pyroscope.requests
    agent.stop()
    assert in_pyroscope(pyroscope) == in_otlp(otlp) == saved(busy)
    assert in_pyroscope(pyroscope, "wall", 1) == saved(busy, "wall", 1)
    assert in_otlp(otlp, "wall/nanoseconds") == saved(busy, "wall", 1)
    assert_in_sentry(sentry, saved(busy, "wall"))


@pytest.mark.parametrize("modes", ["io,cpu", "gil-blame,cpu"])
def test_sentry_gets_the_cpu_profile_whatever_the_order_of_modes(busy, modes):
    sentry = Server(busy)
    agent = start(busy, "--sentry-dsn", dsn(sentry), "--mode", modes, interval="1h")
    assert agent.get("/debug/pprof/profile?seconds=1").status == 200  # lets a second pass
    agent.stop()
    assert_in_sentry(sentry, saved(busy))


@pytest.mark.slow
def test_sentry_counts_each_period_of_a_sleep(host, python):
    start_sleepers(host, python, 1)
    sentry = Server(host)
    agent = start(host, "--sentry-dsn", dsn(sentry), "--mode", "wall", interval="1h")
    assert agent.get("/debug/pprof/profile?seconds=1").status == 200
    agent.stop()
    counts = timelines.sentry_counts(map(receivers.sentry_chunk, sentry.accepted()))
    assert counts.total() == saved(host, "wall").total() > 100


def test_a_backend_that_takes_none_of_the_modes_is_named(host):
    args = "agent", "--sentry-dsn", dsn(Server(host)), "--mode", "io,memory", "-d", "100ms"
    for others, status in [([], 2), (["--data-dir", host.folder / "history"], 0)]:
        result = host.run(*args, *others, env=offline())
        assert result.returncode == status and "--sentry-dsn would get nothing" in result.stderr


def test_passing_faults_lose_and_repeat_nothing(busy):
    def in_three_seconds(_):
        return Answer(503, {"Retry-After": email.utils.formatdate(time.time() + 3, usegmt=True)})

    pyroscope = Server(busy, Answer(429, {"Retry-After": 2}), Answer(), Answer(500), Answer(503))
    otlp = Server(busy, RESET, Answer(), in_three_seconds, Answer(), Answer(429))
    sentry = Server(busy, RESET, RESET)
    agent = start(busy, *all_three(pyroscope, otlp, sentry))
    first, again, *_ = pyroscope.wait_for(5)
    assert again.body == first.body and again.time - first.time >= 2
    _, _, first, again, _, _ = otlp.wait_for(6)
    assert again.body == first.body and again.time - first.time >= 1.9
    assert agent.metrics()['push_retries_total{backend="pyroscope"}'] == 3
    log = agent.stop()
    assert "tried again (HTTP 429)" in log and "takes pushes again" in log
    assert in_pyroscope(pyroscope) == in_otlp(otlp) == saved(busy)
    assert_in_sentry(sentry, saved(busy))


def test_what_must_not_be_retried_is_dropped_and_counted(busy):
    partly = wire.message((1, wire.message((1, 2), (2, b"two were odd"))))
    pyroscope = Server(busy, Answer(400, body=b"too many series\n"), *[Answer(500)] * 4)
    otlp = Server(busy, Answer(500, PROTOBUF, wire.message((1, 13), (2, b"out of order"))),
                  Answer(200, PROTOBUF, partly), Answer(307, {"Location": "/elsewhere"}))
    sentry = Server(busy, Answer(500), Answer(503))
    agent = start(busy, *all_three(pyroscope, otlp, sentry))
    bodies = [it.body for it in pyroscope.wait_for(6)]
    assert [bodies.count(it) for it in bodies] == [1, 4, 4, 4, 4, 1]
    pauses = [b.time - a.time for a, b in zip(pyroscope.requests[1:4], pyroscope.requests[2:5])]
    assert all(pause >= least for pause, least in zip(pauses, [0.25, 0.5, 1]))
    otlp.wait_for(4), sentry.wait_for(3)
    assert [pushes(agent, it, "refused") for it in ["pyroscope", "otlp", "sentry"]] == [2, 2, 2]
    assert pushes(agent, "otlp", "partial") == 1
    log = agent.stop()
    for text in ["400: too many series)", "500: out of order", "two were odd", "redirect"]:
        assert text in log
    for server in (otlp, sentry):
        assert len({it.body for it in server.requests}) == len(server.requests)
        assert len({it.path for it in server.requests}) == 1


@pytest.mark.slow
def test_sentrys_rate_limits_discard(busy):
    def limits(status, text):
        return Answer(status, {"x-sentry-rate-limits": text})

    sentry = Server(busy, limits(200, "600:error;profile:org, 600:profile_chunk_ui:key"),
                    limits(200, "0.1::key, 1.2:span;profile_chunk:org:why"), limits(429, "1::org"),
                    Answer(429, {"Retry-After": 1}), Answer(429))
    agent = start(busy, "--sentry-dsn", sentry.url(f"{SECRET}@", "/under/here/42"))
    times = [it.time for it in sentry.wait_for(5)]
    assert all(b - a >= least for a, b, least in zip(times[1:], times[2:], [1.2, 1, 1]))
    dropped = pushes(agent, "sentry", "rate_limited")
    wait_until(lambda: pushes(agent, "sentry", "rate_limited") > dropped + 2, "more to be dropped")
    assert SECRET not in agent.stop()
    assert len({receivers.sentry_chunk(it, "/under/here/api/42/envelope/")
                for it in sentry.requests}) == len(sentry.requests) == 5


def test_a_backend_that_starts_late_gets_what_it_missed(busy):
    agent = start(busy, "--pyroscope", "http://127.0.0.1:4040")
    agent.wait_for_log("Connection refused")
    wait_until(lambda: agent.metrics()["windows_total"] >= 3, "windows")
    assert agent.metrics()['push_queue_bytes{backend="pyroscope"}'] > 0
    pyroscope = Server(busy, port=4040)
    agent.stop()
    assert in_pyroscope(pyroscope) == saved(busy)


@pytest.mark.slow
def test_a_hang_holds_up_neither_the_other_backends_nor_the_exit(busy):
    pyroscope, otlp, sentry = Server(busy, HANG), Server(busy), Server(busy, default=HANG)
    agent = start(busy, *all_three(pyroscope, otlp, sentry), interval="1s")
    first, again = pyroscope.wait_for(2)
    assert again.body == first.body and len(otlp.requests) >= 5
    log = agent.stop()
    assert "Timeout was reached" in log and "did not finish in time" not in log
    assert f"{sentry.url()}: 0 pushes sent, 0 dropped" in log
    assert in_pyroscope(pyroscope) == in_otlp(otlp) == saved(busy)


def test_tls_proxy_and_credentials(busy):
    tls = certificate(busy.folder, "good")
    pyroscope, proxy, otlp = Server(busy, tls=tls), Server(busy), Server(busy)
    proxy.onward = pyroscope
    agent = start(busy, "--ca-file", tls[0], "--pyroscope-header", "X-Scope-OrgID: shop",
                  "--otlp", otlp.url(path="/v1development/profiles"),
                  PYSPYBPF_PYROSCOPE=pyroscope.url(f"me:{SECRET}%2F@", "/base/"),
                  PYSPYBPF_OTLP_HEADER=f"Authorization: Bearer {SECRET}\nX-More: 1",
                  https_proxy=proxy.url(f"gate:{SECRET}@"))
    request, = pyroscope.wait_for(1)
    assert SECRET not in agent.get("/metrics").body.decode() + agent.stop()

    def basic(text):
        return "Basic " + base64.b64encode(text.encode()).decode()

    assert receivers.pyroscope(request, "/base") and request.headers["X-Scope-OrgID"] == "shop"
    assert request.headers["Authorization"] == basic(f"me:{SECRET}/")
    tunnel, = proxy.requests
    assert tunnel.headers["Proxy-Authorization"] == basic(f"gate:{SECRET}")
    assert "X-Scope-OrgID" not in tunnel.headers
    assert otlp.requests[0].headers["Authorization"] == f"Bearer {SECRET}"
    assert in_otlp(otlp) == saved(busy)


@pytest.mark.parametrize("trusting", [True, pytest.param(False, marks=pytest.mark.slow)])
def test_nothing_is_sent_past_a_bad_certificate(busy, trusting):
    misnamed = certificate(busy.folder, "misnamed", "127.0.0.2")
    servers = [Server(busy, tls=it) for it in (misnamed, certificate(busy.folder, "stranger"))]
    agent = start(busy, "--pyroscope", servers[0].url(), "--otlp", servers[1].url(),
                  *["--ca-file", misnamed[0]] * trusting)
    for server in servers:
        agent.wait_for_log(f"{server.url()}: a push failed and will be tried again (its certif")
    assert agent.stop().count("0 pushes sent") == 2
    assert not any(server.requests for server in servers)


def test_a_replaced_authority_counts_at_once(busy):
    trusted, wanted = certificate(busy.folder, "old")[0], certificate(busy.folder, "new")
    server = Server(busy, tls=wanted)
    agent = start(busy, "--pyroscope", server.url(), "--ca-file", trusted)
    agent.wait_for_log("a push failed")
    trusted.write_bytes(wanted[0].read_bytes())
    server.wait_for(1)


@pytest.mark.slow
def test_a_silent_name_server_does_not_hold_up_the_end(busy):
    """The look-up would take 5 tries of 30 s, which is longer than the test waits."""
    settings = busy.folder / "resolv.conf"
    settings.write_text("nameserver 127.0.0.1\noptions timeout:30 attempts:5\n")
    assert busy.spawn("mount", "--bind", settings, "/etc/resolv.conf").wait() == 0
    with network_of(busy.namespace):
        silent = busy.enter_context(socket.socket(type=socket.SOCK_DGRAM))
    silent.bind(("127.0.0.1", 53))
    silent.settimeout(TIMEOUT_S)
    agent = start(busy, "--pyroscope", "http://backend.invalid")
    assert b"backend" in silent.recv(512)
    assert "0 pushes sent" in agent.stop()


def test_a_secret_that_a_server_repeats_is_not_logged(busy):
    def echo(request):
        return Answer(400, body=request.headers.get("Authorization", "").encode()
                      or request.headers["X-Sentry-Auth"].encode())

    servers = pyroscope, otlp, sentry = [Server(busy, echo) for _ in range(3)]
    agent = start(busy, "--pyroscope", pyroscope.url(f"me:{SECRET}@"), "--otlp", otlp.url(),
                  "--otlp-header", f"Authorization: Bearer {SECRET}", "--sentry-dsn", dsn(sentry))
    for server in servers:
        server.wait_for(2)
    log = agent.stop()
    assert log.count("its text is not shown") == 3 and SECRET not in log and "Basic" not in log


@pytest.mark.slow
def test_deep_stacks_keep_their_leaves_and_a_413_makes_requests_smaller(host, python):
    def picky(request):
        return Answer(413 if len(gzip.decompress(request.body)) > 40000 else 200)

    host.start(python, "sprawl.py", 1010, 200).resume()
    small = Server(host, default=picky)
    agent = start(host, "--pyroscope", small.url(), interval="1s")
    wait_until(lambda: pushes(agent, "pyroscope", "refused") and len(small.accepted()) > 3, "413")
    agent.stop()
    assert small.requests[-1].answer.status == 200
    deep = [stack for _, stack in in_pyroscope(small) if len(stack) == 1000]
    assert {stack[0][0] for stack in deep} == {"[truncated]"}
    assert any("leaf" in name for stack in deep for name, _ in stack[-3:])


@pytest.mark.parametrize("args, status, text", [
    (["--pyroscope", f"me:{SECRET}@127.0.0.1"], 2, "is not like http://"),
    (["--otlp", f"file:///{SECRET}"], 2, "is not like http://"),
    (["--otlp", f"http://{SECRET}:1/x@127.0.0.1"], 2, "%2F"),
    (["--sentry-dsn", f"http://{SECRET}@127.0.0.1/"], 2, "KEY@HOST/PROJECT"),
    (["--sentry-dsn", "http://127.0.0.1/42"], 2, "KEY@HOST/PROJECT"),
    (["--otlp", "http://127.0.0.1", "--otlp-header", SECRET], 2, "'Name: value'"),
    (["--otlp", "http://127.0.0.1", "--otlp-header", f"A: {SECRET}\r\nB: c"], 2, "line break"),
    (["--otlp", "http://127.0.0.1", "--otlp-header", f"A: \ufeff{SECRET}"], 2, "byte-order mark"),
    (["--otlp", "http://127.0.0.1", "--otlp-header", "content-type: a/b"], 2, "the body"),
    (["--otlp", "http://127.0.0.1", "--ca-file", "/missing"], 1, "No such file"),
    (["--otlp", "http://127.0.0.1", "--ca-file", "/dev/null"], 1, "has no certificate"),
    (["--pyroscope", "http://127.0.0.1", *(f"--label=k{it}=v" for it in range(19))], 2, "most 18"),
])
def test_bad_settings_are_refused_without_being_quoted(host, args, status, text):
    result = host.run("agent", *args, env=offline())
    assert result.returncode == status and text in result.stderr and SECRET not in result.stderr
