"""Large replies and slow clients: the agent's memory stays bounded, and each reply is whole."""

import http.client
import random
import re
import time
from pathlib import Path

import pytest

from support import made_up
from support.agent import Agent
from support.paths import SANITIZED
from support.processes import wait_until

PAGE = "/?since=2023-11-01&until=2023-12-01"
PROFILE = "/debug/pprof/profile"
MIB = 1 << 20
BUDGET = 64 * MIB


def serve(host, windows, *args):
    """An agent whose history has a window for each list of ticks, within the range of PAGE."""
    data = host.folder / "history"
    data.mkdir()
    for number, ticks in enumerate(windows, 1):
        made_up.save(data / f"20231114T221320.000Z_1000ms_{number}.cpu.pb.gz", ticks)
    return Agent(host, "--listen", "127.0.0.1:0", "--data-dir", data, *args)


def long_names(megabytes):
    """Quick to make. Each window adds a megabyte to the page."""
    for window in range(megabytes):
        yield [made_up.Tick(None, f"f{window}_{it}_".ljust(1000, "x")) for it in range(970)]


def deep_stacks(megabytes):
    """As in real services, making the page takes several times its size in memory."""
    names, chooser = [f"f{it}" for it in range(20000)], random.Random(1)
    for _ in range(megabytes):
        yield [made_up.Tick(None, "|".join(chooser.choices(names, k=130))) for _ in range(1000)]


def start_reading(host, agent, count=1):
    """Asks for the page `count` times at once. Returns the responses with their bodies unread."""
    responses = []
    for _ in range(count):
        with agent.connect() as client:
            client.sendall(f"GET {PAGE} HTTP/1.0\r\n\r\n".encode())
            responses.append(host.enter_context(http.client.HTTPResponse(client)))
    for response in responses:
        response.begin()
    return responses


def peak_bytes(agent):
    status = Path(f"/proc/{agent.host_pid}/status").read_text()
    return int(re.search(r"VmHWM:\s*(\d+)", status)[1]) << 10


def wait_for_free_budget(agent):
    wait_until(lambda: agent.metrics()["http_reply_bytes"] == 0, "replies to be freed")


@pytest.mark.slow
def test_slow_readers_share_one_budget(host):
    agent = serve(host, long_names(29))
    before = agent.metrics()["resident_memory_bytes"]
    readers = start_reading(host, agent, 32)
    assert SANITIZED or peak_bytes(agent) < 256 * MIB
    assert SANITIZED or agent.metrics()["resident_memory_bytes"] - before < BUDGET + 24 * MIB
    served = [it for it in readers if it.status == 200]
    assert served[0].length > 28e6
    refused = [it for it in readers if it.status != 200]
    assert {(it.status, it.headers["Retry-After"]) for it in refused} == {(429, "5")}
    assert b"Try later" in refused[0].read()
    for path in ["/healthz", "/metrics", "/", f"{PROFILE}?seconds=0.1"]:
        assert agent.get(path).status == 200
    for reader in readers:
        reader.close()
    wait_for_free_budget(agent)
    assert agent.get(PAGE).body.endswith(b"</html>\n")


@pytest.mark.slow
def test_making_a_large_page_leaves_room_for_the_whole_budget(host):
    agent = serve(host, deep_stacks(29))
    assert len(agent.get(PAGE).body) > 28e6
    assert SANITIZED or peak_bytes(agent) + BUDGET < 256 * MIB


def test_a_client_that_leaves_or_asks_only_for_headers_frees_its_share(host):
    agent = serve(host, long_names(2))
    assert agent.get(PAGE, method="HEAD").status == 200
    wait_for_free_budget(agent)
    with agent.connect() as client:
        client.sendall(f"GET {PAGE} HTTP/1.0\r\n\r\n".encode())
        client.recv(1)
        assert agent.metrics()["http_reply_bytes"] > MIB
    wait_for_free_budget(agent)


@pytest.mark.slow
def test_a_slow_reader_gets_the_whole_page_and_a_stalled_one_is_dropped(host):
    agent = serve(host, long_names(11))
    stalled, slow = start_reading(host, agent, 2)
    size, page = slow.length, b""
    for _ in range(360):
        page += slow.read(10_000)
        time.sleep(0.1)
    assert len(page + slow.read()) == size
    wait_for_free_budget(agent)
    with pytest.raises((http.client.IncompleteRead, ConnectionResetError)):
        stalled.read()
