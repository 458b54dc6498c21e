"""The user's DuckDB connection, in a real kernel."""

import pytest
from kernels import Kernel

SETUP = """
import sys, threading, duckdb
from nbtools import AsyncAgent, Table, tool_async
from nbtools.testing import ScriptedModel, call

con, gate = duckdb.connect(), threading.Event()
con.sql("CREATE TEMP TABLE trips AS SELECT range + 4200 AS n FROM range(30)")
trips = con.table("trips")

@tool_async
def fetch():
    gate.wait()
    return trips

def ask():
    agent = AsyncAgent(model=ScriptedModel(call("fetch"), then="Ok."), tools=[fetch], session="kept")
    agent.reset()
    return agent, agent.send("Fetch").tasks[0]
"""


@pytest.fixture(scope="module")
def kernel(tmp_path_factory):
    with Kernel(tmp_path_factory.mktemp("kernel")) as kernel:
        kernel.run(SETUP)
        yield kernel


def test_a_run_with_no_page_saves_the_rows_the_count_and_the_summaries(kernel):
    html = kernel.run("Table(trips)").outputs[-1]["data"]["text/html"]
    assert all(part in html for part in ("30 rows", "4209", "<svg"))


def test_a_result_is_read_for_the_model_while_the_cell_waits_and_not_while_it_works(kernel):
    kernel.run("agent, task = ask(); threading.Timer(0.3, gate.set).start(); agent.wait(); gate.clear()")
    assert "30 rows and 1 columns" in kernel.value("str(agent.agent.messages)")
    kernel.run("""
agent, task = ask()
submit, threads = duckdb._seam.submit, set()
duckdb._seam.submit = lambda *given: threads.add(threading.current_thread().name) or submit(*given)
sys.modules["nbtools.prompts.lazy_summary"].PATIENCE = 0.2
gate.set()
for _ in range(1500):
    con.sql("SELECT sleep_ms(1)").fetchall()
""")
    kernel.run("agent.wait()")
    assert kernel.value("sorted(threads)") == ["MainThread"]
    assert "not counted, because its connection is in use" in kernel.value("str(agent.agent.messages)")
