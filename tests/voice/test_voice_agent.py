"""VoiceAgent's own surface, on the demo speech model."""

import asyncio
import subprocess
import sys

import pytest
from kernels import Kernel
from voice_driver import finish, gated_tool, on_loop, run, transcript, turns, until

from nbtools import AsyncToolManager, ToolRunContext, VoiceAgent, tool, tool_async
from nbtools.events import Usage
from nbtools.voice.speech import spoken


def test_the_demo_model_starts_a_task_and_reports_its_real_result():
    count, gate = gated_tool()

    async def talk():
        async with VoiceAgent("demo", [count]) as voice:
            turn = await voice.send_async('Count the letters of "penguin"')
            assert [task.status for task in turn.tasks] in (["running"], ["queued"])
            with pytest.raises(TimeoutError, match="1 pending"):
                await voice.wait_async(0.01)
            gate.set()
            await voice.wait_async()
            assert list(voice.tasks.values()) == turn.tasks
            return turn

    turn = run(talk())
    (follow_up,) = turn.follow_ups
    assert "rule-based" in turn.text and "in the background" in turn.text
    assert "rule-based" in follow_up.text and "penguin has 7 letters" in follow_up.text
    assert follow_up.value == "penguin has 7 letters"


def test_the_browser_is_given_plain_words_to_say(make_voice):
    @tool
    def add(a: int, b: int) -> int:
        """Add two numbers."""
        return a + b

    voice, said = make_voice("demo", [add]), []
    voice._driver.speaker.page = lambda message, _: said.append(message.get("say"))
    run(voice.start())
    assert run(voice.send_async("Add 2 and 3")).value == 5
    assert said[-1] == "Demo model (rule-based): add(a=2, b=3) returned 5."


def test_tables_and_code_are_not_read_out():
    text = "It *has*:\n\n| a |\n|---|\n| 1 |\n\n```\nx\n```\n\nOne\ntwo."
    assert spoken(text) == "It has:\n" + "The details are on the screen.\n" * 2 + "One two."


def test_prompts_and_results_at_once_are_each_answered_once(make_voice):
    @tool_async
    def square(number: int) -> str:
        """Square a number."""
        return f"square is {number * number}!"

    async def talk(voice):
        await voice.start()
        asked = await asyncio.gather(*(voice.send_async(f"Square {number}") for number in range(40)))
        await voice.wait_async()
        return asked

    voice = make_voice("demo", [square])
    asked = run(talk(voice))
    said = "".join(turn.text for turn in turns(voice))
    assert [said.count(f"square is {number * number}!") for number in range(40)] == [1] * 40
    assert [turn.tasks[0].arguments["number"] for turn in asked] == list(range(40))
    assert all(turn.settled for turn in turns(voice))


def test_failures_and_notices_are_spoken_too(make_voice):
    @tool_async
    def train(ctx: ToolRunContext):
        """Train."""
        ctx.notify("half way")
        raise ValueError("the loss is nan")

    voice = make_voice("demo", [train])
    run(voice.start())
    turn = run(voice.send_async("Train"))
    run(voice.wait_async())
    said = "".join(follow_up.text for follow_up in turn.follow_ups)
    assert "half way" in said and "the loss is nan" in said


def test_work_submitted_to_the_manager_is_spoken(make_voice):
    manager = AsyncToolManager()
    voice = make_voice("demo", manager=manager)
    run(voice.start())
    manager.submit("answer", lambda: 42)
    run(voice.wait_async())
    assert "42" in transcript(voice)[-1][1]


def test_a_call_that_needs_approval_does_not_run_with_nobody_to_ask(make_voice):
    ran = []

    @tool_async(approve=True)
    def erase():
        """Erase."""
        ran.append(True)

    voice = make_voice("demo", [erase])
    run(voice.start())
    assert "not run" in run(voice.send_async("Erase")).text
    assert not ran


def test_stop_spares_tasks_and_leaving_the_block_cancels_them(make_voice):
    count, gate = gated_tool()
    voice = make_voice("demo", [count])
    run(voice.start())
    (task,) = run(voice.send_async('Count "a"')).tasks
    until(lambda: task.status == "running")
    run(voice.stop())
    assert task.status == "running"

    async def enter_and_leave():
        async with voice:
            pass

    run(enter_and_leave())
    assert task.status == "cancelled"
    finish(voice, gate)


def test_stop_ends_the_open_turn_and_those_behind_it(make_voice):
    @tool
    async def hang():
        """Hang."""
        await asyncio.Event().wait()

    voice = make_voice("demo", [hang])
    run(voice.start())
    first, second = (voice._engine.submit("Hang").turn for _ in range(2))
    until(lambda: first._record.calls)
    run(voice.stop())
    assert (first.status, second.status) == ("cancelled", "cancelled")


def test_waiting_inside_a_tool_is_refused(make_voice):
    @tool
    async def again():
        """Again."""
        await voice.send_async("Again")

    voice = make_voice("demo", [again])
    run(voice.start())
    assert "deadlock" in run(voice.send_async("Again")).text


def test_sending_needs_a_start_and_a_prompt(make_voice):
    voice = make_voice("demo")
    with pytest.raises(RuntimeError, match="not connected"):
        run(voice.send_async("Hello"))
    run(voice.start())
    with pytest.raises(ValueError, match="empty"):
        run(voice.send_async(" "))


@pytest.mark.parametrize(
    ("arguments", "error", "words"),
    [
        (["sonic"], ValueError, "No speech model named 'sonic'. Use 'nova-sonic'"),
        ([None], TypeError, "BidiModel or a name"),
        (["demo", [len]], TypeError, "len is not a tool"),
        (["demo", [], 4], TypeError, "AsyncToolManager"),
    ],
)
def test_a_wrong_argument_is_named(arguments, error, words):
    with pytest.raises(error, match=words):
        VoiceAgent(*arguments)


def test_importing_every_name_loads_no_speech_provider():
    code = "from nbtools import *; import sys; VoiceAgent; print(*sys.modules)"
    modules = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout
    assert not {"websockets", "openai", "google.genai", "aws_sdk_bedrock_runtime"} & set(modules.split())


def test_a_displayed_agent_lives_while_a_page_shows_it_and_is_then_freed(tmp_path):
    with Kernel(tmp_path) as kernel:
        kernel.run("""
import gc, weakref
from nbtools import VoiceAgent
from nbtools.events import Usage
voice = VoiceAgent("demo")
display(voice)
await voice.start()
await voice.send_async("Hello")
await voice.stop()
session, view = weakref.ref(voice._driver), voice._panel._view
del voice
""")
        is_freed = "gc.collect() is not None and session() is None"
        assert not kernel.value(is_freed)
        kernel.run("view._receive_on_comm(None, dict(has=0, shown=False, revives=True, stuck=False), [])")
        until(lambda: kernel.value(is_freed))


@pytest.mark.parametrize("answer", [True, False])
def test_on_approval_decides_for_a_voice_agent_too(make_voice, answer):
    ran = []

    @tool_async(approve=True)
    def erase():
        """Erase."""
        ran.append(True)

    voice = make_voice("demo", [erase], on_approval=lambda request: answer)
    run(voice.start())
    run(voice.send_async("Erase"))
    run(voice.wait_async())
    assert ran == [True] * answer


def test_a_spent_budget_holds_results_until_the_user_speaks(make_voice):
    count, gate = gated_tool()
    voice = make_voice("demo", [count], max_tokens=100)
    run(voice.start())
    turn = run(voice.send_async('Count "abc"'))
    voice._engine.budget.spend(Usage(input_tokens=100))
    finish(voice, gate)
    run(voice.wait_async())
    assert not turn.follow_ups
    assert "100 tokens" in turn._record.hold
    assert "abc has 3 letters" in run(voice.send_async("Well?")).text


def test_a_managers_work_returns_to_the_voice_agent_when_a_later_agent_closes(make_voice, make_agent):
    manager = AsyncToolManager()
    voice = make_voice("demo", manager=manager)
    make_agent("demo", manager=manager).close()
    run(voice.start())
    manager.submit("answer", lambda: 42)
    run(voice.wait_async())
    assert "42" in transcript(voice)[-1][1]


def test_only_the_engines_loop_may_touch_the_inbox_and_the_pauses(make_voice):
    voice = make_voice("demo")
    for name in ("inbox", "pauses"):
        with pytest.raises(AssertionError, match="Only the engine's loop"):
            getattr(voice._engine.queue, name)
        assert on_loop(voice, lambda name=name: getattr(voice._engine.queue, name))
