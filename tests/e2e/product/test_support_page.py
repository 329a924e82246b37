"""docs/support.md lists exactly what the tests run."""

import re

from support.paths import ROOT
from support.pythons import FIRST_RELEASES, MATRIX

PAGE = ROOT / "docs/support.md"


def test_the_interpreters_are_those_of_the_matrix():
    assert re.findall(r"^\| `(.+?)` \|", PAGE.read_text(), re.M) == list(MATRIX)


def test_the_first_releases_are_named():
    assert set(FIRST_RELEASES) <= set(re.findall(r"\d\.\d+\.\d+t?", PAGE.read_text()))
