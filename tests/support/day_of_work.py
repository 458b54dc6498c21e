"""An agent that is always at work in a session, for a test to kill. It notes what it starts and shows."""

import random
import time
import uuid

import pandas as pd
from conversing import PATIENCE, assert_acceptable, reports

from nbtools import AsyncAgent, Metrics, Rows, tool, tool_async
from nbtools.agent.engine import engine_of
from nbtools.testing import ScriptedModel, call


def note(what, name):
    with open(what, "a") as file:
        file.write(f"{name}\n")


def noted(what):
    with open(what, "a+") as file:
        file.seek(0)
        return file.read().split()


def result_of(name, size):
    return pd.DataFrame({"name": name, "n": range(size)}) if size else {"name": name}


@tool_async
def work(name: str, size: int, steps: int):
    """Work for a moment."""
    note("started", name)
    for step in range(steps):
        time.sleep(0.005)
        yield Rows([{"step": step}])
        yield Metrics(loss=step)
    if steps == 3:
        raise ValueError(name)
    return result_of(name, size)


@tool
def look(name: str):
    """Answer at once."""
    note("started", name)
    time.sleep(0.005)
    return name


def open_agent(seed=0):
    chance = random.Random(seed)

    def reply(messages):
        if messages[-1]["content"][-1].get("text") != "go":
            return "Heard."
        sizes = chance.choices([0, 5, 20_000], k=chance.randint(1, 4))
        calls = [
            call("work", name=uuid.uuid4().hex, size=size, steps=chance.randint(0, 12)) for size in sizes
        ]
        return calls + [call("look", name=uuid.uuid4().hex)] * chance.randint(0, 1)

    # So that the history keeps every report, to be counted.
    (model := ScriptedModel(then=reply)).update_config(context_window_limit=10**7)
    return AsyncAgent(model=model, tools=[work, look], session="day", show=False)


def keep_working(seed):
    agent, shown = open_agent(seed), set()
    conversation = engine_of(agent).conversation
    first = len(conversation.tasks)

    def watch():
        for task in conversation.tasks[first:]:
            if task.status == "done" and task not in shown:
                shown.add(task)
                note("shown", task.arguments["name"])

    conversation.watch(watch)
    while True:
        agent.send("go")


def check():
    """Returns how many tasks ended in each way."""
    with open_agent() as agent:
        agent.wait(PATIENCE)
        agent.send("Is that all?")
    messages, tasks = agent.agent.messages, {task.arguments["name"]: task for task in agent.tasks.values()}
    assert_acceptable(messages)
    told = reports(messages)
    assert sorted(report.task_id for report in told) == sorted(agent.tasks), "Each task is told once."
    outcomes = {report.task_id: report.outcome for report in told}
    for task in tasks.values():
        assert outcomes[task.id] == task.status.replace("cancelled", "lost")
        if task.status == "done":
            expected = result_of(task.arguments["name"], task.arguments["size"])
            assert task.value.equals(expected) if task.arguments["size"] else task.value == expected
            assert len(task.table) == len(task.metrics) == task.arguments["steps"]
    assert all(tasks[name].status == "done" for name in noted("shown")), "What was shown as done is kept."
    started = noted("started")
    looked = {
        block["toolUse"]["input"]["name"]
        for one in messages
        for block in one["content"]
        if block.get("toolUse", {}).get("name") == "look"
    }
    assert all(name in tasks or name in looked for name in started), "Nothing started goes unmentioned."
    assert len(set(started)) == len(started)
    return pd.Series(list(outcomes.values())).value_counts().to_dict()
