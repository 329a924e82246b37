"""The folders tests/data/release-*, and a way to compare profiles whatever their ids and order."""

import json
from collections import defaultdict
from typing import NamedTuple

import yaml

from support import profiler, wire
from support.frameworks import need_frameworks
from support.paths import ROOT

DATA = ROOT / "tests" / "data"


class Release:
    def __init__(self, folder):
        self.version = folder.name.removeprefix("release-")
        self.stored, self.reports = folder / "stored", folder / "reports"
        # A release lists only what it adds, so it may lack a section or a kind of label.
        self.interface = defaultdict(dict, yaml.safe_load((folder / "interface.yaml").read_text()))
        self.labels = defaultdict(list, self.interface["labels"])

    def report(self, name, scratch):
        """The lines that the program under test makes of the stored files, for one of `reports`."""
        path = scratch / name
        output = [] if name.endswith(".json") else ["-o", path]
        result = profiler.run(*self.interface["reports"][name].split(), *output, cwd=self.stored)
        assert result.returncode == 0, result.stderr
        if name.endswith(".json"):
            return list(_leaves([json.loads(line) for line in result.stdout.splitlines()], ""))
        if name.endswith(".pprof"):
            return Profile(path).describe()
        return path.read_text().splitlines()


def releases():
    return [Release(folder) for folder in sorted(DATA.glob("release-*"))]


def start_ailing(lab, script="ailing.py", **env):
    """The process that a release's scripts know as $AILING, once it serves."""
    child = lab.start(need_frameworks("3.13"), script, env={"OTEL_SERVICE_NAME": "orders", **env})
    child.resume()
    child.receive()
    return child


def _leaves(value, path):
    """A JSON value as lines of `path value`."""
    if not isinstance(value, (dict, list)):
        yield f"{path} {json.dumps(value)}"
        return
    for key, inner in value.items() if isinstance(value, dict) else enumerate(value):
        yield from _leaves(inner, f"{path}/{key}")


def _fields(data):
    return defaultdict(int, wire.parse(data))


class Sample(NamedTuple):
    values: list
    labels: dict
    frames: list  # (name, line) from root to leaf
    ticks: list  # (Unix time in nanoseconds, periods)


class Profile:
    """A pprof file with version 1 of our extension. Fields that are added later are ignored."""

    def __init__(self, path):
        self.fields = wire.load(path)
        self.strings = [text.decode() for text in wire.every(self.fields, wire.STRING)]
        self.functions, self.locations, self.mappings = (
            {it[1]: it for it in map(_fields, wire.every(self.fields, table))}
            for table in (wire.FUNCTION, wire.LOCATION, wire.MAPPING))
        self.types = [self._type(it) for it in wire.every(self.fields, 1)]
        self.samples = [self._sample(wire.parse(it)) for it in wire.every(self.fields, wire.SAMPLE)]
        timeline = wire.parse(b"".join(wire.every(self.fields, 1001)))
        self.untimed = sum(wire.every(timeline, 2))
        time_ns, ticks = 0, iter(wire.numbers(timeline, 1))
        for step, index, periods in zip(ticks, ticks, ticks):
            time_ns += step >> 1 ^ -(step & 1)
            self.samples[index].ticks.append((time_ns, periods))

    def _texts(self, message, *numbers):
        return [self.strings[message[number]] for number in numbers]

    def _type(self, data):
        return "/".join(self._texts(_fields(data), 1, 2))

    def _sample(self, fields):
        lines = [_fields(self.locations[it][4]) for it in reversed(wire.numbers(fields, 1))]
        return Sample([it - (it >> 63 << 64) for it in wire.numbers(fields, 2)],
                      dict(self._texts(_fields(it), 1, 2) for it in wire.every(fields, 3)),
                      [(self.strings[self.functions[it[1]][2]], it[2]) for it in lines], [])

    @property
    def frame_names(self):
        return {name for sample in self.samples for name, _ in sample.frames}

    @property
    def label_keys(self):
        return {key for sample in self.samples for key in sample.labels}

    def describe(self):
        """All that the file says, as lines of text."""
        top = defaultdict(int, self.fields)
        rows = [("mapping", *self._texts(it, 5, 6)) for it in self.mappings.values()]
        rows += [("function", *self._texts(it, 2, 4, 1001, 1002, 1003, 1004), f"line={it[5]}",
                  f"kind={it[1000]}", f"address={it[1005]:#x}") for it in self.functions.values()]
        rows += [("sample", ";".join(f"{name}:{line}" for name, line in it.frames),
                  *(f"{key}={value}" for key, value in sorted(it.labels.items())), *it.values,
                  *(f"{time_ns - top[9]:+}ns*{periods}" for time_ns, periods in sorted(it.ticks)))
                 for it in self.samples]
        head = [("title", self.strings[top[1002]]), ("types", *self.types),
                ("totals", *map(sum, zip(*(it.values for it in self.samples)))),
                ("period", top[12], self._type(top[11] or b"")), ("start_ns", top[9]),
                ("duration_ns", top[10]), ("untimed", self.untimed)]
        lines = [" ".join(str(word) for word in row if word != "") for row in head + rows]
        return lines[:len(head)] + sorted(lines[len(head):])
