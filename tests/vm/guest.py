#!/usr/bin/python3
"""Runs a shell command as root in a QEMU guest on one of Debian's kernels.

The guest sees the host's files read-only, has an empty /tmp and no network, starts in the
checkout, and finds the build folder's pyspybpf first on its PATH. The arm64 guest has a root
of its own, which `make arm64` prepares.
"""

import argparse
import os
import shlex
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import NamedTuple

HERE = Path(__file__).resolve().parent
CHECKOUT = HERE.parent.parent
CACHE = Path(os.environ.get("PYSPYBPF_CACHE", "/var/cache/pyspybpf"))
BUILD = Path(os.environ.get("PYSPYBPF_BUILD", CHECKOUT / "build"))


class Kernel(NamedTuple):
    release: str
    architecture: str


KERNELS = {
    "5.10": Kernel("bullseye", "amd64"),
    "6.1": Kernel("bookworm", "amd64"),
    "6.12": Kernel("trixie", "amd64"),
    "arm64": Kernel("bookworm", "arm64"),
}


class GuestError(Exception):
    """The guest did not get to the end of its command."""


def kernel_folder(name):
    folder = CACHE / "kernels" / name
    if not folder.exists():
        subprocess.run([HERE / "fetch-kernel.sh", *KERNELS[name], folder], check=True)
    return folder


def write_job(job, kernel_files, command, build, folders):
    """Fills the one folder that the guest may write to."""
    path = f"{build}:/usr/sbin:/usr/bin:/sbin:/bin"
    (job / "command").write_text(
        f"export PATH={shlex.quote(path)} HOME=/tmp LANG=C.UTF-8\n"
        f"cd {shlex.quote(str(CHECKOUT))} || exit\n{command}\n")
    (job / "folders").write_text("".join(f"{folder}\n" for folder in folders))
    shutil.copy(kernel_files / "busybox", job)
    # The kernel unpacks concatenated archives, so the cached one need not hold our script.
    shutil.copy(HERE / "init.sh", job / "init")
    script = subprocess.run(["cpio", "--quiet", "--create", "--format", "newc"], input=b"init",
                            cwd=job, stdout=subprocess.PIPE, check=True).stdout
    (job / "initrd").write_bytes((kernel_files / "initrd").read_bytes() + script)


def share(tag, folder, writable=False):
    path = str(folder).replace(",", ",,")
    return ["-virtfs", f"local,path={path},mount_tag={tag},security_model=none,multidevs=remap,"
            f"readonly={'off' if writable else 'on'}"]


def kvm_works():
    """A machine that is itself a guest may have a /dev/kvm on which nothing boots."""
    flags = Path("/proc/cpuinfo").read_text().split()
    return os.access("/dev/kvm", os.R_OK | os.W_OK) and ("vmx" in flags or "svm" in flags)


def machine(architecture):
    """QEMU's command for a bare machine, and the name of that machine's serial port."""
    if architecture == "arm64":
        return ["qemu-system-aarch64", "-machine", "virt", "-cpu", "cortex-a72"], "ttyAMA0"
    return ["qemu-system-x86_64", *(["-accel", "kvm", "-cpu", "host"] * kvm_works())], "ttyS0"


def read(path):
    return path.read_text(errors="replace") if path.exists() else ""


def run(kernel, command, build=BUILD, shares=(), cpus=2, boot_options="", timeout_s=300):
    """Boots a guest for one command, and returns a subprocess.CompletedProcess."""
    build = Path(build).resolve()
    files = kernel_folder(kernel)
    architecture = KERNELS[kernel].architecture
    folders = [Path(folder).resolve() for folder in (CHECKOUT, build, *shares)]
    root = Path("/")
    if architecture != "amd64":
        build, root = build / architecture, CACHE / "roots" / architecture
        if not build.exists():
            raise GuestError(f"{build} is missing; run 'make {architecture}'")
        for folder in folders:
            (root / folder.relative_to("/")).mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix="pyspybpf-guest-") as name:
        job = Path(name)
        write_job(job, files, command, build, folders)
        qemu, port = machine(architecture)
        qemu += ["-nodefaults", "-display", "none", "-no-reboot", "-m", "1024", "-smp", str(cpus),
                 "-serial", f"file:{job}/console", "-kernel", files / "vmlinuz",
                 "-initrd", job / "initrd",
                 "-append", f"console={port} quiet panic=-1 {boot_options}",
                 *share("root", root), *share("job", job, writable=True)]
        for index, folder in enumerate(folders):
            qemu += share(f"folder{index}", folder)
        try:
            ending = subprocess.run(qemu, stdin=subprocess.DEVNULL, capture_output=True, text=True,
                                    timeout=timeout_s).stderr
        except subprocess.TimeoutExpired:
            ending = f"still running after {timeout_s} s"
        status, stdout, stderr, console = (
            read(job / name) for name in ("status", "stdout", "stderr", "console"))
    if not status:
        raise GuestError(f"the {kernel} guest did not finish: {ending}\n{console}{stdout}{stderr}")
    return subprocess.CompletedProcess(command, int(status), stdout, stderr)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("kernel", choices=KERNELS)
    parser.add_argument("command")
    parser.add_argument("--build", default=BUILD, help="the build folder")
    parser.add_argument("--share", dest="shares", action="append", default=[], metavar="FOLDER",
                        help="show a folder that lies under /tmp, or show one to the arm64 guest")
    parser.add_argument("--cpus", type=int, default=2)
    parser.add_argument("--boot-options", default="", help="more for the kernel's command line")
    parser.add_argument("--timeout", dest="timeout_s", type=int, default=300, help="in seconds")
    try:
        result = run(**vars(parser.parse_args()))
    except (GuestError, OSError, subprocess.CalledProcessError) as error:
        sys.exit(f"{parser.prog}: {error}")
    sys.stdout.write(result.stdout)
    sys.stderr.write(result.stderr)
    sys.exit(result.returncode)


if __name__ == "__main__":
    main()
