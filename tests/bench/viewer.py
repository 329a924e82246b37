"""How quickly the HTML flame graph answers."""

import statistics

from bench.report import mebibytes, milliseconds, ratio
from support.browser import Browser
from support.flames import FlamePage, crowded_sketch
from support.lab import scratch_lab

SIZES = [10_000, 100_000]
ROUNDS = 6


def busy_seconds(browser):
    metrics = browser.call("Performance.getMetrics")["metrics"]
    return next(each["value"] for each in metrics if each["name"] == "TaskDuration")


def actions(browser):
    """Each takes the number of the round, and leaves the page as it was after an even number."""
    page = FlamePage(browser)
    return {
        "point at a box": lambda turn: browser.hover(*page.spot(10, 0.1 + turn / 10)),
        "zoom": lambda turn: page.zoom(0 if turn % 2 else 10, 0.01),
        "search": lambda turn: browser.fill("#search", "" if turn % 2 else f"function_{turn}"),
        "invert": lambda turn: browser.click("#invert"),
        "choose a service": lambda turn: page.choose("#service",
                                                     "ArrowUp" if turn % 2 else "ArrowDown"),
        "select a span": lambda turn: page.select_span(0.1, 0.1 if turn % 2 else 0.9 - turn / 50),
    }


def time_page(path):
    """The CPU time of the page's thread for each action: the median of each way, then the worse."""
    with Browser() as browser:
        browser.call("Performance.enable", timeDomain="threadTicks")
        browser.open(path)
        times = {"open": busy_seconds(browser)}
        for name, action in actions(browser).items():
            rounds = []
            for turn in range(ROUNDS):
                before = busy_seconds(browser)
                action(turn)
                rounds.append(busy_seconds(browser) - before)
            times[name] = max(statistics.median(rounds[way::2]) for way in (0, 1))
        assert browser.problems == []
    return times


def page(report, options):
    """the HTML flame graph in Chromium, with 10,000 and 100,000 distinct stacks"""
    with scratch_lab() as lab:
        paths = [crowded_sketch(size).write(lab.folder / f"{size}.html") for size in SIZES]
        sizes = [mebibytes(path.stat().st_size) for path in paths]
        small, large = map(time_page, paths)
    report.table("Flame graph page", ["", *(f"{size:,} stacks" for size in SIZES)], [
        ["file", *sizes],
        *([name, milliseconds(small[name]), milliseconds(large[name])] for name in small)])
    report.at_most("ten times the stacks, the action that slows most",
                   max(large[name] / small[name] for name in small), 12, ratio)
