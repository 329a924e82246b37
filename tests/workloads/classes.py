"""Methods whose class is hard to find without co_qualname, and threads whose names are."""

import functools
import sys
import threading

from harness import pause, work

SECONDS = 0.03


class Classic:
    """In 2.7, a class without an MRO."""

    def inherited(self):
        return work(SECONDS)


class Heir(Classic):
    pass


class Meta(type):
    def describe(cls):
        return work(SECONDS)


class Memo(object):
    def __init__(self, function):
        self.function = function

    def __get__(self, instance, owner):
        return functools.partial(self.function, instance)


def loose(self):
    return work(SECONDS)


class Shop(Meta("Base", (object,), {})):
    loose = loose

    def __private(self):
        return work(SECONDS)

    def public(self):
        return self.__private()

    @Memo
    def cached(self):
        return work(SECONDS)

    def repeated(self):
        return work(SECONDS)

    def _set(self, value):
        self.truth = work(SECONDS)

    price = property(None, _set)


class Outlet(Shop):
    repeated = Shop.__dict__["repeated"]


def methods():
    shop = Outlet()
    shop.price = 1
    cases = [("Classic.inherited", Heir().inherited()), ("Meta.describe", Outlet.describe()),
             ("Shop.__private", shop.public()), ("Shop.cached", shop.cached()),
             ("Shop.repeated", shop.repeated()), ("Shop._set", shop.truth)]
    if sys.version_info[0] > 2:
        cases.append(("loose", shop.loose()))
    pause(cases=cases)


def threads():
    """From 3.11, each of these keeps its attributes in another way."""
    done, finished = threading.Event(), threading.Semaphore(0)

    def run():
        work(0.2)
        finished.release()
        done.wait()

    plain, opened, crowded = (
        threading.Thread(target=run, name=name) for name in ("plain", "opened", "crowded"))
    vars(opened)
    for number in range(200):
        setattr(crowded, "attribute_%d" % number, number)
    for thread in (plain, opened, crowded):
        thread.start()
        finished.acquire()
    pause()
    done.set()


pause()
globals()[sys.argv[1]]()
