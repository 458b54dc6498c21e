"""A reader who meets a name can tell what it stands for."""

import re
from collections import Counter

from kernels import ROOT


def test_no_name_stands_for_two_classes():
    sources = (path.read_text(encoding="utf-8") for path in (ROOT / "nbtools").rglob("*.py"))
    names = Counter(name for source in sources for name in re.findall(r"^class (\w+)", source, re.MULTILINE))
    assert "AsyncAgent" in names
    assert [name for name, count in names.items() if count > 1] == []
