"""Fixtures for the end-to-end tests.

A test that takes `python` runs on each interpreter that its `pythons` mark names, and without the
mark on the whole matrix. `pythons(..., rest="slow")` adds the others for `make test-all`, and
`often(...)` leaves to that all but the ones that it names.
"""

import signal

import pytest

pytest.register_assert_rewrite("support")

from support.cgroups import Cgroups, Unavailable  # noqa: E402
from support.frameworks import FRAMEWORK_VERSIONS, need_frameworks  # noqa: E402
from support.lab import Lab  # noqa: E402
from support.leftovers import Leftovers  # noqa: E402
from support.needs import missing, need_python, need_root  # noqa: E402
from support.pythons import MATRIX  # noqa: E402

_leftovers = Leftovers()


def pytest_configure(config):
    config.addinivalue_line("markers", "pythons(*names, rest=None): the interpreters to run on")
    config.addinivalue_line("markers", "often(*names): the only ones of those in `make test`")


def pytest_generate_tests(metafunc):
    if "python" not in metafunc.fixturenames:
        return
    mark = metafunc.definition.get_closest_marker("pythons")
    chosen = list(mark.args if mark else MATRIX)
    if mark and mark.kwargs.get("rest") == "slow":
        chosen += [pytest.param(name, marks=pytest.mark.slow)
                   for name in MATRIX if name not in mark.args]
    if often := metafunc.definition.get_closest_marker("often"):
        assert set(often.args) <= set(map(str, chosen)), often
        chosen = [pytest.param(name, marks=pytest.mark.slow)
                  if isinstance(name, str) and name not in often.args else name for name in chosen]
    metafunc.parametrize("python", chosen, indirect=True)


@pytest.hookimpl(tryfirst=True)
def pytest_runtest_setup(item):
    _leftovers.mark(item.nodeid)


@pytest.fixture(scope="session", autouse=True)
def children_ignore_no_signal():
    """`nohup` and a script's `&` leave these ignored. Children inherit that, but not a handler."""
    for number in signal.SIGHUP, signal.SIGINT, signal.SIGQUIT:
        if signal.getsignal(number) == signal.SIG_IGN:
            signal.signal(number, lambda *_: None)


@pytest.fixture(scope="session", autouse=True)
def no_process_is_left():
    yield
    if lines := _leftovers.end():
        pytest.fail("\n".join(lines), pytrace=False)


@pytest.fixture
def python(request):
    return need_python(request.param)


@pytest.fixture(params=FRAMEWORK_VERSIONS)
def frameworks(request):
    """Each interpreter that has current frameworks. Parametrize it indirectly to choose one."""
    return need_frameworks(request.param)


@pytest.fixture
def lab(tmp_path):
    need_root()
    with Lab(tmp_path) as lab:
        yield lab


@pytest.fixture
def host(lab):
    """A lab whose processes are alone in their namespaces, for host-wide runs."""
    return lab.isolate()


@pytest.fixture
def cgroups(lab):
    try:
        return lab.enter_context(Cgroups())
    except Unavailable as reason:
        missing(str(reason), optional=True)
