"""Pushes of many series, to a receiver that holds its answers back."""

import subprocess
import threading
from pathlib import Path

import pytest

from support.paths import SANITIZED
from support.processes import TIMEOUT_S, wait_until
from support.pushes import in_pyroscope, saved, start, start_sleepers, wait_for_windows
from support.receivers import HANG, RESET, Answer, Flushes, Server, certificate

pytestmark = pytest.mark.pythons("3.12")
SERVICES = "--mode", "wall", "--service-env", "SERVICE"
LAG = 'push_lag_seconds{backend="pyroscope"}'


def test_series_share_a_flush_and_each_arrives_once(host, python):
    names = start_sleepers(host, python, 20)
    flushes = Flushes([Answer(), Answer(429), Answer(), RESET, Answer(503)])
    server = Server(host, default=flushes)
    agent = start(host, *SERVICES, "--pyroscope", server.url(), interval="1s")
    wait_until(lambda: len(server.accepted()) >= 20 and flushes.most_at_once() >= 6, "a window")
    server.default = Answer()
    assert "0 dropped, 0 left unsent" in agent.stop()
    due = saved(host, "wall")
    assert {service for service, _ in due} == names
    assert in_pyroscope(server, "wall") == due


def test_a_lag_is_measured_and_logged(host, python):
    start_sleepers(host, python, 1)
    released = threading.Event()
    host.callback(released.set)
    server = Server(host, lambda _: released.wait(TIMEOUT_S) and Answer())
    agent = start(host, *SERVICES, "--pyroscope", server.url())
    agent.wait_for_log("s behind (if that lasts")
    assert agent.metrics()[LAG] >= 2
    released.set()
    wait_until(lambda: agent.metrics()[LAG] == 0, "the agent to catch up")


@pytest.mark.slow
def test_500_series_a_window_keep_up(host, python):
    names = start_sleepers(host, python, 500)
    server = Server(host, default=Flushes())
    agent = start(host, *SERVICES, "--pyroscope", server.url(), interval="15s", rate=19)
    for count in range(1, 6):
        wait_for_windows(agent, count)
        assert agent.metrics()[LAG] < 15
    log = agent.stop()
    assert "0 dropped, 0 left unsent" in log and "behind" not in log
    due = saved(host, "wall")
    assert {service for service, _ in due} == names
    assert in_pyroscope(server, "wall") == due


@pytest.mark.slow
def test_after_a_failure_one_request_probes_and_the_exit_is_not_held_up(host, python):
    start_sleepers(host, python, 140)
    server = Server(host, default=HANG)
    agent = start(host, *SERVICES, "--pyroscope", server.url(), interval="2s")
    agent.wait_for_log("Timeout was reached")
    server.wait_for(129)
    wait_for_windows(agent, agent.metrics()["windows_total"] + 2)
    assert len(server.requests) == 129
    log = agent.stop()
    assert "0 pushes sent, 0 dropped" in log and "did not finish in time" not in log


@pytest.mark.slow
@pytest.mark.parametrize("in_bundle", [True, False])
def test_connections_share_the_systems_authorities_or_use_its_folder(host, python, in_bundle):
    (folder := host.folder / "certs").mkdir()
    tls = certificate(folder, "server")
    subprocess.run(["openssl", "rehash", folder], check=True, capture_output=True)
    (folder / "ca-certificates.crt").write_bytes(
        Path("/etc/ssl/certs/ca-certificates.crt").read_bytes() + tls[0].read_bytes()
        if in_bundle else certificate(host.folder, "stranger")[0].read_bytes())
    assert host.spawn("mount", "--bind", folder, "/etc/ssl/certs").wait() == 0
    start_sleepers(host, python, 60)
    server = Server(host, default=(flushes := Flushes()), tls=tls)
    agent = start(host, *SERVICES, "--pyroscope", server.url(), interval="2s", rate=19)
    before = agent.metrics()["resident_memory_bytes"]
    wait_until(lambda: flushes.most_at_once() >= 40, "many connections")
    if in_bundle and not SANITIZED:
        assert agent.metrics()["resident_memory_bytes"] - before < 20 << 20
    log = agent.stop()
    assert "0 dropped, 0 left unsent" in log and ("not trusted" in log) != in_bundle
    assert in_pyroscope(server, "wall") == saved(host, "wall")
