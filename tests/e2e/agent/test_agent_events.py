"""The agent logs, counts, stores and serves deaths."""

import json
import signal

import pytest

from support.agent import Agent, windows
from support.deaths import assert_stacks, start_mortal
from support.processes import wait_until

pytestmark = pytest.mark.pythons("3.14")

LISTEN = "--listen", "127.0.0.1:0"


def parse(lines):
    return [json.loads(line) for line in lines.splitlines()]


def stored(host, *flags):
    result = host.run("events", host.folder / "history", "--json", *flags)
    assert result.returncode == 0, result.stderr
    return parse(result.stdout)


def files(host):
    return sorted((host.folder / "history").glob("*.death.json"))


@pytest.mark.parametrize("keeps_history", [True, False])
def test_a_death_is_logged_counted_and_served_at_once(host, python, keeps_history):
    child, report = start_mortal(host, python, "wait", 2)
    folder = ["--data-dir", host.folder / "history"] if keeps_history else []
    agent = Agent(host, "-p", child.pid, "-p", start_mortal(host, python, "wait")[0].pid, *LISTEN,
                  *folder, "--interval", "1h", "--label", "env=prod", env={"TZ": "WEST+9"})
    pid = child.pid
    child.signal(signal.SIGTERM)
    event, = wait_until(lambda: parse(agent.get("/events").body), "the event")
    assert (event["pid"], event["signal"], event["labels"]["env"]) == (pid, "SIGTERM", "prod")
    assert_stacks(event, report)
    assert agent.stderr.count(f"process {pid} (mortal.py) was killed by SIGTERM") == 1
    assert agent.metrics()['events_total{kind="death",cause="killed"}'] == 1
    assert parse(agent.get("/events?since=1h&env=prod&kind=death").body) == [event]
    # A time without a zone is in UTC, as for the other routes.
    assert parse(agent.get(f"/events?since={event['time'][:19]}").body) == [event]
    for query in "until=1h", "service=other":
        assert agent.get(f"/events?{query}")[::2] == (200, b"")
    for query in "kind=birth", "since=never", "colour=red":
        assert agent.get(f"/events?{query}").status == 400
    if keeps_history:
        assert not windows(host.folder / "history")
        assert stored(host, "--since", "1h", "--service", "mortal.py") == [event]
        assert stored(host, "--until", "1h") == stored(host, "--where", "env=test") == []


def test_stored_text_is_escaped_and_a_damaged_file_is_left_out(host, python):
    victims = [start_mortal(host, python, "wait")[0] for _ in range(2)]
    agent = Agent(host, *(f"-p{child.pid}" for child in victims), "--data-dir",
                  host.folder / "history")
    for child in victims:
        child.signal(signal.SIGKILL)
    assert agent.wait() == 0
    first, second = files(host)
    first.write_text(first.read_text()[:100])
    second.write_text(second.read_text().replace('"here"', r'"\u001b[2J"'))
    result = host.run("events", host.folder / "history")
    assert f"{first.name}: it is damaged" in result.stderr
    assert result.stdout.count("was killed by SIGKILL") == 1
    assert "\x1b" not in result.stdout and r"    \x1b[2J (mortal.py:" in result.stdout


def test_events_leave_with_their_window(host, python):
    flags = "--data-dir", host.folder / "history", "--interval", "100ms"
    child, _ = start_mortal(host, python, "wait")
    agent = Agent(host, "-p", child.pid, *flags)
    child.signal(signal.SIGKILL)
    assert agent.wait() == 0
    assert len(files(host)) == 1
    Agent(host, *flags, "--retain", "300ms")
    wait_until(lambda: not files(host), "the event to be removed")


def test_events_take_a_quarter_of_the_size_limit(host, python):
    child, _ = start_mortal(host, python, "storm")
    agent = Agent(host, "-p", child.pid, "-s", "--data-dir", host.folder / "history",
                  "--retain-size", "64KiB")
    child.resume()
    assert agent.wait() == 0
    assert 0 < sum(-(-file.stat().st_size // 4096) for file in files(host)) <= 4
    assert "alike" in agent.stderr and stored(host)[-1]["count"] > 1


def test_events_can_be_turned_off(host, python):
    child, _ = start_mortal(host, python, "wait")
    agent = Agent(host, "-p", child.pid, "--data-dir", host.folder / "history",
                  env={"PYSPYBPF_EVENTS": "none"})
    child.signal(signal.SIGKILL)
    assert agent.wait() == 0
    assert "SIGKILL" not in agent.stderr and stored(host) == []
