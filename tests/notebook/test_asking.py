import pytest

GUARDED = """
ran = []
@tool(approve=True)
def delete(path: str):
    ran.append(path)
agent = AsyncAgent(model=ScriptedModel(call("delete", path="a.csv"), then="ok"), tools=[delete])
"""


@pytest.mark.parametrize(
    ("source", "answer"),
    [
        ("agent.send('go')", "y"),
        ("agent.send('go')", ""),
        ("%%agent\ngo", "yes"),
        ("agent.manager.submit('wake', lambda: 1)\nagent.wait()", "Y"),
    ],
)
def test_where_no_click_can_arrive_it_asks_through_input(kernel, source, answer):
    kernel.run(GUARDED + "import nbtools.notebook.asking as asking; asking._PATIENCE = 0.01")
    (question,) = kernel.run(source, answers=[answer]).questions
    assert (
        question
        == "delete\n  path = 'a.csv'\nAnswer \"always\" to allow delete from now on.\nApprove? [y/N] "
    )
    assert kernel.value("ran") == (["a.csv"] if answer else [])


@pytest.mark.parametrize("source", ["agent.send('go')", "%%agent\ngo"])
def test_an_interrupt_at_the_question_denies_and_stops(kernel, source):
    kernel.run(GUARDED + "import nbtools.notebook.asking as asking; asking._PATIENCE = 0.01")
    cell = kernel.queue(source, answers=[])
    kernel.until(lambda: cell.questions)
    kernel.manager.interrupt_kernel()
    assert kernel.finish(cell).error
    kernel.run("agent.wait(60)")
    assert kernel.value("ran, agent.turns[0].status") == [[], "cancelled"]


@pytest.mark.parametrize("source", ["agent.send('go')", "%%agent\ngo"])
def test_with_nobody_to_ask_it_denies_and_says_why(kernel, source):
    kernel.run(GUARDED)
    assert "nobody to ask" in kernel.run(source).shown
    assert kernel.value("ran") == []


def test_run_python_shows_its_code_output_and_figures(kernel):
    kernel.run(
        """
total = 40
code = "import matplotlib.pyplot as plt\\nplt.plot([1, 2])\\ntotal += 2\\nprint('now', total)"
agent = AsyncAgent(model=ScriptedModel(call("run_python", code=code), "ok"), tools=[run_python])
"""
    )
    cell = kernel.run("agent.send('go')", answers=["y"])
    (output,) = cell.outputs
    assert "    total += 2\n" in cell.questions[0]
    assert "now 42" in output["data"]["text/html"]
    assert "data:image/png" in output["data"]["text/html"]
    total, (told,) = kernel.value("total, told(agent.agent.messages)")
    assert total == 42 and told.startswith("now 42\nA matplotlib figure.")
