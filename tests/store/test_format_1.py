"""A session and a checkpoint as format 1 left them. The fixture is never made again."""

import shutil
from pathlib import Path

import pandas as pd
import pytest
from conversing import PATIENCE, assert_acceptable, reports

from nbtools import tool_async
from nbtools.testing import ScriptedModel


@pytest.fixture
def folder(tmp_path):
    return shutil.copytree(Path(__file__).with_name("stored_v1"), tmp_path / "stored")


def test_the_session_opens_whole_and_goes_on(make_agent, folder):
    agent = make_agent(ScriptedModel("Hello."), session=folder)
    assert [turn.text for turn in agent.turns] == ["Started.", "Scanned.", "Started.", "Inverted."]
    scan, batch = agent.tasks.values()
    assert scan.table.to_dict("records") == [{"n": 2**60 + 1, "when": pd.Timestamp("2024", tz="Europe/Oslo")}]
    assert scan.metrics["loss"].tolist() == [0.5]
    assert (scan.value["shape"], scan.value["weights"].dtype) == ((1, 2), "float32")
    assert batch.table["result"].tolist() == [1, 0.5, 0.25]
    assert agent.send("Hello").text == "Hello."
    assert [report.tool for report in reports(agent.agent.messages)] == ["scan", "invert"]
    assert_acceptable(agent.agent.messages)


def test_the_checkpoints_items_are_not_run_again(folder):
    invert = tool_async(name="invert")(lambda n: "new")
    assert invert.map([2, 3, 1], checkpoint=folder).result(PATIENCE)["result"].tolist() == [0.5, "new", 1]
