"""The card of a batch, and of many calls in one message."""

import re

import pandas as pd
from conversing import PATIENCE, Gates, until

from nbtools import Metrics, tool, tool_async
from nbtools.events import Usage
from nbtools.render.html.renderer import Renderer
from nbtools.render.tables.exploration import exploration_of
from nbtools.render.text import record_text
from nbtools.tasks.run import acting_run
from nbtools.tasks.task import run_of
from nbtools.testing import ScriptedModel, call


def page(record):
    return str(Renderer(live=True).view(record).to_html())


def rows_in(record):
    return re.findall(r'aria-label="Open row (\w+)"', page(record))


def test_the_view_follows_the_results_and_projects_the_cost():
    gates = Gates()

    @tool_async
    def label(key):
        value = gates.tool(key)
        acting_run().spend(Usage(90, 10, cost=0.01))
        return value

    batch = label.map([str(n) for n in range(100)], concurrency=32)
    card = run_of(batch).call
    for n in range(20):
        gates.finish(str(n))
    until(lambda: "20 done · 32 running · 48 queued" in page(card))
    until(lambda: rows_in(card) == [str(n) for n in range(14, 24)])
    assert "2,000 tokens · $0.20 so far · about 10,000 tokens and $1.00 in all" in page(card)
    batch.cancel()
    for n in range(20, 52):
        gates.finish(str(n))
    assert "20 / 100, 20 done, 80 cancelled" in record_text(card)


def test_the_cards_table_ends_as_the_batchs_whatever_came_first():
    gates = Gates()

    @tool_async
    def fit(key):
        gates.tool(key)
        yield Metrics(score=1)
        return {"size": 2}

    batch = fit.map(pd.Series(list("abc"), pd.Index([5, 0, 5], name="run")))
    card = run_of(batch).call
    gates.finish("c", ValueError("<b>No</b>"))
    until(lambda: card.items.counts["failed"])
    gates.finish("a"), gates.finish("b")
    pd.testing.assert_frame_equal(batch.result(PATIENCE), card.table.frame(), check_dtype=False)
    exploration_of(card).command(card, "rows", "unfold:2", "")
    assert "Traceback" in page(card) and "<b>No</b>" not in page(card)


def test_many_calls_in_one_message_share_a_card_and_few_do_not(make_agent):
    square = tool(name="square")(lambda n: n * n)
    many, few = ([call("square", n=n) for n in range(count)] for count in (30, 3))
    agent = make_agent(ScriptedModel(many, few, few, "Done."), [square])
    agent.send("Go")
    (record,) = agent._engine.conversation.turns
    assert page(record).count('class="nbt-call') == 7 and "30 items" in page(record)
    assert "30 / 30, 30 done" in record_text(record) and "841" in record_text(record)


def test_a_grouped_call_that_needs_approval_is_in_sight(make_agent, monkeypatch):
    monkeypatch.setattr("nbtools.terminal.host.TerminalHost.ask", lambda *_: None)
    square = tool(name="square", approve=True)(lambda n: n * n)
    agent = make_agent(ScriptedModel([call("square", n=n) for n in range(6)], "Done."), [square])
    agent.submit("Go")
    until(lambda: page(agent._engine.conversation.turns[0]).count("needs your approval") == 6)
