"""Where native symbols come from, and what a damaged library can and cannot do."""

import os
import random
import re
import shutil
import signal
import struct
import subprocess
from pathlib import Path

import pytest

from support import natives
from support.natives import leaves, record, share
from support.paths import EXTENSION
from support.processes import children_of, is_alive, wait_until

pytestmark = pytest.mark.pythons("3.12")


def objcopy(*args):
    subprocess.run(["objcopy", *args], check=True)


@pytest.fixture
def stripped(lab):
    """The extension without its symbols, which are in symbols.debug."""
    objcopy("--only-keep-debug", EXTENSION, lab.folder / "symbols.debug")
    objcopy("--strip-all", EXTENSION, lab.folder / EXTENSION.name)
    return lab.folder / EXTENSION.name


def is_named(lab, python, library):
    recording, expected = record(lab, python, seconds=0.2, library=library)
    stack = recording.stacks.most_common(1)[0][0]
    assert [frame.file for frame in stack[:-2]] == [frame.file for frame in expected]
    return stack[-1].name == "count_down"


def test_a_function_without_a_symbol_reads_library_plus_offset(lab, python, stripped):
    symbols = subprocess.check_output(["nm", EXTENSION], text=True)
    address = int(re.search(r"(\w+) t count_down", symbols)[1], 16)
    stacks = record(lab, python, seconds=0.2, library=stripped)[0].stacks
    assert stacks.ending_in(f"extension.so+{address:#x}").total() >= 0.97 * stacks.total(), stacks


def test_symbols_come_from_gnu_debugdata(lab, python, stripped):
    subprocess.run(["xz", lab.folder / "symbols.debug"], check=True)
    objcopy("--add-section", f".gnu_debugdata={lab.folder}/symbols.debug.xz", stripped)
    assert is_named(lab, python, stripped)


@pytest.mark.parametrize("edit", [[], ["--remove-section=.note.gnu.build-id"]])
def test_a_linked_debug_file_counts_only_if_it_is_of_that_build(lab, python, stripped, edit):
    debug = lab.folder / "symbols.debug"
    objcopy(*edit, f"--add-gnu-debuglink={debug}", stripped)
    assert is_named(lab, python, stripped)

    data = bytearray(debug.read_bytes())
    data[data.index(b"GNU\0", section(EXTENSION, ".note.gnu.build-id")[0]) + 4] ^= 1
    debug.write_bytes(data)
    assert not is_named(lab, python, stripped)


def test_a_debug_file_is_looked_for_in_the_targets_root_alone(lab, python, stripped):
    notes = subprocess.check_output(["readelf", "-n", EXTENSION], text=True)
    build_id = re.search(r"Build ID: (\w+)", notes)[1]
    folder = lab.folder / "debug" / ".build-id" / build_id[:2]
    folder.mkdir(parents=True)
    file, own = folder / f"{build_id[2:]}.debug", lab.folder / "own"
    own.mkdir()
    shutil.move(lab.folder / "symbols.debug", own)
    script = (f"mount --bind {lab.folder}/debug /usr/lib/debug; mount -t tmpfs none {own}; "
              'exec "$@"')

    def leaf():
        child = lab.spawn("unshare", "--mount", "sh", "-c", script, "sh", python,
                          natives.WORKLOAD, stripped, "spin", 0.2)
        child.receive()
        return lab.record(child, "--native")[0].stacks.most_common(1)[0][0][-1].name

    os.mkfifo(file)
    assert leaf().startswith("extension.so+")
    file.unlink()
    file.symlink_to(own / "symbols.debug")  # which only we can see
    assert leaf().startswith("extension.so+")
    file.unlink()
    shutil.copy(own / "symbols.debug", file)
    assert leaf() == "count_down"


def section(path, name):
    """Its offset and size."""
    listing = subprocess.check_output(["readelf", "-SW", path], text=True)
    match = re.search(rf"{re.escape(name)} +\w+ +\w+ (\w+) (\w+)", listing)
    return int(match[1], 16), int(match[2], 16)


def fill_descriptions(data, program):
    """Overwrites the instructions of every FDE."""
    at, size = section(EXTENSION, ".eh_frame")
    while length := struct.unpack_from("I", data, at)[0]:
        if struct.unpack_from("I", data, at + 4)[0]:
            room = length - 13
            data[at + 17:at + 4 + length] = (program * (room // len(program))).ljust(room, b"\0")
        at += 4 + length


def scramble(data, name, seed):
    at, size = section(EXTENSION, name)
    chance = random.Random(seed)
    for _ in range(size // 16):
        data[at + chance.randrange(size)] = chance.randrange(256)


def cut(data):
    del data[section(EXTENSION, ".symtab")[0] + 100:]


def absurd_sections(data):
    table, count = struct.unpack_from("Q", data, 40)[0], struct.unpack_from("H", data, 60)[0]
    for index in range(count):
        struct.pack_into("Q", data, table + 64 * index + 32, (1 << 62) + 1)


DAMAGE = {
    "cut": cut,
    "absurd sections": absurd_sections,
    # DW_CFA_undefined for a register for which libdw allocates 2 GB.
    "huge register": lambda data: fill_descriptions(data, b"\x07\xfe\xff\xff\x3f"),
    # The caller is the callee again: DW_CFA_def_cfa_offset 0, and DW_CFA_same_value for the pc.
    "cycle": lambda data: fill_descriptions(data, b"\x0e\x00\x08\x10"),
    **{f"{name} {seed}": lambda data, name=name, seed=seed: scramble(data, name, seed)
       for name in [".eh_frame", ".eh_frame_hdr", ".symtab", ".strtab"] for seed in range(3)},
}


def test_damaged_libraries_cost_only_their_own_native_frames(lab, python):
    children = {"whole": natives.start(lab, python, seconds=0.15)}
    for number, (name, damage) in enumerate(DAMAGE.items()):
        data, path = bytearray(EXTENSION.read_bytes()), lab.folder / f"damaged{number}.so"
        damage(data)
        path.write_bytes(data)
        children[name] = natives.start(lab, python, seconds=0.05, library=path)
    recorder = lab.recorder(*(f"--pid={child.pid}" for child in children.values()), "--native",
                            "--group-by", "process")
    truths = {name: child.turn() for name, child in reversed(children.items())}
    recording = recorder.stop()
    assert recording.stats["peak_rss_bytes"] < 1 << 30
    for name, child in children.items():
        stacks = recording.stacks.through(f"[process {child.pid}]").through("third")
        expected = natives.woven(truths[name]["stack"])
        assert natives.only_python(stacks.most_common(1)[0][0]) == natives.only_python(expected)
    assert natives.bare(recording.stacks.most_common(1)[0][0][1:-2]) == natives.woven(
        truths["whole"]["stack"])


def helper_of(recorder):
    threads = os.listdir(f"/proc/{recorder.pid}/task")
    return [pid for thread in threads for pid in children_of(recorder.pid, thread)]


def test_the_reader_of_libraries_is_confined_and_can_be_lost(lab, python):
    first, second = (natives.start(lab, python, seconds=0.2) for _ in range(2))
    recorder = lab.recorder("-p", f"{first.pid},{second.pid}", "--native", "--group-by", "none",
                            env={"SECRET": "hunter2"})
    helper, = children_of(recorder.pid)
    status = Path(f"/proc/{helper}/status").read_text()
    assert "CapPrm:\t0000000000000000" in status and "NoNewPrivs:\t1" in status
    assert b"hunter2" not in Path(f"/proc/{helper}/environ").read_bytes()
    if "libasan" not in Path(f"/proc/{helper}/maps").read_text():
        assert "Seccomp:\t2" in status
        files = {link.name: os.readlink(link) for link in Path(f"/proc/{helper}/fd").iterdir()}
        assert {fd: file.split(":")[0] for fd, file in files.items()} == {
            "0": "socket", "1": "pipe"}

    os.kill(helper, signal.SIGKILL)
    # A death during a request would be held against that request's library.
    wait_until(lambda: "State:\tZ" in Path(f"/proc/{helper}/status").read_text(), "its death")
    first.turn()
    expected = natives.woven(second.turn()["stack"])
    replacement, = helper_of(recorder)
    recording = recorder.stop()
    assert share(leaves(recording, expected), "spin", "count_down") >= 0.97, recording.stacks
    wait_until(lambda: not os.path.exists(f"/proc/{replacement}"), "the helper to end")


@pytest.mark.slow
def test_a_spare_serves_the_others_while_the_reader_is_held_up(lab, python):
    first, second = (natives.start(lab, python, seconds=seconds) for seconds in (0.2, 1))
    recorder = lab.recorder("-p", f"{first.pid},{second.pid}", "--native", "--group-by", "process")
    helper, = children_of(recorder.pid)
    os.kill(helper, signal.SIGSTOP)
    first.turn()
    expected = natives.woven(second.turn()["stack"])
    spare, = set(helper_of(recorder)) - {helper}
    stacks = recorder.stop().stacks.through(f"[process {second.pid}]").through("third")
    assert natives.bare(stacks.most_common(1)[0][0][1:-2]) == expected, stacks
    wait_until(lambda: not os.path.exists(f"/proc/{spare}"), "the spare to end")


@pytest.mark.slow
@pytest.mark.parametrize("replaced", [False, True], ids=["first", "started by a worker thread"])
@pytest.mark.parametrize("ending", [signal.SIGKILL, signal.SIGTERM], ids=lambda ending: ending.name)
def test_a_stopped_reader_dies_with_us(lab, python, ending, replaced):
    first, second = (natives.start(lab, python, seconds=0.1) for _ in range(2))
    recorder = lab.recorder("-p", f"{first.pid},{second.pid}", "--native")
    helper, = helper_of(recorder)
    if replaced:
        os.kill(helper, signal.SIGKILL)
        wait_until(lambda: not is_alive(helper), "its death")
        second.turn()
        helper = wait_until(lambda: set(helper_of(recorder)) - {helper}, "a replacement").pop()
        wait_until(lambda: "NoNewPrivs:\t1" in Path(f"/proc/{helper}/status").read_text(),
                   "it to start")
    os.kill(helper, signal.SIGSTOP)
    first.turn()
    recorder.signal(ending)
    recorder.wait()
    wait_until(lambda: not is_alive(helper), "the stopped helper to die", timeout_s=20)
