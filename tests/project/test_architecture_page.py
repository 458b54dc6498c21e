"""The page on the architecture names what exists."""

import re

from kernels import ROOT

PAGE = (ROOT / "docs/architecture.md").read_text(encoding="utf-8")
PACKAGE = ROOT / "nbtools"


def test_every_path_that_it_names_exists():
    paths = re.findall(r"`((?:\w+/)+\w+\.(?:py|ts))`", PAGE)
    assert paths
    assert [path for path in paths if not ((PACKAGE / path).exists() or (ROOT / path).exists())] == []


def test_it_names_every_patch():
    patches = {path.stem for path in (PACKAGE / "patches").glob("[a-z]*.py")}
    assert {name for name in patches if not re.search(rf"`{name}(\.py)?`", PAGE)} == set()
