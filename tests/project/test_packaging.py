"""The package as users get it: with no extras, no Node and no checkout."""

import os
import shutil

import pytest
from environments import ROOT, new_environment, run, uv
from lower_bounds import lower_bounds
from packaging.version import Version

USER_SCRIPT = '''
import sys
from importlib.resources import files

from nbtools import *


@tool_async
def count_primes(limit: int):
    """Count the primes below a limit."""
    primes = [n for n in progress(range(2, limit)) if all(n % d for d in range(2, n))]
    yield Rows([{"prime": prime} for prime in primes])
    return len(primes)


with AsyncAgent(model="demo", tools=[count_primes]) as agent:
    turn = agent.send("How many primes are there below 1000?")
    agent.wait()
    assert "168" in turn.follow_ups[0].text
    assert "997" in agent.export("conversation.html").read_text()

package = files("nbtools")
assert str(package).startswith(sys.prefix)
print(*(path.relative_to(package) for path in package.rglob("*")), sep="\\n")
'''


def built_wheel(folder, path):
    """By way of the source distribution, so that both are whole."""
    uv("build", "--out-dir", folder, ROOT, PATH=path)
    return next(folder.glob("*.whl"))


def git_url(folder, path):
    return f"nbtools-agent @ git+{ROOT.as_uri()}"


@pytest.mark.installs
@pytest.mark.timeout(600)
@pytest.mark.parametrize("source", [built_wheel, git_url])
def test_an_install_without_node_runs_a_users_tool_on_the_demo_model(source, tmp_path):
    path = tmp_path / "path"
    path.mkdir()
    for program in ("git", "git-upload-pack", "sh", "basename", "sed", "uname"):
        os.symlink(shutil.which(program), path / program)
    python = new_environment(tmp_path / "env")
    requirement = source(tmp_path / "dist", path)
    uv("pip", "install", "-p", python, "-c", ROOT / "pins" / "current.txt", requirement, PATH=path)

    printed = run(python, "-c", USER_SCRIPT, cwd=tmp_path, PATH=path)

    committed = run("git", "ls-tree", "-r", "--name-only", "HEAD", cwd=ROOT / "nbtools").splitlines()
    assert {"py.typed", "widgets/static/views.js", *committed} <= set(printed.splitlines())


def test_the_lowest_pins_are_the_declared_lower_bounds():
    def versions(lines):
        return {name: Version(version) for name, version in (line.split("==") for line in lines)}

    pinned = versions((ROOT / "pins" / "lowest.txt").read_text().splitlines())
    assert versions(lower_bounds()).items() <= pinned.items(), "Run `make pins`."
    assert (pinned["pandas"].major, pinned["ipykernel"].major) == (2, 6)
