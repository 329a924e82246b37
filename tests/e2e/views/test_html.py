"""The HTML flame graph, clicked through in headless Chromium."""

import struct
from urllib.parse import parse_qs, urlsplit

import pytest

from support import made_up, profiler
from support.browser import Browser
from support.flames import HOSTILE, FlamePage, Sketch, crowded_sketch
from support.processes import wait_until

WEB = {"service": "web", "pid": "10"}


@pytest.fixture(scope="module")
def browser():
    with Browser() as browser:
        yield browser


@pytest.fixture
def show(browser, tmp_path):
    """Opens a sketch or a file. Afterwards, the page has to have raised no error."""
    def open_page(source, **options):
        browser.open(source.write(tmp_path / "page.html") if isinstance(source, Sketch) else source,
                     **options)
        return FlamePage(browser)

    yield open_page
    assert browser.problems == []


def shop(**options):
    return (Sketch(**options)
            .add("main:1 serve:5 render:20", 300, 0, **WEB, tid="10", thread="main")
            .add("main:1 serve:6 render:21", 100, 3, **WEB, tid="10", thread="main")
            .add("main:1 serve:7 parse:30 parse:31", 300, 1, **WEB, tid="11", thread="worker")
            .add("main:2 mail:40 render:20", 200, 7, service="mail", pid="20", tid="20")
            .add("main:3", 100, 9, service="mail", pid="21", tid="21"))


def test_boxes_and_zoom(browser, show):
    page = show(shop())
    assert page.text("h1") == "web, mail"
    assert page.text("#summary") == "10.0 s cpu in 10.0 s · 1.00 cores · 2023-11-14 22:13:20 UTC"
    assert page.tooltip(1, 0.5) == ["main", "/srv/shop/shop.py", "Total 10.0 s (100.0%)",
                                    "Own 1.00 s (10.0%)", "application"]
    assert [page.name(2, at) for at in (0.69, 0.71, 0.91)] == ["serve", "mail", None]
    page.zoom(2, 0.8)
    assert page.text("#status") == "Zoomed to 20.0% (2.00 s)"
    assert [page.name(depth, 0.01) for depth in range(5)] == ["all", "main", "mail", "render", None]
    browser.press("Escape")
    assert page.name(2, 0.01) == "serve"


def test_thin_boxes_share_one_that_zooms(show):
    sketch = Sketch().add("main wide", 1800)
    for number in range(200):
        sketch.add(f"main thin_{number}", 1)
    page = show(sketch)
    assert page.tooltip(2, 0.95) == ["200 more", "Total 2.00 s (10.0%)"]
    page.zoom(2, 0.95)
    assert [page.name(2, at) for at in (0.002, 0.997)] == ["thin_0", "thin_199"]


def test_keyboard(browser, show):
    page = show(shop())
    page.choose("#graph", "ArrowDown", "ArrowDown", "ArrowDown", "ArrowRight", "Enter")
    assert page.text("#status") == "Zoomed to 20.0% (2.00 s)"
    browser.press("/")
    assert browser.evaluate("document.activeElement.id") == "search"


def test_search_counts_a_stack_once(browser, show):
    page = show(shop())
    plain = page.colour(3, 0.1), page.colour(2, 0.8)
    browser.fill("#search", "^(serve|parse|render)$")
    assert page.text("#status") == "Matched 90.0% (9.00 s)"
    assert page.colour(3, 0.1) != plain[0] and page.colour(2, 0.8) == plain[1]
    assert len(page.rows()) == 3
    browser.fill("#search", "parse (")
    assert page.text("#status") == "Matched 30.0% (3.00 s)"
    browser.fill("#search", "(parse|")
    assert page.text("#status").endswith("taken as text · Matched 0.0% (0)")


def test_inversion(browser, show):
    page = show(shop())
    browser.click("#invert")
    assert [page.name(1, at) for at in (0.59, 0.61, 0.91)] == ["render", "parse", "main"]
    assert [page.name(2, at) for at in (0.39, 0.41, 0.61, 0.91)] == ["serve", "mail", "parse", None]
    assert page.tooltip(2, 0.5)[2] == "Total 2.00 s (20.0%)"


def test_table_of_functions_and_lines(browser, show):
    page = show(shop())
    assert page.rows()[:2] == [["6.00 s", "60.0%", "60.0%", "render shop.py"],
                               ["3.00 s", "30.0%", "30.0%", "parse shop.py"]]
    for column, names in [(3, "main serve render parse mail"), (3, "mail parse render serve main"),
                          (4, "mail main parse render serve")]:
        browser.click(f"th:nth-child({column}) button")
        assert [row[3].split()[0] for row in page.rows()] == names.split()
    browser.click("tbody tr")
    assert page.text("#status") == "Matched 20.0% (2.00 s)"
    browser.click("#lines")
    browser.click("th button")
    assert page.rows()[0] == ["5.00 s", "50.0%", "50.0%", "render shop.py:20"]
    assert page.tooltip(2, 0.65)[:2] == ["serve", "/srv/shop/shop.py:6"]


def test_service_process_and_thread(browser, show):
    page = show(shop())
    page.choose("#service", "ArrowDown")
    assert page.tooltip(0, 0.5)[1] == "Total 7.00 s (100.0%)"
    assert page.text("#tid").split("\n") == ["All threads", "10 main (40.0%)", "11 worker (30.0%)"]
    page.choose("#tid", "ArrowDown", "ArrowDown")
    assert page.name(3, 0.01) == "parse"
    page.choose("#service", "ArrowDown")
    page.choose("#pid", "ArrowDown", "ArrowDown")
    assert page.rows() == [["1.00 s", "100.0%", "100.0%", "main shop.py"]]
    browser.click("#reset")
    assert page.text("#summary").startswith("10.0 s cpu")


def test_ddtraces_cpu_time_is_in_cores_as_in_the_summary(show):
    assert " · 1.00 cores" in show(shop(type="cpu-time")).text("#summary")


def test_a_span_narrows_the_graph(show):
    page = show(shop(dropped=1234))
    assert "The times of 1,234 samples were not kept" in page.text("#notice")
    assert page.text("#span").startswith("Peak 2.00 cores")
    page.select_span(0.75, 1.005)
    assert page.text("#summary").startswith("2.50 s cpu in 2.50 s")
    assert [row[::3] for row in page.rows()[:2]] == [["1.50 s", "render shop.py"],
                                                     ["1.00 s", "main shop.py"]]
    assert page.name(2, 0.01) == "mail"
    page.select_span(0.65, 0.45)
    assert page.text("#empty") == "No samples fit this choice."
    page.select_span(0.5, 0.5)
    assert page.name(2, 0.01) == "serve"


def test_the_address_keeps_the_view(browser, show):
    page = show(shop())
    page.zoom(2, 0.8)
    browser.fill("#search", "a&b=|render")
    wait_until(lambda: "search" in browser.evaluate("location.hash"), "the address to change")
    address = browser.evaluate("location.href")
    assert show(address).text("#status") == "Matched 60.0% (6.00 s) · Zoomed to 20.0% (2.00 s)"
    broken = address.split("#")[0] + "#zoom=99_x&span=1_1e99&value=-1&pick=x&panes=a+b"
    assert show(broken).name(1, 0.5) == "main"


@pytest.mark.parametrize("dark", [False, True], ids=["light", "dark"])
def test_categories_and_themes(browser, show, dark):
    stack = ("view get@lib/django/db.py loads@std/json.py deflate@libz.so.1 tcp_sendmsg@[kernel] "
             "[disk_wait] [gc]")
    names = ["application", "library", "standard library", "native", "kernel", "waiting",
             "garbage collection"]
    page = show(Sketch().add(stack, 1), dark=dark, width=380)
    assert [page.tooltip(depth, 0.5)[-1] for depth in range(1, 8)] == names
    assert len({page.colour(depth, 0.5) for depth in range(8)}) == 8
    assert browser.texts("#legend > span") == names
    assert browser.evaluate("document.documentElement.scrollWidth") == 380
    for is_dark in [dark, not dark]:
        paper = browser.evaluate("getComputedStyle(document.body).backgroundColor")
        assert (paper != "rgb(255, 255, 255)") == is_dark
        browser.click("#theme")


def test_hiding_idle_threads(browser, show):
    sketch = Sketch("wall")
    for idle in ["_run_once@std/asyncio/base_events.py select@std/selectors.py [poll]",
                 "run@lib/gunicorn/arbiter.py Queue.get@std/queue.py wait@std/threading.py "
                 "futex@libc.so.6 [lock_wait]"]:
        sketch.add(f"<module> main {idle}", 300)
    for busy in ["_communicate@std/subprocess.py select@std/selectors.py [poll]",
                 "_run_once@std/asyncio/base_events.py select@std/selectors.py [gil_wait]",
                 "_run_once@std/asyncio/base_events.py handler [sleep]",
                 "get@app/queue.py [lock_wait]"]:
        sketch.add(f"<module> main {busy}", 100)
    page = show(sketch)
    assert page.text("#summary").startswith("10.0 s wall in 10.0 s · 1.00 threads")
    browser.click("#idle")
    assert page.text("#summary").startswith("4.00 s wall")


def test_hiding_every_thread_says_so(browser, show):
    page = show(Sketch("wall").add("<module> run@lib/gunicorn/arbiter.py [poll]", 300))
    browser.click("#idle")
    assert page.text("#empty").startswith("Every thread here is idle")


@pytest.mark.parametrize("unit, total", [("bytes", "28.6 MiB"), ("count", "30,000,000"),
                                         ("<b>", "30,000,000 <b>")])
def test_other_units(show, unit, total):
    page = show(Sketch("things", unit).add("main", 3))
    assert page.tooltip(1, 0.5)[2] == f"Total {total} (100.0%)"
    page.choose("#value", "ArrowDown")
    assert page.tooltip(1, 0.5)[2] == "Total 3 (100.0%)"


def test_hostile_names_stay_text(browser, show, tmp_path):
    sketch = Sketch(HOSTILE[0], HOSTILE[1])
    for name in HOSTILE:
        sketch.add([(name, name, 1)], 1, 0, service=name, pid=name, tid=name, thread=name,
                   node=name, **{name: name})
    page = show(sketch.add([("a\u202eb\n\x1b\u2028", "x" * 100_000, 1)], 1))
    shown = [page.name(1, (index + 0.5) / 9) for index in range(9)]
    assert shown == [*HOSTILE, r"a\u202eb\x0a\x1b\u2028"]
    browser.click("#listed [value=all]")
    assert [row[3] for row in page.rows()[:8]] == [
        f"{name} {name.split('/')[-1]}" for name in HOSTILE]
    assert page.text("h1") == f"{', '.join(HOSTILE[:3])} and 5 more"
    for name in HOSTILE:
        page.choose("#service", "ArrowDown")
        assert page.name(1, 0.5) == name
    browser.fill("#search", HOSTILE[1])
    assert browser.evaluate("[window.owned, document.scripts.length, document.images.length]") == [
        None, 2, 0]
    assert [url for url in browser.requests if not url.startswith("data:")] == [
        (tmp_path / "page.html").as_uri()]


def test_the_policy_refuses_other_scripts(browser, show, tmp_path):
    path = shop().write(tmp_path / "page.html")
    path.write_text(path.read_text().replace(
        "<main>", "<script>window.owned = 1</script><img src=page.html><main>"))
    assert show(path).name(1, 0.5) == "main"
    assert browser.evaluate("window.owned") is None
    refusals = " ".join(problem["entry"]["text"] for problem in browser.problems)
    assert "script-src" in refusals and "img-src" in refusals
    browser.problems.clear()


def test_empty_and_very_deep_profiles(browser, show):
    assert show(Sketch()).text("#empty") == "This profile has no samples."
    page = show(Sketch().add("down " * 20_000 + "bottom", 1))
    browser.click("#invert")
    assert page.name(1, 0.5) == "bottom"
    assert page.rows()[1] == ["0", "0.0%", "100.0%", "down shop.py"]
    page = show(Sketch().add("down " * 200 + "bottom", 1), height=600)
    browser.element("#graph", "focus()")
    browser.evaluate("for (let i = 0; i < 202; i++) document.activeElement"
                     ".dispatchEvent(new KeyboardEvent('keydown', {key: 'ArrowDown'}))")
    assert browser.texts("#tooltip div")[0] == "bottom"
    assert browser.element("#graph", "scrollTop") > 3000


def test_saving_a_picture(browser, show, tmp_path):
    show(shop())
    browser.call("Page.setDownloadBehavior", behavior="allow", downloadPath=str(tmp_path))
    browser.click("#save")
    wait_until((tmp_path / "flame-graph.png").exists, "the download")
    assert struct.unpack(">16xII", (tmp_path / "flame-graph.png").read_bytes()[:24]) == (1400, 195)


def test_a_servers_form(browser, show):
    page = show(shop(controls=[["since", "Since", HOSTILE[1], []],
                               ["service", "Service", "", [HOSTILE[0], "web"]]]))
    page.choose("form select", "ArrowDown")
    browser.element("form button", "click()")
    browser.wait_for_load()
    assert parse_qs(urlsplit(browser.requests[-1]).query) == {
        "since": [HOSTILE[1]], "service": [HOSTILE[0]]}


def test_a_comparison(browser, show, tmp_path):
    old = Sketch(seconds=10).add("main slow:1", 200).add("main gone", 300).add("main same", 100)
    new = Sketch(seconds=20).add("main slow:9", 1200).add("main same", 200)
    files = [old.write(tmp_path / "old.pprof"), new.write(tmp_path / "new.pprof")]
    assert profiler.run("diff", *files, "-o", tmp_path / "diff.html").returncode == 0
    page = show(tmp_path / "diff.html")
    assert page.text("#notice").startswith("Compared as cores used")
    assert page.text("#summary") == "old 0.600 cores, new 0.700 cores (+16.7%)"
    assert page.tooltip(2, 0.3)[2:4] == ["Old 0.200 cores, new 0.600 cores",
                                         "Change +0.400 cores (+200.0%)"]
    assert page.tooltip(2, 0.7)[3] == "Change −0.300 cores (gone)"
    slow, gone, same = (red - blue for red, _, blue in
                        (page.colour(2, at) for at in (0.3, 0.7, 0.95)))
    assert slow > 100 and gone < -100 and abs(same) < 20
    assert page.rows()[:2] == [["+0.400", "+0.400", "0.200", "0.600", "slow shop.py"],
                               ["−0.300", "−0.300", "0.300", "0.000", "gone shop.py"]]
    browser.click("#invert")
    assert page.tooltip(2, 0.7)[::2][:2] == ["main", "Old 0.300 cores, new 0.000 cores"]


def test_negative_values_show_as_a_comparison(show):
    page = show(Sketch().add("main rose", 300).add("main fell", -100))
    assert page.text("#notice").startswith("This is a difference")
    assert page.tooltip(2, 0.9)[::3] == ["fell", "Change −1.00 s (gone)"]


@pytest.mark.slow
@pytest.mark.slow
def test_100000_stacks_add_up(browser, show):
    sketch = crowded_sketch(100_000)
    ids = {id for (name, *_), id in sketch.frames.items() if name.endswith("77")}
    expected = sum(count for stack, _, count, _ in sketch.samples if ids.intersection(stack))
    page = show(sketch)
    page.choose("#value", "ArrowDown")
    browser.click("#invert")
    browser.fill("#search", "77$")
    assert f"({expected:,})" in page.text("#status")


@pytest.mark.pythons("debian")
def test_a_recording(browser, show, lab, python, tmp_path):
    path = tmp_path / "recorded.html"
    recording, _ = lab.profile(python, "split.py", flags=["--timeline", "-o", path])
    page = show(path)
    page.choose("#value", "ArrowDown")
    whole = f"Total {recording.stacks.total():,} (100.0%)"
    assert page.tooltip(0, 0.5)[1] == whole
    page.select_span(0, 1.005)
    assert " from " in page.text("#summary") and page.tooltip(0, 0.5)[1] == whole


def site():
    served = "run@lib/gunicorn/app.py handle@lib/django/core.py"
    return (Sketch()
            .add(f"{served} orders:13 get@lib/django/db.py [gc]", 500, 0, endpoint="/orders")
            .add(f"{served} orders:14 tax:30", 200, 5, endpoint="/orders")
            .add(f"{served} render@lib/django/template.py", 300, 7, endpoint=HOSTILE[1]))


def test_the_table_opens_with_own_code(browser, show):
    page = show(site())
    assert page.rows() == [["5.00 s", "50.0%", "70.0%", "orders shop.py"],
                           ["2.00 s", "20.0%", "20.0%", "tax shop.py"]]
    browser.click("#listed [value=all]")
    assert page.rows()[0] == ["5.00 s", "50.0%", "50.0%", "get db.py"]
    assert [page.name(depth, 0.1) for depth in (1, 3)] == ["run", "orders"]
    browser.click("#mine")
    assert [page.name(depth, 0.1) for depth in range(1, 6)] == [
        "[django]", "orders", "[django]", "[gc]", None]
    assert page.tooltip(1, 0.1)[1:] == ["Total 10.0 s (100.0%)", "Own 3.00 s (30.0%)", "library"]
    show(shop())
    assert browser.texts("#mine, #listed, #endpoints") == []


def test_picking_an_endpoint(browser, show):
    page = show(site())
    listed = [["7.00 s", "70.0%", "/orders"], ["3.00 s", "30.0%", HOSTILE[1]]]
    assert page.rows("#endpoints") == listed
    browser.click("#endpoints tbody tr")
    assert page.text("#summary").startswith("endpoint /orders · 7.00 s cpu")
    assert page.rows("#endpoints") == listed
    page.choose("#endpoint", "ArrowDown")
    assert page.name(3, 0.9) == "render"
    browser.click("#reset")
    page.select_span(0.75, 1.005)
    assert page.rows("#endpoints") == [["2.50 s", "100.0%", HOSTILE[1]]]


def test_text_from_the_page_finds_itself_and_groups_do_not_match(browser, show, tmp_path):
    labels = (("service", "billing"),)
    path = made_up.save(tmp_path / "a.pb", [made_up.Tick(None, "main|charge", 10, labels),
                                            made_up.Tick(None, "main|billing_run", 20, labels),
                                            made_up.Tick(None, "main|other", 70, labels)])
    profiler.run("report", path, "--group-by", "service", "-o", tmp_path / "a.html")
    page = show(tmp_path / "a.html")
    for query, share in [("[lock wait]", 0), ("charge (shop.py)", 10), ("charge shop.py", 10),
                         ("billing", 20), ("[service billing]", 100), ("charge|other", 80)]:
        browser.fill("#search", query)
        assert page.text("#status").startswith(f"Matched {share}.0%"), query


def test_back_invert_and_a_link_keep_what_was_chosen(browser, show):
    page = show(shop())
    page.zoom(2, 0.8)
    zoomed = page.text("#status")
    browser.click("#invert")
    browser.click("#invert")
    assert page.text("#status") == zoomed
    page.zoom(3, 0.5)
    page.zoom(0, 0.5)
    browser.evaluate("history.back()")
    wait_until(lambda: page.text("#status") == zoomed, "the earlier zoom")

    for _ in range(2):
        browser.click("#table th:last-child button")
    rows = page.rows()
    assert show(browser.evaluate("location.href")).rows() == rows != show(shop()).rows()


def test_rows_and_the_strip_by_keyboard_and_boxes_by_touch(browser, show):
    page = show(shop(), width=390, height=844)
    page.choose("#table tbody tr", "Enter")
    assert page.text("#status").startswith("Matched")
    assert browser.element(":focus", "className") == "picked"
    page.choose("#strip", "ArrowRight", "ArrowRight")
    assert "from 22:13:20.250 to 22:13:20.500" in page.text("#summary")

    page = show(shop(), width=390, height=844)
    x, y = page.spot(2, 0.8)
    browser.tap(x, y + 8)
    assert browser.texts("#tooltip div")[0] == "mail" and page.text("#status") == ""
    browser.tap(x, y + 8)
    assert page.text("#status").startswith("Zoomed to 20.0%")


def test_a_long_name_never_hides_its_line(browser, show):
    show(Sketch().add(f"main:1 {'very_long_name_' * 8}:1234", 100), width=1280)
    browser.click("#lines")
    line, table = browser.box("#table .line"), browser.box("#table")
    assert browser.texts("#table .line")[0] == ":1234" and line["right"] <= table["right"] <= 1280


def test_the_menus_follow_hide_idle(browser, show, tmp_path):
    (tmp_path / "a.folded").write_text(
        "[service web];serve (shop.py:1) 10\n[service mail];send (shop.py:2) 10\n"
        "[service mail];_worker (concurrent/futures/thread.py:81);[lock wait] 80\n")
    profiler.run("report", tmp_path / "a.folded", "-o", tmp_path / "a.html")
    show(tmp_path / "a.html")
    assert "mail (90.0%)" in browser.element("#service", "textContent")
    browser.click("#idle")
    assert "mail (50.0%)" in browser.element("#service", "textContent")
