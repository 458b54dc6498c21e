"""Work from a process, a tqdm loop and a sub-agent, as it looks in JupyterLab."""

from playwright.sync_api import expect

TOOLS = """
import os, time, strands
from tqdm.auto import tqdm
from nbtools import AsyncAgent, AsyncToolManager, Rows, tool_async
from nbtools.testing import ScriptedModel, call

@tool_async(AsyncToolManager(executor="process"))
def train(gate: str):
    print("Loaded the data.")
    for epoch in (bar := tqdm(range(5), desc="epochs")):
        bar.set_postfix(loss=1 / (epoch + 1))
        while epoch == 3 and not os.path.exists(gate):
            time.sleep(0.01)
        yield Rows([{"epoch": epoch, "loss": 1 / (epoch + 1)}])

def ask(gate):
    script = ScriptedModel(["I will **train** a model.", call("train", gate=gate)], "The loss fell.")
    expert = strands.Agent(model=script, tools=[train], name="expert")
    model = ScriptedModel(call("expert", prompt="Does it learn?"), "I have asked.", then="It learns.")
    AsyncAgent(model=model, tools=[tool_async(expert)]).send("Ask the expert.")
"""


def test_a_sub_agents_process_task_is_live_inside_its_card(notebook, tmp_path):
    notebook.quietly(TOOLS)
    cell = notebook.run(f"ask({str(tmp_path / 'gate')!r})")
    nested = cell.output.locator(".nbt-nested")
    for text in ("I will train a model.", "epochs · loss=0.25", "Loaded the data."):
        expect(nested).to_contain_text(text)
    expect(nested.get_by_role("progressbar")).to_have_count(1)
    expect(nested.get_by_role("table")).to_be_visible()
    (tmp_path / "gate").touch()
    expect(cell.output).to_contain_text("It learns.")
    cell.wait_until_plain()
    expect(nested).to_contain_text("The loss fell.")
