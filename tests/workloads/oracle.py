"""Lists every stack that the interpreter goes through, by tracing it."""

import contextlib
import json
import os
import sys

from line_tables import line_ranges


class Tracer(object):
    def __init__(self):
        self.stacks = set()
        self.tables = {}

    def lines(self, code):
        """The line at each offset. Under tracing, f_lineno can lag behind f_lasti."""
        if id(code) not in self.tables:
            # Holding the code keeps its id from being reused.
            self.tables[id(code)] = code, {offset: line or None
                                           for start, end, line in line_ranges(code)
                                           for offset in range(start, end)}
        return self.tables[id(code)][1]

    def describe(self, frame):
        code = frame.f_code
        line = self.lines(code).get(frame.f_lasti) if frame.f_lasti >= 0 else code.co_firstlineno
        return code.co_name, os.path.basename(code.co_filename), line

    def __call__(self, frame, event, _):
        stack, caller = (), frame
        while caller is not None:
            stack = (self.describe(caller),) + stack
            caller = caller.f_back
        self.stacks.add(stack)
        if event == "call":
            if hasattr(frame, "f_trace_opcodes"):
                frame.f_trace_opcodes = True
            # Instructions that have no line raise no event.
            if None in self.lines(frame.f_code).values():
                self.stacks.add(stack[:-1] + (stack[-1][:2] + (None,),))
        return self


@contextlib.contextmanager
def watching(enabled, path):
    """Writes the stacks to `path`, each a list of [name, file's base name, line]."""
    tracer = Tracer()
    sys.settrace(tracer if enabled else None)
    yield
    sys.settrace(None)
    if enabled:
        with open(path, "w") as file:
            json.dump(list(tracer.stacks), file)
