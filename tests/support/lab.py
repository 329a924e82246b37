"""Starts workloads and recorders, and ends them all together."""

import tempfile
from contextlib import ExitStack, contextmanager
from pathlib import Path

from support import profiler
from support.paths import WORKLOADS
from support.processes import Child, Namespace


class Lab(ExitStack):
    """Workloads find harness.py wherever they lie. A bare script name is one of tests/workloads."""

    def __init__(self, folder):
        super().__init__()
        self.folder = folder
        self.namespace = None
        self.env = {"PYTHONPATH": WORKLOADS}

    def isolate(self):
        """Puts all that is started from now on in a private namespace, as `--all` needs."""
        self.namespace = self.enter_context(Namespace())
        return self

    def _options(self, env=None, **options):
        return {"env": {**self.env, **(env or {})}, "namespace": self.namespace, **options}

    def spawn(self, *argv, **options):
        return self.enter_context(Child(argv, **self._options(**options)))

    def start(self, python, script, *args, **options):
        """Starts a workload and waits for its first `pause()`."""
        child = self.spawn(python, WORKLOADS / script, *args, **options)
        child.receive()
        return child

    def run(self, *args, **options):
        """Runs any command of the program to its end."""
        return profiler.run(*args, **self._options(**options))

    def recorder(self, *args, **options):
        """Starts `record ARGS` and waits until it samples."""
        assert self.namespace or not {"--all", "--match"} & set(args), "call isolate() first"
        recorder = profiler.Recorder(self.folder, *args, **self._options(**options))
        return self.enter_context(recorder).wait_until_sampling()

    def record(self, child, *flags, **options):
        """Records a paused workload up to its next report. Returns the recording and the report."""
        recorder = self.recorder("-p", child.pid, *flags, **options)
        report = child.turn()
        return recorder.stop(), report

    def profile(self, python, script, *args, flags=(), **options):
        """Starts a workload and records it."""
        return self.record(self.start(python, script, *args, **options), *flags)


@contextmanager
def scratch_lab():
    """A lab in a temporary folder, for use outside pytest."""
    with tempfile.TemporaryDirectory(prefix="pyspybpf-") as folder, Lab(Path(folder)) as lab:
        yield lab
