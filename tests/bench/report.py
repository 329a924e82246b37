"""Prints results as Markdown tables, and holds them against their goals."""


class Report:
    def __init__(self):
        self.missed = []

    def table(self, title, header, rows):
        lines = [header, ["---"] * len(header), *rows]
        print(f"\n### {title}\n", *(f"| {' | '.join(map(str, line))} |" for line in lines), "",
              sep="\n", flush=True)

    def note(self, text):
        print(f"- {text}", flush=True)

    def at_most(self, what, value, limit, form):
        self._goal(what, value <= limit, form(value), f"at most {form(limit)}")

    def at_least(self, what, value, limit, form):
        self._goal(what, value >= limit, form(value), f"at least {form(limit)}")

    def _goal(self, what, met, value, goal):
        self.note(f"{what}: {value} (goal: {goal}; {'met' if met else 'MISSED'})")
        if not met:
            self.missed.append(what)


def ratio(value):
    return f"{value:.3g}x"


def percent(value):
    return f"{value:.2%}"


def share_of_core(value):
    return f"{value:.3%}"


def microseconds(seconds):
    return f"{seconds * 1e6:.2f} µs"


def milliseconds(seconds):
    return f"{seconds * 1e3:.0f} ms"


def mebibytes(size_bytes):
    return f"{size_bytes / (1 << 20):.2f} MiB"
