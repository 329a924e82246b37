"""Each release's interface still works, and the files that it stored still open whole.

The facts are in tests/data/release-*/interface.yaml, of which the first explains each section.
"""

import json
import re
import subprocess
import tempfile
import uuid
from functools import cached_property
from pathlib import Path

import pytest

from support import profiler, receivers
from support.agent import Agent, windows
from support.containers import Node, new_id
from support.lab import scratch_lab
from support.needs import need_program, need_python, need_root
from support.paths import BUILD, PROGRAM
from support.processes import TIMEOUT_S, environment, wait_until
from support.receivers import HANG, Answer, Server, certificate, offline
from support.releases import Profile, releases, start_ailing
from support.terminal import Terminal

RELEASES = releases()
ACCOUNT = "/run/secrets/kubernetes.io/serviceaccount"
TOKEN = "open-sesame-4711"
# On a busy machine one short recording can miss a marker, or end before a thread's name is read.
RECORDING_TRIES = 20
JSON_TYPES = {"string": [str], "integer": [int], "number": [int, float], "boolean": [bool],
              "array": [list], "object": [dict]}

each_release = pytest.mark.parametrize("release", RELEASES, ids=lambda it: it.version)


def each(section):
    """Runs a test for each entry of this section of each release."""
    return pytest.mark.parametrize("release, name, pinned", [
        pytest.param(release, name, pinned, id=f"{release.version}-{name}")
        for release in RELEASES for name, pinned in release.interface[section].items()])


def assert_all_among(pinned, found):
    assert not set(pinned) - set(found), f"only these are left: {sorted(found)}"


class Stage:
    """An isolated host with the showcase, a pod, and receivers for pushes."""

    def __init__(self, lab):
        self.lab, self.node, python = lab.isolate(), Node(lab), need_python("debian")
        self.showcase = lab.start(python, "showcase.py")
        self.showcase.resume()
        self.pod_uid, identity = str(uuid.uuid4()), new_id()
        self.node.path(f"/var/log/containers/shop-0_prod_web-{identity}.log").touch()
        cgroup = f"kubepods-pod{self.pod_uid.replace('-', '_')}.slice:cri-containerd:{identity}"
        self.node.start(identity, python, "steady.py", 0, "still", cgroup=cgroup)
        self.tls = certificate(lab.folder, "server")
        self.http, self.https = Server(lab), Server(lab, tls=self.tls)
        self.http.onward = self.https

    @cached_property
    def ailing(self):
        return start_ailing(self.lab)

    def run(self, release, script):
        """Runs a shell script in an empty folder. Returns its status, output and that folder."""
        folder = Path(tempfile.mkdtemp(dir=self.lab.folder))
        env = offline(
            PATH=f"{BUILD}:/usr/bin:/bin", TMPDIR=folder, PID=str(self.showcase.pid),
            STORED=release.stored, HTTP=self.http.url(), HTTPS=self.https.url(), CA=self.tls[0])
        if "$AILING" in script:
            env["AILING"] = str(self.ailing.pid)
        child = self.lab.spawn("sh", "-ec", script, cwd=folder, stderr=subprocess.STDOUT, env=env)
        output = child.popen.communicate(timeout=TIMEOUT_S)[0].decode(errors="replace")
        return child.wait(), output, folder

    def take_requests(self):
        """The request lines and headers that the receivers got since the last call."""
        taken = self.http.requests + self.https.requests
        self.http.requests.clear()
        self.https.requests.clear()
        return "".join(f"{it.method} {it.path}\n{it.headers}" for it in taken)


@pytest.fixture(scope="module")
def stage():
    need_root()
    with scratch_lab() as lab:
        yield Stage(lab)


def test_there_is_a_release():
    assert RELEASES


def spellings(option, values):
    """Every way to give `-r, --rate` with each of its values, as lists of words."""
    for name in option.split(", "):
        if not values:
            yield [name]
        for value in map(str, values):
            yield [name, value]
        if values and name != "--":
            yield [f"{name}{'=' if name.startswith('--') else ''}{values[0]}"]


def parses(command, *words):
    """--version ends the program once the whole command line has been parsed."""
    return subprocess.run([PROGRAM, *command.split(), "--version", *words], env=environment(),
                          capture_output=True, timeout=TIMEOUT_S).returncode == 0


@each("commands")
def test_a_command_takes_its_options(release, name, pinned):
    assert parses(name)
    assert not parses(name, "--no-such-option"), "--version hides errors, so this test is blind"
    help_text = profiler.run(*name.split(), "--help").stdout
    for group in pinned:
        for option, values in release.interface["options"][group].items():
            for words in spellings(option, values):
                assert parses(name, *words), words
            assert "," not in option or option in help_text, "the letter means another option"


@each("formats")
def test_a_format_keeps_its_names_and_endings(tmp_path, release, name, pinned):
    choices = [("-f", it, "-o", tmp_path / it) for it in name.split(", ")]
    for choice in choices + [("-o", tmp_path / f"out{it}") for it in pinned["endings"]]:
        result = profiler.run("report", release.stored / "timeline.pb.gz", *choice)
        assert result.returncode == 0, result.stderr
        assert re.search(pinned["holds"].encode(), choice[-1].read_bytes()), choice


@each("scripts")
def test_a_script_keeps_its_status_and_effect(stage, release, name, pinned):
    stage.take_requests()
    status, output, _ = stage.run(release, pinned["run"])
    output += stage.take_requests()
    assert status == pinned.get("status", 0), output
    for pattern in pinned.get("prints", []):
        assert re.search(pattern, output, re.M), output


def assert_shape(values, shape, path):
    """`values` are all that the document has at `path`."""
    if isinstance(shape, str):
        kind, _, wanted = shape.partition(" including ")
        assert all(type(it) in JSON_TYPES[kind] for it in values), f"{path} is no {kind}: {values}"
        assert_all_among(wanted.split(), map(str, values))
        return
    assert values and all(type(it) is type(shape) for it in values), f"{path}: {values}"
    if isinstance(shape, list):
        assert_shape([item for it in values for item in it], shape[0], f"{path}[]")
        return
    for pinned_key, inner in shape.items():
        key = pinned_key.rstrip("?*")
        assert "*" in pinned_key or all(key in it for it in values), f"{path}.{key} is missing"
        found = [it[key] for it in values if key in it]
        assert found, f"{path}.{key} is missing"
        assert_shape([it for it in found if it is not None or "?" not in pinned_key], inner,
                     f"{path}.{key}")


@each("json")
def test_json_keeps_its_keys_and_types(stage, release, name, pinned):
    status, output, folder = stage.run(release, pinned["run"])
    assert status == 0, output
    assert_shape([json.loads((folder / "out.json").read_text())], pinned["shape"], "")


@each("profiles")
def test_a_profile_keeps_its_types_markers_and_labels(stage, release, name, pinned):
    frames, labels = set(), set()
    wanted_labels = release.labels["everywhere"] + pinned.get("labels", [])
    for _ in range(RECORDING_TRIES):
        status, output, folder = stage.run(release, f"pyspybpf -o out.pb.gz {pinned['run']}")
        assert status == 0, output
        profile = Profile(folder / "out.pb.gz")
        frames |= profile.frame_names
        labels |= profile.label_keys
        if labels >= set(wanted_labels) and frames >= set(pinned["markers"]):
            break
    assert profile.types[:len(pinned["types"])] == pinned["types"]
    assert_all_among(pinned["markers"], frames)
    assert_all_among(wanted_labels, labels)


@each_release
def test_the_markers_that_cannot_be_provoked_are_still_spelled_so(release):
    program = PROGRAM.read_bytes()
    assert not [it for it in release.interface["rare markers"] if f"{it}\0".encode() not in program]


@pytest.mark.parametrize("release", [it for it in RELEASES if it.labels["top"]],
                         ids=lambda it: it.version)
def test_top_saves_its_labels(stage, release):
    need_program("tmux")
    path = stage.lab.folder / f"top-{release.version}.pb.gz"
    terminal = Terminal(stage.lab).launch("-p", stage.showcase.pid, "-r", 999)
    terminal.expect("Cart.total")
    terminal.press("w", "C-u")
    terminal.enter(path.name)
    wait_until(path.exists, "the saved profile")
    terminal.press("q")
    assert_all_among(release.labels["top"], Profile(path).label_keys)


@pytest.fixture(scope="module")
def agent(stage):
    """An agent in a cluster, with a history, a token and every backend, after its first pushes."""
    owner = {"kind": "StatefulSet", "name": "shop", "controller": True}
    pods = {"metadata": {"resourceVersion": "1"}, "items": [{"metadata": {
        "name": "shop-0", "namespace": "prod", "uid": stage.pod_uid, "ownerReferences": [owner]}}]}
    api = Server(stage.lab, Answer(body=json.dumps(pods).encode()), default=HANG, tls=stage.tls)
    stage.node.path(f"{ACCOUNT}/ca.crt").write_bytes(stage.tls[0].read_bytes())
    stage.node.path(f"{ACCOUNT}/token").write_text(TOKEN)
    pyroscope, otlp, sentry = (Server(stage.lab) for _ in range(3))
    history = stage.lab.folder / "history"
    agent = Agent(
        stage.lab, "--mode", "cpu,wall,gil,gil-blame", "--rate", 199, "--interval", "300ms",
        "--label", "env=test", "--data-dir", history, "--listen", "127.0.0.1:0",
        "--listen-token-file", f"{ACCOUNT}/token", "--pyroscope", pyroscope.url(),
        "--otlp", otlp.url(), "--sentry-dsn", sentry.url("key@", "/42"),
        env=offline(KUBERNETES_SERVICE_HOST="127.0.0.1", NODE_NAME="node-1",
                    KUBERNETES_SERVICE_PORT=str(api.server_port)))
    agent.history, agent.pyroscope = history, pyroscope
    wait_until(lambda: len(windows(history, "wall")) >= 3, "windows")
    return agent


def get(agent, path):
    return agent.get(path, {"Authorization": f"Bearer {TOKEN}"})


@each("routes")
def test_a_route_takes_its_parameters(agent, release, name, pinned):
    assert agent.get(f"{name}?seconds=0.1").status == pinned["without a token"]
    for query, status in pinned["queries"].items():
        reply = get(agent, f"{name}?{query}")
        assert reply.status == status, (query, reply.body[:200])
        assert status != 200 or reply.headers.get_content_type() == pinned["type"]


@each_release
def test_metrics_keep_their_types_and_labels(agent, release):
    text = get(agent, "/metrics").body.decode()
    types = dict(re.findall(r"^# TYPE (\S+) (\S+)$", text, re.M))
    for name, (kind, *labels) in release.interface["metrics"].items():
        assert types.get(name) == kind, name
        series = [dict(re.findall(r'(\w+)="(.*?)"', it))
                  for it in re.findall(rf"^{name}(\{{.*\}})? \S+$", text, re.M)]
        assert series, name
        for key, values in dict(*labels).items():
            assert all(key in it for it in series), (name, key)
            assert_all_among(values, {it[key] for it in series})


@each_release
def test_the_agent_keeps_its_labels(agent, release):
    pinned = release.labels
    profile = Profile(windows(agent.history, "wall")[-1])
    assert_all_among(pinned["everywhere"] + pinned["in a pod"], profile.label_keys)
    assert {sample.labels["node"] for sample in profile.samples} == {"node-1"}

    def pushed():
        return [receivers.pyroscope(it)[0] for it in list(agent.pyroscope.requests)]

    names = set(pinned["pyroscope profiles"])
    wait_until(lambda: names <= {it["__name__"] for it in pushed()}, f"pushes of {names}", 30)
    assert_all_among(pinned["pyroscope"], {key for it in pushed() for key in it})
    otlp = profiler.run("report", windows(agent.history, "wall")[-1], "-f", "otlp").stdout
    # A protobuf string follows its length.
    assert not [key for key in pinned["otlp"] if chr(len(key)) + key not in otlp]


@each("reports")
def test_a_stored_file_opens_whole(tmp_path, release, name, pinned):
    expected = (release.reports / f"{name}.txt").read_text().splitlines()
    found = release.report(name, tmp_path)
    if name.endswith(".json"):
        assert_all_among(expected, found)
    else:
        assert found == expected
