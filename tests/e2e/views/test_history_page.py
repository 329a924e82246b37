"""The agent's page over hours of history, in headless Chromium."""

import pytest

from support.agent import network_of, windows
from support.browser import SHIFT, Browser
from support.flames import FlamePage
from support.histories import DEATH, GAP, RESTART, SPIKE, WINDOWS, Hours
from support.processes import wait_until


@pytest.fixture
def hours(host):
    return Hours(host.folder / "history")


@pytest.fixture
def browser(host):
    with network_of(host.namespace):
        return host.enter_context(Browser())


def visit(browser, agent, query="", **options):
    browser.open(f"http://127.0.0.1:{agent.port}/?{query}", **options)
    return FlamePage(browser)


def whole(hours):
    return f"since={hours.text(0)}&until={hours.text(WINDOWS)}"


def across(browser, selector):
    """Where an element's middle lies on the axis, as a window's number."""
    axis, box = browser.box("#axis-bars"), browser.box(selector)
    return WINDOWS * (box["x"] + box["width"] / 2 - axis["x"]) / axis["width"]


def spot(browser, number):
    box = browser.box("#axis-bars")
    return box["x"] + box["width"] * number / WINDOWS, box["y"] + 30


def test_from_a_spike_to_its_cause_and_its_file(host, hours, browser):
    agent = hours.serve(host)
    page = visit(browser, agent, whole(hours))
    assert browser.texts("#axis-legend > span") == ["Peak 1.30 cores", "shop", "mail"]
    for kind, number in ("gap", GAP[50]), ("death", DEATH), ("restart", RESTART):
        assert across(browser, f"#axis-marks .{kind}") == pytest.approx(number, abs=3)
    browser.hover(*spot(browser, GAP[50]))
    assert "Nothing was recorded for 25.0 min" in browser.texts("#tooltip div")
    browser.hover(*spot(browser, SPIKE[20]))
    assert browser.texts("#tooltip div")[1:] == ["1.20 cores shop", "0.10 cores mail"]

    browser.drag(spot(browser, SPIKE[2]), spot(browser, SPIKE[-2]))
    reply = agent.get("/" + browser.element("#download", "getAttribute('href')"))
    (host.folder / "spike.pb.gz").write_bytes(reply.body)
    assert "1.30 cores" in host.run("report", host.folder / "spike.pb.gz").stdout
    browser.follow("#compare")
    assert page.rows()[0][-1].startswith("reprice") and "old 0.3" in page.text("#summary")
    assert browser.texts("#choices select#pid") == []

    browser.loaded = False
    browser.evaluate("history.back()")
    wait_until(lambda: browser.evaluate("!!document.querySelector('#open')"), "the selection")
    browser.follow("#open")
    assert "1.30 cores" in page.text("#summary") and "reprice takes" in page.text("#findings")
    page.choose("#service", "ArrowDown")
    assert browser.texts("#axis-legend > span")[1:] == ["/orders", "/home"]
    assert browser.problems == []


def test_a_link_and_show_keep_the_view_while_the_history_moves_on(host, hours, browser):
    host.start("/usr/bin/python3", "troubles.py", "hot")
    agent = hours.serve(host, interval="200ms")
    wait_until(lambda: len(windows(hours.folder)) > WINDOWS - len(GAP), "a window")
    page = visit(browser, agent)
    page.zoom(2, 0.01)
    browser.click("#table tbody tr")
    browser.click("#table th:last-child button")

    def view():
        return [page.text("#summary"), page.text("#status"), page.rows(), page.text("tr.picked")]

    seen, link, count = view(), browser.evaluate("location.href"), len(windows(hours.folder))
    assert "Zoomed" in seen[1] and "Matched" in seen[1]
    wait_until(lambda: len(windows(hours.folder)) > count + 6, "more windows")
    browser.follow("#controls button")
    assert view() == seen
    browser.open(link)
    assert view() == seen
    # In another span the functions have other ids, but the same names.
    browser.follow("#last-1h")
    assert page.text("#summary") != seen[0] and "Zoomed" in page.text("#status")
    assert page.text("tr.picked td:last-child") in seen[3]


def test_a_time_from_the_page_means_the_same_in_its_form(host, hours, browser):
    page = visit(browser, hours.serve(host, TZ="XST-5:30"))
    assert browser.texts("#controls label")[0].strip() == "Since (UTC)"
    for form in "%H:%M:%S", "%Y-%m-%d %H:%M:%S UTC":
        browser.fill("[name=since]", hours.text(SPIKE[0], form))
        browser.fill("[name=until]", hours.text(SPIKE[4], form))
        browser.follow("#controls button")
        assert f"1.30 cores · {hours.text(SPIKE[0], '%F %T UTC')}" in page.text("#summary")


def test_a_wrong_choice_keeps_the_form_and_names_its_cause(host, hours, browser):
    agent = hours.serve(host)
    for query, cause in [("since=yesterday", "since 'yesterday': not a time"),
                         ("mode=wall", "nothing was sampled in mode 'wall'"),
                         ("until=2001-01-01", f"The history reaches from {hours.text(0)}"),
                         ("service=shpo", "None has service 'shpo'; they have 'shop', 'mail'")]:
        page = visit(browser, agent, query)
        assert cause in page.text("#notice") and len(browser.texts("#controls input.time")) == 2
    assert agent.get("/?since=yesterday", {"Accept": "text/html"}).status == 400
    assert agent.get("/?since=yesterday").body.startswith(b"since 'yesterday'")

    for query in "", "service=shop#service=mail":
        page = visit(browser, agent, query)
        assert len(browser.texts("select[name=service], select#service")) == 1 and page.rows()


def test_by_keyboard_and_on_a_phone(host, hours, browser):
    page = visit(browser, hours.serve(host), whole(hours), width=390, height=844)
    assert browser.evaluate("document.documentElement.scrollWidth") == 390
    reached = set()
    for _ in range(45):
        browser.press("Tab")
        reached.add(browser.evaluate(
            "(it => it.id || it.className || it.tagName)(document.activeElement)"))
    assert {"axis-bars", "compare", "download", "death", "graph", "TR"} <= reached

    browser.element("#axis-marks .death", "scrollIntoView()")
    box = browser.box("#axis-marks .death")
    browser.tap(box["x"] + 7, box["y"] + 7)
    assert "ran out of memory" in page.text("#tooltip")

    page.choose("#axis-bars", *["ArrowRight"] * 19)
    browser.press("ArrowRight", SHIFT)
    browser.loaded = False
    browser.call("Input.dispatchKeyEvent", type="keyDown", key="Enter")
    browser.wait_for_load()
    assert " in 16." in page.text("#summary") and page.rows()[0][-1].startswith("reprice")
