"""The README and the manual: their ```python blocks run, and their links lead somewhere."""

import re
import textwrap

import pytest
from environments import ROOT
from kernels import Kernel

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
#: MkDocs checks the links of the manual.
OUTSIDE_THE_MANUAL = [ROOT / "README.md", ROOT / "CONTRIBUTING.md", ROOT / "notebooks" / "README.md"]


def examples(page):
    blocks = re.findall(r"^( *)```python\n(.*?)^\1```$", page.read_text(encoding="utf-8"), re.S | re.M)
    return [textwrap.dedent(code) for _, code in blocks]


@pytest.mark.parametrize("page", list(filter(examples, PAGES)), ids=lambda page: page.name)
def test_the_examples_of_a_page_run_in_order(page, tmp_path):
    with Kernel(tmp_path) as kernel:
        for code in examples(page):
            shown = kernel.run(code).shown
            # A question about a variable is there only to show how one is attached.
            assert "made no call" not in shown or re.match(r"%%agent\nWhat is in @\w", code), code
            assert "failed with" not in shown, code


@pytest.mark.parametrize("page", OUTSIDE_THE_MANUAL, ids=lambda page: str(page.relative_to(ROOT)))
def test_links_to_the_projects_files_lead_to_them(page):
    targets = re.findall(r'(?:\]\(|src=")(?!https:)([^)#"]+)', page.read_text(encoding="utf-8"))
    assert targets
    assert [target for target in targets if not (page.parent / target).exists()] == []
