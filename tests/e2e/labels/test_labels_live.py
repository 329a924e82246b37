"""A Flask application's endpoints, spans and variables, in each command that uses them."""

import subprocess

import pytest

from support import otlp, pprof, receivers
from support.agent import Agent
from support.folded import Stacks
from support.needs import need_program
from support.processes import wait_until
from support.receivers import Server, offline
from support.terminal import Terminal
from support.tracing import PORT, RequestTrace, request

pytestmark = pytest.mark.parametrize("frameworks", ["3.13"], indirect=True)
ORDERS, TENANT = "/orders/<int:number>", "shop.tenant-id"
ALL_LABELS = "--spans", "--context-var", TENANT


@pytest.fixture
def shop(host, frameworks):
    child = host.spawn(frameworks, "-m", "two_routes")
    child.trace_id = child.receive()["trace_id"]
    child.resume()
    return child


def record(host, shop, *args, **options):
    recorder = host.recorder("-p", shop.pid, "-d", "0.6", *args, **options)
    assert recorder.wait() == 0, recorder.stderr
    return recorder, Stacks.read(recorder.folder / "out.folded")


def assert_only_orders(stacks):
    assert stacks.through("total_up") and not stacks.through("list_wares"), stacks


def test_record_saves_only_the_endpoint(host, shop):
    recorder, stacks = record(host, shop, "--endpoint", ORDERS, *ALL_LABELS, "--timeline",
                              "-o", host.folder / "out.otlp.pb")
    assert_only_orders(stacks)
    samples = pprof.read(recorder.folder / "out.pb.gz")
    assert {it.labels["endpoint"] for it in samples} == {ORDERS}
    samples = otlp.Reader().read((host.folder / "out.otlp.pb").read_bytes())
    assert sum(it.total() for it in samples) == stacks.total()
    assert {(it.attributes["http.route"], it.attributes[TENANT], it.link["trace_id"])
            for it in samples if any(name.endswith(".total_up") for name, *_ in it.stack)} == {
                (ORDERS, "acme", shop.trace_id)}


def test_record_names_the_endpoints_that_it_saw(host, shop):
    recorder, stacks = record(host, shop, "--endpoint", "/orders/7")
    assert not stacks
    assert f"None has endpoint '/orders/7'; they have '/catalog', '{ORDERS}'." in recorder.stderr


def test_an_endpoint_cannot_be_chosen_without_endpoints(host, shop):
    done = host.run("record", "-p", shop.pid, "-d", "0.1", "--endpoint", ORDERS, "--no-endpoints")
    assert done.returncode == 2 and "contradict each other" in done.stderr


def test_trace_counts_only_the_endpoints_calls(host, shop):
    _, stacks = record(host, shop, "--call", "burn", "--max-overhead", 1000, "--endpoint", ORDERS,
                       command="trace")
    assert_only_orders(stacks)


def test_trace_leaves_out_requests_to_other_endpoints(host, frameworks):
    server = host.spawn(frameworks, "-m", "gunicorn", "--bind", f"127.0.0.1:{PORT}", "--preload",
                        "two_routes:app", stderr=subprocess.DEVNULL)
    trace = RequestTrace(host, frameworks, server, flags=["--endpoint", ORDERS])
    for path in ["/catalog", "/orders/7"]:
        trace.send(request(path))
    traced = trace.traced()
    assert traced.title.startswith("GET /orders/7, ")
    assert_only_orders(traced.stacks)
    wait_until(lambda: "left out GET /catalog" in trace.tracer.stderr, "the other request")


def test_top_shows_only_the_endpoint(host, shop):
    need_program("tmux")
    terminal = Terminal(host, columns=120)
    terminal.launch("top", "-p", shop.pid, "--endpoint", "/nowhere")
    terminal.expect("None has endpoint '/nowhere'; they have '/")
    terminal.press("q")
    terminal.expect(r"^\$$")
    terminal.launch("top", "-p", shop.pid, "-r", 499, "--endpoint", ORDERS)
    screen = terminal.expect(f"only {ORDERS}", "total_up")
    assert "list_wares" not in screen and "/catalog" not in screen


def test_the_agent_stores_serves_and_pushes_them(host, shop):
    pyroscope, collector, history = Server(host), Server(host), host.folder / "history"
    agent = Agent(host, "-p", shop.pid, "--rate", 499, "--interval", "300ms", *ALL_LABELS,
                  "--listen", "127.0.0.1:0", "--data-dir", history, "--pyroscope", pyroscope.url(),
                  "--otlp", collector.url(), env=offline())
    wait_until(lambda: b'"total_up"' in agent.get("/").body, "a window")
    reply = agent.get(f"/debug/pprof/profile?seconds=0.5&{TENANT}=acme&trace_id={shop.trace_id}")
    (host.folder / "reply.pb.gz").write_bytes(reply.body)
    agent.stop()

    def stacks(*args):
        return Stacks.parse(host.run("report", "-f", "collapsed", *args).stdout)

    assert_only_orders(stacks(host.folder / "reply.pb.gz"))
    traced = stacks(history, "--where", f"trace_id={shop.trace_id}")
    assert_only_orders(traced)
    due = stacks(history, "--endpoint", ORDERS, "--where", f"{TENANT}=acme").total()

    requests = [receivers.pyroscope(it) for it in pyroscope.accepted()]
    series = receivers.pyroscope_series(requests, (1, 21))
    assert sum(count for labels, count in series.items()
               if {("endpoint", ORDERS), ("shop_tenant_id", "acme")} <= labels) == due > 0
    assert {dict(it).get("trace_id") for it in series} <= {None, "per-sample"}
    assert sum(values[0] for _, samples in requests for _, values, labels in samples
               if labels.get("trace_id") == shop.trace_id) == traced.total()
    samples = [it for request in collector.accepted() for it in receivers.otlp_samples(request)]
    assert sum(it.total() for it in samples if it.link) == traced.total()
    assert sum(it.total() for it in samples if it.attributes.get("http.route") == ORDERS
               and it.attributes.get(TENANT) == "acme") == due
