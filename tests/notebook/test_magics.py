import pytest

ECHO = "agent = AsyncAgent(model=ScriptedModel(then='A reply.'))"
DOUBLE = "@tool_async\ndef double(n: int):\n    'Double a number.'\n    return {} * n"


def test_the_default_agent_says_once_that_it_is_the_demo_and_follows_the_notebooks_tools(kernel):
    kernel.run(DOUBLE.format(2) + "\nold = double")
    first = kernel.run("%%agent --wait -o turn\nDouble 21")
    assert "NBTOOLS_MODEL" in first.shown
    assert "rule-based" in first.shown
    assert kernel.value("turn.value") == 42

    kernel.run(DOUBLE.format(200))
    second = kernel.run("%%agent --wait -o turn\nDouble 21")
    assert "NBTOOLS_MODEL" not in second.shown
    assert kernel.value("turn.value") == 4200
    assert kernel.run("%agent tools").printed == "double (background): Double a number.\n"
    assert "run_python (foreground)" in kernel.run("%agent tools run_python").printed


def test_a_tool_that_no_model_can_call_is_left_out_with_a_notice(kernel):
    kernel.run("@tool\ndef odd(event: 'Undefined'): pass")
    assert "odd is left out" in kernel.run("%%agent\nhello").shown


def test_the_prompt_is_sent_as_typed(kernel):
    prompt = ">>> print({agent}) costs $agent, in C:\\new\\n\n    ... 'it\"s' 100% ?\n!ls"
    kernel.run(ECHO)
    kernel.run(f"\n%%agent\n{prompt}\n")
    kernel.run("get_ipython().run_cell_magic('agent', '', '{agent} $agent')")
    kernel.run("%%time\n%%agent\nnested")
    assert kernel.value("prompts(agent.agent.messages)") == [prompt, "{agent} $agent", "nested"]


def test_it_talks_to_the_newest_agent_even_an_unnamed_one_or_to_the_one_named(kernel):
    kernel.run(ECHO + "\nAsyncAgent(model=ScriptedModel(then='The newest.'));")
    for _ in range(2):
        assert "The newest." in kernel.run("%%agent\nwho?").shown
        kernel.run("import gc; gc.collect()")
    assert "A reply." in kernel.run("%%agent --agent agent\nwho?").shown


def test_no_wait_ends_the_cell_before_the_reply(kernel):
    kernel.run("stall = Stall('Late.')\nagent = AsyncAgent(model=ScriptedModel(stall))")
    cell = kernel.run("%%agent --no-wait -o turn\ngo")
    assert kernel.value("turn.text") == ""
    kernel.run("stall.release.set()")
    kernel.until(lambda: "Late." in cell.shown)


def test_a_failed_turn_fails_the_cell_in_one_line(kernel):
    kernel.run("agent = AsyncAgent(model=ScriptedModel(ConnectionError('no route')))")
    assert kernel.fail("%%agent\ngo").reply["traceback"] == ["ConnectionError: no route"]


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ("%%agent --wait --no-wait\ngo", "not allowed with"),
        ("%%agent what is this?\ngo", "the prompt goes on the lines below"),
        ("%%agent -o 1x\ngo", "-o takes a variable's name"),
        ("%%agent --agent os\ngo", "it is a module"),
        ("%%agent\n \n ", "empty"),
        ("%agent", "needs a command"),
        ("%agent hello", "no command 'hello'"),
        ("%agent model gpt4", "provider:model"),
        ("%agent cancel t1", "no task t1"),
        ("%agent reset now", "does not take 'now'"),
    ],
)
def test_a_mistake_is_a_usage_error(kernel, source, message):
    cell = kernel.fail(source)
    assert cell.error.startswith("UsageError")
    assert message in cell.printed


def test_both_magics_have_help(kernel):
    assert "--no-wait" in kernel.run("%%agent?").reply["payload"][0]["data"]["text/plain"]
    assert "%agent fix" in kernel.run("%agent?").reply["payload"][0]["data"]["text/plain"]


def test_tasks_and_cancel_reach_an_agent_left_working_by_a_cell_that_ran_again(kernel):
    make = "agent = AsyncAgent(model=ScriptedModel(call('work', key='a'), then='ok'), tools=[Gates().tool])"
    kernel.run(make)
    kernel.run("task = agent.send('go').tasks[0]")
    kernel.run(make + "\nimport gc; gc.collect()")
    assert f"{kernel.value('task.id')}: work(key='a'), running" in kernel.run("%agent tasks").printed
    assert kernel.run("%agent cancel").printed == "Cancelled 1 task.\n"
    assert kernel.value("task.status") == "cancelled"


def test_model_switches_and_keeps_the_conversation_and_reset_forgets_it(kernel):
    kernel.run(ECHO + "\nagent.send('one')")
    assert "demo" in kernel.run("%agent model demo").printed
    assert "rule-based" in kernel.run("%%agent\ntwo").shown
    assert kernel.value("prompts(agent.agent.messages)") == ["one", "two"]
    kernel.run("agent.manager.submit('slow', Gates().tool, key='a')\n%agent reset\nagent.send('three')")
    assert kernel.value("[m['content'] for m in agent.agent.messages[::2]]") == [[{"text": "three"}]]


def test_fix_sends_the_last_error_with_its_cell_and_attaches_nothing(kernel):
    kernel.run(ECHO + "\nsecret = 'hunter2'")
    kernel.fail("prices = {}\nprices['tea'] @secret")
    kernel.fail("%agent nonsense")
    kernel.run("%agent fix but don't use @secret")
    (prompt,) = kernel.value("prompts(agent.agent.messages)")
    assert "prices = {}\nprices['tea'] @secret" in prompt
    assert "KeyError: 'tea'" in prompt
    assert "but don't use" in prompt
    assert "hunter2" not in prompt


def test_an_at_sign_completes_to_the_users_variables(kernel):
    kernel.run("penguins = 1")
    source = "%%agent\nDescribe @pen"
    reply = kernel.client.complete(source, reply=True, timeout=60)["content"]
    assert [source[: reply["cursor_start"]] + match for match in reply["matches"]] == [source + "guins"]


def test_loading_twice_reloading_and_unloading_are_clean(kernel):
    hooks = """[len(x) for s in [get_ipython()] for x in (
        s.input_transformers_post, s.Completer.custom_matchers, s.events.callbacks['post_run_cell'])]"""
    kernel.run(ECHO)
    loaded = kernel.value(hooks)
    kernel.run("%load_ext nbtools\n%reload_ext nbtools")
    assert len(kernel.run("%%agent\ngo").outputs) == 1
    assert kernel.value(hooks) == loaded
    kernel.run("%unload_ext nbtools")
    assert kernel.value(hooks) == [0, 0, 0]
    assert "not found" in kernel.fail("%%agent\ngo").printed


def test_the_default_agents_chat_panel_has_tools_defined_after_it(kernel):
    kernel.run("%agent chat")
    kernel.run(DOUBLE.format(2))
    kernel.run("from nbtools.agent import recent\nagent = recent.newest()")
    kernel.run("agent._engine.conversation.send('Double 4')\nagent.wait(60)")
    assert kernel.value("agent.turns[0].value") == 8


def test_the_notebooks_tools_come_by_name_and_read_the_history_where_there_is_no_page(kernel):
    kernel.run(
        "del run_python, notebook_tools\nagent = AsyncAgent(model=ScriptedModel(call('read_cells'), 'ok'))"
    )
    assert "run_python" in kernel.run("%agent tools run_python").printed
    assert "add_cell" in kernel.run("%agent tools notebook_tools").printed
    kernel.run("1234 * 2")
    kernel.run("%%agent\nWhat have I done?")
    (told,) = kernel.value("told(agent.agent.messages)")
    assert "the kernel's history instead" in told and "1234 * 2" in told and "2468" in told
