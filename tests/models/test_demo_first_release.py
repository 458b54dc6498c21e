"""The prompts of the first release's lessons, README and manual make the calls that they made then.

demo_calls_v1.json was captured at commit 6beeae9. Its tools have their pages' signatures and docstrings.
"""

import json
import re
import threading
from pathlib import Path
from typing import Literal

import pandas as pd
import pytest

import nbtools

PAGES = json.loads(Path(__file__).with_name("demo_calls_v1.json").read_text(encoding="utf-8"))
TABLE = pd.DataFrame({"n": range(100)})


def calls_of_each_prompt(page):
    """A task is named by its place in the conversation. A tool that calls `hold` runs until the end."""
    over = threading.Event()
    names = {"Literal": Literal, "pd": pd, "TABLE": TABLE, "hold": over.wait}
    names |= {name: getattr(nbtools, name) for name in ("tool", "tool_async", "ToolRunContext")}
    exec("\n".join(page["tools"]), names)
    tools = [names[name] for name in re.findall(r"^def (\w+)", "\n".join(page["tools"]), re.M)]
    made, seen = {}, set()
    with nbtools.AsyncAgent(model="demo", tools=tools, show=False) as agent:
        for prompt in page["prompts"]:
            agent.send(prompt)
            if prompt not in page.get("not waited for", ()):
                agent.wait(60)
            blocks = [block for message in agent.agent.messages for block in message["content"]]
            uses = [block["toolUse"] for block in blocks if "toolUse" in block]
            made[prompt] = [written(use, agent) for use in uses if use["toolUseId"] not in seen]
            seen |= {use["toolUseId"] for use in uses}
        over.set()
    return made


def written(use, agent):
    text = f"{use['name']}({', '.join(f'{key}={value!r}' for key, value in use['input'].items())})"
    for place, task in enumerate(agent.tasks, 1):
        text = text.replace(task, f"task {place}")
    return text


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page["page"])
def test_a_pages_prompts_make_the_same_calls_as_in_the_first_release(page, monkeypatch):
    for name in ("flights", "joined", "scores", "df"):
        monkeypatch.setattr(f"__main__.{name}", TABLE, raising=False)
    assert calls_of_each_prompt(page) == page["prompts"]
