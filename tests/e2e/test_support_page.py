"""docs/support.md lists exactly what the tests run."""

import re
from pathlib import Path

from support.pythons import MATRIX

PAGE = Path(__file__).parents[2] / "docs/support.md"


def test_the_interpreters_are_those_of_the_matrix():
    assert re.findall(r"^\| `(.+?)` \|", PAGE.read_text(), re.M) == list(MATRIX)
