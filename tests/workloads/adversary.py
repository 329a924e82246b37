"""Work built to catch a sampler out: adversary.py sample|forever|oracle SECONDS FOLDER KIND...

Every round of a kind takes the same paths. So a run under oracle.py, which differs only in that
it spins less, sees every stack that can exist in a sampled run.
"""

import itertools
import marshal
import os
import sys
import types

import oracle
from harness import burn, pause

try:
    from importlib import reload
except ImportError:
    pass  # a built-in in 2.7

MODE, SECONDS, FOLDER = sys.argv[1:4]
# Made-up code lives for microseconds in most rounds, and for several samples in some.
SPINS = [1] if MODE == "oracle" else [3] * 60 + [300] * 20 + [30000]


def define(source, file):
    scope = {}
    exec(compile(source, file, "exec"), scope)
    return scope


def calls():
    """Chains whose frames have the same sizes and places, and share a function in the middle."""
    source = "def shared(callee):\n    return callee()\n"
    for chain in "abc":
        source += "def %s0():\n    return 1\n" % chain
        for depth in range(1, 8):
            callee = "%s%d" % (chain, depth - 1)
            call = "shared(%s)" % callee if depth == 4 else callee + "()"
            source += "def %s%d():\n    return %s\n" % (chain, depth, call)
    source += "def step():\n    for _ in range(50):\n        a7()\n        b7()\n        c7()\n"
    return define(source, "<calls>")["step"]


GENERATORS = """
def source():
    for number in range(20):
        yield number
def left(items):
    for item in items:
        yield item
def right(items):
    for item in items:
        yield item
def take(shared):
    return next(shared)
def grab(shared):
    return next(shared)
def endless():
    while True:
        yield 1
shared = endless()
next(shared)
def step():
    sum(left(right(source())))
    sum(right(left(source())))
    for _ in range(10):
        take(shared)
        grab(shared)
    delegate()
def delegate():
    pass
"""

DELEGATION = """
def relay(depth):
    yield from (relay(depth - 1) if depth else source())
class Tick:
    def __await__(self):
        yield
async def read():
    await Tick()
async def write():
    await Tick()
async def serve():
    for _ in range(5):
        await read()
        await write()
def delegate():
    sum(relay(3))
    list(serve().__await__())
"""


def generators():
    return define(GENERATORS + DELEGATION * (sys.version_info >= (3,)), "<generators>")["step"]


EXCEPTIONS = """
class Guard(object):
    def __enter__(self):
        return self
    def __exit__(self, *error):
        return False
def fail(error):
    raise error()
def tidy():
    return 1
def guarded(depth):
    with Guard():
        return guarded(depth - 1) if depth else fail(KeyError)
def cleaned(depth):
    try:
        return cleaned(depth - 1) if depth else list(map(fail, [IndexError]))
    finally:
        tidy()
def step():
    for _ in range(10):
        try:
            guarded(4)
        except KeyError:
            tidy()
        try:
            cleaned(4)
        except IndexError:
            tidy()
"""


def exceptions():
    return define(EXCEPTIONS, "<exceptions>")["step"]


# Each differs from the one before in one respect: name, file, first line, or line table.
LOOK_ALIKES = [("run", "<one>", 0, 0), ("fun", "<one>", 0, 0), ("fun", "<two>", 0, 0),
               ("fun", "<two>", 9, 0), ("fun", "<two>", 9, 4), ("run", "<two>", 9, 4)]
NAMESAKES = [("run", "<job%d>" % number, 0, 0) for number in range(6)]
SPIN = "    for _ in range(spins):\n        pass\n"


def frozen(variant, body):
    name, file, before, inside = variant
    source = "\n" * before + "def %s(spins, callee):\n" % name + "\n" * inside + body
    return marshal.dumps(define(source, file)[name].__code__)


def call_and_drop(blob, spins, callee=None):
    return types.FunctionType(marshal.loads(blob), globals())(spins, callee)


def at_leaf(variants):
    """Only the caller's line tells which of them is the true leaf."""
    source = "def step():\n    for spins in SPINS:\n" + "".join(
        "        call_and_drop(blobs[%d], spins)\n" % i for i in range(len(variants)))
    scope = define(source, "<callers>")
    scope.update(SPINS=SPINS, call_and_drop=call_and_drop,
                 blobs=[frozen(variant, SPIN) for variant in variants])
    return scope["step"]


def in_middle(variants):
    """The callers never change, and only the leaf tells which of them stands in the middle."""
    pairs = [(frozen(variant, "    return callee(spins)\n"),
              define("def leaf%d(spins):\n" % i + SPIN, "<leaves>")["leaf%d" % i])
             for i, variant in enumerate(variants)]

    def step():
        for spins in SPINS:
            for blob, leaf in pairs:
                call_and_drop(blob, spins, leaf)
    return step


def leaf_code():
    return at_leaf(LOOK_ALIKES)


def middle_code():
    return in_middle(LOOK_ALIKES)


def namesakes():
    leaf, middle = at_leaf(NAMESAKES), in_middle(NAMESAKES)
    return lambda: (leaf(), middle())


def reloads():
    """One module, reloaded from two sources in turn whose functions stand on different lines."""
    folders = [os.path.join(FOLDER, name) for name in ["old", "new"]]
    for number, folder in enumerate(folders):
        if not os.path.isdir(folder):
            os.makedirs(folder)
        with open(os.path.join(folder, "plugin.py"), "w") as file:
            file.write("\n" * 20 * number + "def handle(spins):\n    inner(spins)\n"
                       "def inner(spins):\n" + SPIN)
    sys.path.insert(0, folders[1])
    plugin = __import__("plugin")

    def step():
        sys.path[0] = folders[0]
        reload(plugin).handle(SPINS[-1])
        sys.path[0] = folders[1]
        reload(plugin).handle(SPINS[-1])
    return step


def main(steps):
    pause()
    for step in itertools.cycle(steps) if MODE == "forever" else steps:
        burn(float(SECONDS), step)
    pause()


STEPS = [globals()[kind]() for kind in sys.argv[4:]]
for warm_up in STEPS:
    warm_up()
with oracle.watching(MODE == "oracle", os.path.join(FOLDER, "stacks.json")):
    main(STEPS)
