"""What the chat shows when a provider fails, through a real client."""

from kernels import SUPPORT
from playwright.sync_api import expect
from stage import serious_violations

SETUP = f"""
import os, sys
sys.path.append({str(SUPPORT)!r})
from providers import Error, ProviderServer
from nbtools import AsyncAgent

server = ProviderServer("llamacpp")
os.environ.update(server.environment)
server.respond = lambda request: 400 if "poison" in request.text else "Noted."
agent = AsyncAgent(model=server.model, show=False)
agent.chat()
"""


def test_a_countdown_a_wrong_key_a_result_set_aside_and_a_reset_are_each_in_sight(notebook):
    cell = notebook.run(SETUP)
    chat = cell.output

    def send(prompt):
        chat.get_by_role("textbox", name="Message").fill(prompt)
        cell.button("Send").click()

    notebook.quietly("server.script += [Error('rate_limit', wait=600), 401]")
    send("First")
    expect(chat).to_contain_text("trying again in 59")
    cell.button("Stop").click()
    expect(chat).not_to_contain_text("trying again in 59")

    send("Second")
    expect(chat.get_by_text("did not accept the key").first).to_be_visible()
    expect(chat.get_by_text("Traceback (most").first).to_be_hidden()
    cell.button("Retry").click()
    expect(chat).to_contain_text("Noted.")

    notebook.quietly("agent.manager.submit('read', lambda: 'poison')")
    expect(chat).to_contain_text("Set aside")
    notebook.quietly("server.respond = lambda request: 'Told at last.'")
    cell.button("Retry").click()
    expect(chat).to_contain_text("Told at last.")
    expect(chat).not_to_contain_text("Set aside")

    notebook.quietly("agent.reset()")
    expect(chat).to_contain_text("memory begins")
    assert serious_violations(notebook.page) == []


LOOPING = """
from nbtools import tool
from providers import Usage, call

server.fixed_usage = Usage(40_000, 1_000)
server.script += [*[call("read", page=page) for page in range(3)], "The report has three pages."]


@tool
def read(page: int, api_key: str = "sk-reports-0123456789"):
    print("GET", f"/pages/{page}?key={api_key}")


agent = AsyncAgent(model=server.model, tools=[read], max_cost=0.25, price=(3, 15))
"""


def test_a_turn_pauses_at_its_budget_and_continue_takes_it_to_its_end(notebook):
    notebook.run("%load_ext nbtools" + SETUP.replace("agent.chat()", LOOPING))
    cell = notebook.start("%%agent\nRead the report")
    expect(cell.output.get_by_role("group", name="Pause")).to_contain_text("The budget of $0.25 is spent.")
    expect(cell.output).to_contain_text("budget: $0.27 of $0.25 spent")
    assert serious_violations(notebook.page) == []
    cell.button("Continue").click()
    expect(cell.output).to_contain_text("The report has three pages.")
    cell.wait().wait_until_plain()
    saved = str(notebook.save()["cells"][cell.index]["outputs"])
    assert ("key=[secret: api_key]" in saved, "sk-reports" in saved) == (True, False)
