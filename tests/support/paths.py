"""Where the tests find the program, their tools and the interpreters."""

import os
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ.get("PYSPYBPF_BUILD", ROOT / "build")).resolve()
PROGRAM = BUILD / "pyspybpf"
TOOLS = BUILD / "tests" / "tools"
WORKLOADS = ROOT / "tests" / "workloads"
PYTHONS = Path(os.environ.get("PYSPYBPF_PYTHONS", "/opt/pyspybpf/pythons"))
PEERS = PYTHONS.parent / "peers" / "bin"
PYINSTALLER = PYTHONS.parent / "pyinstaller" / "bin" / "pyinstaller"
