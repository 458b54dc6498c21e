"""What the chat shows when a provider fails, through a real client."""

from kernels import ROOT
from playwright.sync_api import expect
from stage import serious_violations

SETUP = f"""
import os, sys
sys.path.append({str(ROOT / "tests")!r})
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
