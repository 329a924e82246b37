"""Works in each kind of method, and reports the names that a profile may give it."""

import sys

from harness import pause, work

SECONDS = 0.03


def decorated(function):
    def wrapper(self):
        return function(self)
    return wrapper


class Base(object):
    def inherited(self):
        return work(SECONDS)

    def overridden(self):
        return work(SECONDS)

    @classmethod
    def create(cls):
        return work(SECONDS)

    @staticmethod
    def static(other):
        return work(SECONDS)

    @property
    def attribute(self):
        return work(SECONDS)

    def captured(self):
        """A closure holds `self`, which moves it from the arguments to a cell."""
        self.closure = lambda: self
        return work(SECONDS)

    def rebound(self):
        self = Stranger()  # noqa: F841
        return work(SECONDS)

    @decorated
    def wrapped(self):
        return work(SECONDS)


class Child(Base):
    def overridden(self):
        return [work(SECONDS), Base.overridden(self)]


class Stranger(object):
    def rebound(self):
        pass

    def static(self):
        pass

    def function(self):
        pass


def function(self):
    return work(SECONDS)


def main():
    child = Child()
    pause()
    own, base = child.overridden()
    certain = [("Base.inherited", child.inherited()), ("Child.overridden", own),
               ("Base.overridden", base), ("Base.create", Child.create()),
               ("Base.attribute", child.attribute), ("Base.captured", child.captured()),
               ("function", function(Stranger()))]
    # Without co_qualname, nothing in these frames need lead to the class.
    doubtful = [("Base.static", Child.static(Stranger())), ("Base.rebound", child.rebound()),
                ("Base.wrapped", child.wrapped())]
    bare_will_do = sys.version_info < (3, 11)
    pause(cases=[([name], truth) for name, truth in certain] +
          [([name] + [name.split(".")[1]] * bare_will_do, truth) for name, truth in doubtful])


main()
