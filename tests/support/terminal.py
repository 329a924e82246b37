"""A real terminal for tests: a tmux server of its own, with a shell in it."""

import re
import shlex
import socket
import subprocess
import tempfile
from pathlib import Path

from support.paths import PROGRAM
from support.processes import TIMEOUT_S, arguments, children_of, environment, wait_until

PATIENCE_S = min(30, TIMEOUT_S)


class Terminal:
    """The server is one of the lab's children, so it shares the lab's namespace and its end."""

    def __init__(self, lab, columns=80, rows=24):
        self.lab = lab
        self.socket = Path(lab.enter_context(tempfile.TemporaryDirectory())) / "tmux"
        self.server = lab.spawn("tmux", "-u", "-f", "/dev/null", "-S", self.socket, "-D",
                                env={"NO_COLOR": ""})
        wait_until(self._is_listening, "tmux to listen")
        self.tmux("set", "-g", "default-terminal", "tmux-256color", ";", "set", "-g", "status",
                  "off", ";", "new-session", "-d", "-x", columns, "-y", rows, "-c", lab.folder,
                  "env", "PS1=$ ", "HISTFILE=", "bash", "--norc", "--noprofile")
        self.expect(r"^\$")

    def _is_listening(self):
        with socket.socket(socket.AF_UNIX) as probe:
            return probe.connect_ex(str(self.socket)) == 0

    def tmux(self, *args):
        return subprocess.check_output(arguments(["tmux", "-u", "-N", "-S", self.socket, *args]),
                                       env=environment(), encoding="utf-8")

    def press(self, *keys):
        self.tmux("send-keys", *keys)

    def type(self, text):
        self.tmux("send-keys", "-l", "--", text)

    def enter(self, line):
        self.type(line + "\n")

    def launch(self, *args, prefix=""):
        """Types a command line of the program."""
        assert self.lab.namespace or not {"--all", "--match"} & set(args), "call isolate() first"
        self.enter(f"clear; {prefix} {shlex.join(arguments([PROGRAM, *args]))}")
        return self

    def screen(self, *flags):
        return self.tmux("capture-pane", "-p", *flags)

    def state(self, name):
        return self.tmux("display-message", "-p", f"#{{{name}}}").strip()

    def expect(self, *patterns, without=None, timeout_s=PATIENCE_S):
        """Waits for a screen that has all the patterns, and returns it."""
        def shown():
            text = self.screen()
            return (all(re.search(pattern, text, re.M) for pattern in patterns)
                    and not (without and re.search(without, text, re.M)) and text)

        try:
            return wait_until(shown, "the screen", timeout_s)
        except TimeoutError:
            raise AssertionError(f"wanted {patterns}, not {without}:\n{self.screen()}") from None

    @property
    def host_pid(self):
        """Of the shell's one job."""
        shell, = children_of(self.server.host_pid)
        job, = children_of(shell)
        return job
