"""Keys stay in the kernel. Every server also counts a request with its own key in the body as a breach."""

import html
import os
import re
import uuid

import pandas as pd
import pytest
import strands
from conversing import PATIENCE
from IPython.display import Markdown
from providers import Error
from providers.wire import KEY
from pydantic import SecretStr
from strands.models.anthropic import AnthropicModel
from strands.models.openai import OpenAIModel
from strands.session import FileSessionManager

import nbtools.secrets
from nbtools import AsyncToolManager, tool, tool_async
from nbtools.host import current_host
from nbtools.render.html.renderer import Renderer
from nbtools.render.text import record_text
from nbtools.tasks.task import run_of
from nbtools.testing import ScriptedModel, call


def fresh(length=1):
    """A secret stays known, so each test needs its own."""
    return "sk-" + "".join(uuid.uuid4().hex for _ in range(length))


def shown(*records):
    views = (Renderer(live=live).view(record).to_html() for record in records for live in (True, False))
    return "".join([*views, *map(record_text, records)])


def written(folder):
    return b"".join(path.read_bytes() for path in folder.rglob("*") if path.is_file()).decode(
        errors="replace"
    )


def assert_nowhere(secrets, **places):
    pieces = [piece for secret in secrets for piece in (secret[:16], secret[-16:])]
    assert [name for name, text in places.items() if any(piece in text for piece in pieces)] == []


def test_no_key_leaves_by_any_way_and_the_tools_get_the_real_ones(
    provider, make_agent, monkeypatch, tmp_path
):
    in_environment, default, declared, plain, fixed, started = secrets = [
        fresh(n) for n in (1, 1, 1, 1, 1, 9)
    ]
    monkeypatch.setenv("SHOP_TOKEN", in_environment)
    got = []

    @tool
    def fetch(
        url: str,
        auth: str = os.environ["SHOP_TOKEN"],
        api_key: str = default,
        login: SecretStr = SecretStr(declared),  # noqa: B008
    ):
        """Fetch a page."""
        got.extend([auth, api_key, login.get_secret_value()])
        print("Using", api_key)
        raise OSError(f"401 for {url}?key={auth}&login={login.get_secret_value()}")

    @strands.tool
    def lookup(access_token: str = plain):
        """Look something up."""
        got.append(access_token)
        raise ValueError(f"Bad token {access_token}")

    @tool_async
    def score(row: int, client_secret: str):
        got.append(client_secret)
        return f"Scored with {client_secret}"

    provider.script += [[call("fetch", url="a"), call("lookup")]]
    provider.respond = lambda request: "Noted."
    out = tmp_path / "out"
    agent = make_agent(provider.model, [fetch, lookup], session=out / "day", record=out / "lesson.jsonl")
    agent.send(f"Fetch a. My key is {KEY}.")
    batch = agent.watch(score.map([1], fixed={"client_secret": fixed}))
    batch.result(PATIENCE)
    task = agent.watch(score.start(2, client_secret=started))
    agent.wait(PATIENCE)
    agent.ask(f"Is {in_environment} a key?")
    assert (sorted(got), task.value) == (sorted(secrets), f"Scored with {started}")
    assert (
        "401 for a?key=[secret: SHOP_TOKEN]"
        in provider.requests[1].text + provider.requests[1].results[0].text
    )
    agent.export(out / "day.md"), agent.export(out / "day.html")
    assert_nowhere(
        [*secrets, KEY],
        provider="".join(request.raw.decode() for request in provider.requests),
        views=shown(*(turn._record for turn in agent.turns), batch._run.call, task._run.call),
        files="".join(
            (out / name).read_text(encoding="utf-8") for name in ("day.md", "day.html", "lesson.jsonl")
        ),
    )
    assert_nowhere([in_environment, default, declared, plain, KEY], session=written(out / "day"))
    assert "*****" not in str(provider.requests[0].tools)


CUT_OR_STYLED = {
    "cells": lambda key: pd.DataFrame({"plain": [key], "address": [f"https://example.org/?key={key}"]}),
    "members": lambda key: pd.DataFrame({"mixed": [{"key": key}, [key], key]}),
    "heading": lambda key: pd.DataFrame({key: [1]}),
    "prose": lambda key: Markdown(f"With {key}"),
    "code": lambda key: Markdown(f"```python\nKEY={key}\n```"),
    "long_line": lambda key: print("x" * 1940 + key),
    "colours": lambda key: print(f"{key[:40]}\x1b[31m{key[40:]}\x1b[0m"),
    "long_text": lambda key: "x" * 19_940 + key,
}


@pytest.mark.parametrize("kind", CUT_OR_STYLED)
def test_a_key_that_a_view_cuts_or_styles_is_masked_first(make_agent, monkeypatch, tmp_path, kind):
    monkeypatch.setenv("SHOP_TOKEN", key := f"{fresh()}-_{fresh()}_-{fresh(2)}")
    make = tool_async(name="make")(lambda: CUT_OR_STYLED[kind](key))
    agent = make_agent(ScriptedModel(call("make"), then="Noted."), [make])
    turn = agent.send(f"Use {key}")
    agent.wait(PATIENCE)
    agent.export(tmp_path / "day.md"), agent.export(tmp_path / "day.html")
    views = html.unescape(re.sub("<[^>]*>", "", shown(turn._record) + written(tmp_path)))
    assert_nowhere([key], views=views, model=str(agent.agent.messages))


def test_a_key_that_a_batch_cuts_is_masked_first(make_agent, monkeypatch):
    monkeypatch.setenv("SHOP_TOKEN", key := fresh(4))
    agent = make_agent(ScriptedModel(then="Noted."))
    fetch = tool_async(name="fetch")(lambda url, auth: {"seen": f"{url * 150}{auth}"})
    batch = agent.watch(fetch.map([{"url": "a", "auth": key}]))
    batch.result(PATIENCE), agent.wait(PATIENCE)
    assert_nowhere([key], views=shown(batch._run.call), model=str(agent.agent.messages))


def test_a_global_secret_string_and_a_submitted_functions_default_are_secrets():
    login, default = SecretStr(declared := fresh()), fresh()

    def fetch(api_key=default):
        raise OSError(f"401 for {login.get_secret_value()} and {api_key}")

    manager = AsyncToolManager()
    task = manager.tasks[manager.submit("fetch", fetch)]
    with pytest.raises(OSError, match=f"{declared} and {default}"):
        task.result(PATIENCE)
    assert "401 for [secret: SecretStr] and [secret: api_key]" in shown(run_of(task).call)


@pytest.mark.parametrize("provider", ["openai", "anthropic"], indirect=True)
def test_a_key_in_a_clients_own_arguments_is_a_secret(provider, make_agent):
    options = {"model_id": provider.model.partition(":")[2], "client_args": {"api_key": (key := fresh())}}
    model = OpenAIModel(**options) if provider.name == "openai" else AnthropicModel(**options, max_tokens=99)
    make_agent(model)
    assert nbtools.secrets.mask(f"No team has {key}") == "No team has [secret: api_key]"


def test_a_session_manager_stores_no_key(make_agent, monkeypatch, tmp_path):
    monkeypatch.setenv("SHOP_TOKEN", key := fresh())

    @strands.tool
    def lookup():
        """Look something up."""
        raise ValueError(f"Bad token {key}")

    model = ScriptedModel([call("lookup"), call("later")], then="Noted.")
    later = tool_async(name="later")(lambda: key)
    with make_agent(
        model, [lookup, later], session_manager=FileSessionManager("day", str(tmp_path))
    ) as agent:
        turn = agent.send(f"Try {key}")
        agent.wait(PATIENCE)
    assert turn.tasks[0].value == key
    assert "Bad token [secret: SHOP_TOKEN]" in written(tmp_path)
    assert_nowhere([key], session=written(tmp_path))


@pytest.mark.parametrize("provider", ["openai", "anthropic"], indirect=True)
def test_a_key_that_the_provider_quotes_is_masked_in_its_error(provider, make_agent):
    provider.script += [Error("invalid", message=f"No team has the key {KEY}")]
    agent = make_agent(provider.model)
    with pytest.raises(Exception, match="No team has the key") as caught:
        agent.send("Hi")
    assert_nowhere([KEY], error=str(caught.value), view=shown(agent.turns[0]._record))


@pytest.mark.parametrize("decorator", [tool, tool_async, strands.tool])
def test_a_mask_is_never_used_as_the_value(make_agent, decorator):
    got = []

    def run(code: str):
        """Run code."""
        got.append(code)

    agent = make_agent(
        ScriptedModel(call("run", code="key = '[secret: SHOP_TOKEN]'"), "Oh."), [decorator(run)]
    )
    agent.send("Run it")
    agent.wait(PATIENCE)
    assert (got, "code holds a mask" in str(agent.agent.messages)) == ([], True)


def test_a_password_from_the_prompt_works_each_time_and_shows_in_no_card(make_agent):
    password, got = fresh(), []

    @tool
    def login(password: str):
        """Log in."""
        got.append(password)

    agent = make_agent("demo", [login])
    turns = [agent.send(f'login password="{password}"') for _ in range(2)]
    assert got == [password] * 2
    assert_nowhere([password], views=shown(*(turn._record for turn in turns)))


def test_a_bare_key_or_a_page_token_is_no_secret(make_agent):
    value = fresh()
    listing = tool(name="listing")(lambda key, token, page_token: f"Next: {page_token}")
    agent = make_agent(
        ScriptedModel(call("listing", key=value, token=value, page_token=value), "Ok."), [listing]
    )
    assert value in shown(agent.send("List")._record)
    assert f"Next: {value}" in str(agent.agent.messages)


def test_each_items_own_secret_is_masked_in_a_batchs_table(monkeypatch):
    for name in ("_names", "_searched", "_by_end"):  # So many would slow every later test.
        monkeypatch.setattr(f"nbtools.secrets.{name}", getattr(nbtools.secrets, name).copy())
    tokens = [fresh() for _ in range(150)]
    check = tool_async(name="check")(lambda access_token: len(access_token))
    batch = check.map(tokens)
    batch.result(PATIENCE)
    assert list(batch.table["access_token"]) == tokens
    assert_nowhere(tokens, views=shown(batch._run.call))


@pytest.mark.parametrize("where", ["fixed", "items", "table"])
def test_a_session_stores_no_secret_argument_and_resume_names_it(make_agent, monkeypatch, tmp_path, where):
    key, got = fresh(), []

    @tool_async
    def fetch(page: int, api_key: str):
        """Fetch a page."""
        got.append(api_key)
        print("With", api_key)
        raise OSError(f"No page for {api_key}")

    monkeypatch.setitem(current_host().namespace, "pages", pd.DataFrame({"page": [1], "api_key": [key]}))
    given = {
        "fixed": {"items": [{"page": 1}], "fixed": {"api_key": key}},
        "items": {"items": [{"page": 1, "api_key": key}]},
        "table": {"table": "pages"},
    }[where]
    model = ScriptedModel(call("run_many", tool="fetch", **given), then="Noted.")
    with make_agent(model, [fetch], session=tmp_path) as agent:
        agent._engine.variables.names.add("pages")
        agent.send("Fetch")
        agent.watch(fetch.start(2, key))
        agent.wait(PATIENCE)
    assert_nowhere([key], session=written(tmp_path))
    batch = run_of(next(iter(make_agent(model, [fetch], session=tmp_path).tasks.values()))).call
    batch.actions["Retry"]()
    assert ("lacks the value of api_key" in batch.notes[-1], got) == (True, [key, key])
