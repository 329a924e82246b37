"""The agent's history when the clock steps, which only a guest may bring about."""

import time

from support import profiler
from support.agent import Agent, windows
from support.processes import wait_until

YEAR_S = 365 * 86400


def step_clock(seconds):
    time.clock_settime(time.CLOCK_REALTIME, time.time() + seconds)


def test_a_step_of_the_clock_costs_a_warning(lab):
    data = lab.folder / "history"
    agent = Agent(lab.isolate(), "--data-dir", data, "--interval", "200ms", "--retain", "1h")
    first = wait_until(lambda: windows(data), "a window")
    step_clock(YEAR_S)
    try:
        agent.wait_for_log("the clock stepped by +")
        count = len(windows(data))
        wait_until(lambda: len(windows(data)) > count + 2, "windows after the step")
    finally:
        step_clock(-YEAR_S)
    agent.wait_for_log("the clock stepped by -")
    agent.stop()
    assert windows(data)[0] == first[0]
    assert len({path.name[:4] for path in windows(data)}) > 1
    assert profiler.run("report", data).returncode == 0
