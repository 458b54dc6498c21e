"""Strands' real OpenAI Realtime client, against a loopback server."""

import logging
import struct
import threading

import pytest
import strands
from providers import Usage, call
from realtime_server import URL_CONSTANT, RealtimeServer
from voice_driver import finish, gated_tool, on_loop, run, transcript, turns, until

from nbtools import tool
from nbtools.host import current_host
from nbtools.models.names import resolve_model
from nbtools.prompts.envelopes import read_report
from nbtools.prompts.wording import VOICE_PROMPT
from nbtools.voice import connection, driver, microphone


@pytest.fixture
def server(monkeypatch):
    monkeypatch.setattr(connection, "BACK_OFF", (0.01,) * 4)
    with RealtimeServer() as running:
        monkeypatch.setenv("OPENAI_API_KEY", "test-key")
        monkeypatch.setattr(URL_CONSTANT, running.url)
        yield running


@pytest.fixture
def talking(server, make_voice):
    def start(*tools, **options):
        voice = make_voice("openai-realtime", list(tools), **options)
        run(voice.start())
        server.until(lambda: server.line.session)
        return voice

    return start


@pytest.fixture
def working(server, talking):
    """A conversation at a pause, with one task pending; and the event that lets the task finish."""
    count, gate = gated_tool()
    voice = talking(count)
    server.user_says("Count the letters of penguin")
    server.call("count", word="penguin")
    server.asked(1)
    server.say("Started.")
    until(lambda: transcript(voice) == [("Count the letters of penguin", "Started.", "done")])
    return voice, gate


def listen(voice):
    heard = []
    voice._driver.speaker.page = lambda message, buffers: heard.append((message, b"".join(buffers)))
    return heard


def test_the_voice_model_gets_our_system_prompt_and_then_the_users(server, talking):
    talking(system_prompt="Speak French.")
    assert server.line.session["instructions"] == f"{VOICE_PROMPT}\n\nSpeak French."


def test_a_background_tool_is_acknowledged_at_once_and_its_result_is_spoken_later(server, working):
    voice, gate = working
    (task,) = voice.tasks.values()
    assert task.status == "running"
    assert f"Started background task {task.id}" in server.line.outputs[0]
    assert {"count", "cancel_task"} <= {spec["name"] for spec in server.line.session["tools"]}

    gate.set()
    server.asked(2)
    server.say("Seven letters.")
    run(voice.wait_async())

    (report,) = server.line.reports
    told = read_report(report)
    assert (told.output, told.request) == ("penguin has 7 letters", "Count the letters of penguin")
    assert transcript(voice)[1] == (None, "Seven letters.", "done")
    assert turns(voice)[0].settled
    assert voice._engine.conversation.usage.tokens == 3 * 42


def test_a_result_waits_while_the_user_speaks_and_while_the_agent_answers(server, working):
    voice, gate = working
    item = server.speech_starts()
    until(lambda: len(turns(voice)) == 2)
    finish(voice, gate)
    server.speech_ends(item)
    response = server.begin("It is")
    until(lambda: turns(voice)[1].text)
    assert on_loop(voice, lambda: voice._engine.queue.inbox.fresh)

    server.end(response)
    server.asked(2)
    assert len(server.line.reports) == 1


def test_a_result_waits_until_the_reply_has_been_played(server, working):
    voice, gate = working
    listen(voice)
    server.user_says("Tell me a long story")
    server.say("Once upon a time", bytes(48_000 * 20))
    until(lambda: transcript(voice)[-1][1:] == ("Once upon a time", "done"))
    finish(voice, gate)
    assert on_loop(voice, lambda: voice._engine.queue.inbox.fresh)

    on_loop(voice, voice._driver.speaker.cut)
    server.until(lambda: server.line.reports)


def test_a_noisy_room_cannot_hold_a_result_for_ever(server, working, monkeypatch):
    voice, gate = working
    monkeypatch.setattr(driver, "LONGEST_WAIT", 0.1)
    monkeypatch.setattr("nbtools.voice.speaker._SOUND_LASTS", 1000)
    on_loop(voice, lambda: voice._driver.page_reports(sounding=True))
    gate.set()
    server.until(lambda: server.line.reports)


def test_a_result_that_ends_while_stopped_is_spoken_after_the_next_start(server, working):
    voice, gate = working
    run(voice.stop())
    finish(voice, gate)
    with pytest.raises(RuntimeError, match="wait for the next start"):
        run(voice.wait_async())

    run(voice.start())
    server.until(lambda: len(server.lines) == 2 and server.line.requests)
    assert [len(line.reports) for line in server.lines] == [0, 1]
    assert server.line.texts[0] == "Count the letters of penguin"


class PassedOnce:
    """A time limit that the first connection has passed, and no later one."""

    is_passed = True

    def __le__(self, duration):
        was_passed, self.is_passed = self.is_passed, False
        return was_passed


@pytest.mark.parametrize("loss", ["drop", "stop", "silence", "empty response", "time limit"])
def test_an_unanswered_result_goes_once_into_the_next_connection(server, working, loss, monkeypatch):
    voice, gate = working
    gate.set()
    server.asked(2)
    match loss:
        case "drop":
            server.drop()
        case "stop":
            run(voice.stop())
            run(voice.start())
        case "silence" | "empty response":
            if loss == "empty response":
                server.say("")
                until(lambda: voice._engine.conversation.usage.tokens == 3 * 42)
                until(lambda: not voice._driver.dialogue.responding)
            with monkeypatch.context() as patch:
                patch.setattr(driver, "REPLY_TIMEOUT", 0)
                on_loop(voice, voice._engine.dispatcher.advance_soon)
        case "time limit":
            voice._driver.connection.agent.model.timeout_s = PassedOnce()
            server.emit("session.updated")
    server.until(lambda: len(server.lines) > 1 and server.line.requests)
    server.say("Seven letters.")
    run(voice.wait_async())

    assert len(server.line.reports) == 1
    assert str(voice._driver.connection.agent.messages).count("penguin has 7 letters") == 1
    assert transcript(voice)[-1] == (None, "Seven letters.", "done")


def test_an_answered_result_is_only_history_after_a_drop(server, working):
    voice, gate = working
    gate.set()
    server.asked(2)
    server.say("Seven letters.")
    run(voice.wait_async())
    server.drop()
    run(voice.wait_async())
    assert (len(server.line.reports), server.line.requests) == (1, 0)


def test_a_typed_prompt_survives_a_drop(server, talking):
    voice = talking()
    turn = voice._engine.submit("Hello").turn
    server.asked(1)
    server.drop()
    server.asked(1)
    server.say("Hi.")
    until(lambda: turn.status == "done")
    assert (server.line.texts, turn.text) == (["Hello"], "Hi.")


def test_a_reply_that_breaks_off_says_so(server, talking):
    voice = talking()
    server.user_says("Hello")
    server.begin("Good")
    until(lambda: turns(voice) and turns(voice)[0].text)
    server.drop()
    assert transcript(voice) == [("Hello", "Good", "cancelled")]
    assert "broke off" in turns(voice)[0].segments[-1].text


def test_a_service_that_keeps_refusing_ends_the_conversation_with_its_reason(server, working, caplog, capsys):
    voice, gate = working
    gate.set()
    server.asked(2)
    server.refusal = (3000, "invalid_api_key")
    with caplog.at_level(logging.INFO, "nbtools.voice"):
        server.line.socket.close()
        with pytest.raises(Exception, match="invalid_api_key"):
            run(voice.wait_async())
    assert len(server.lines) == 5
    assert "The connection was lost" in caplog.text
    assert "connection was lost" not in "".join(capsys.readouterr())

    server.refusal = None
    run(voice.start())
    server.until(lambda: len(server.lines) == 6 and server.line.requests)
    assert len(server.line.reports) == 1


def test_start_raises_if_nothing_listens(monkeypatch, make_voice):
    with RealtimeServer() as gone:
        monkeypatch.setenv("OPENAI_API_KEY", "test-key")
        monkeypatch.setattr(URL_CONSTANT, gone.url)
    with pytest.raises(OSError):
        run(make_voice("openai-realtime").start())


def test_speaking_over_a_reply_cuts_it_and_the_rest_is_not_played(server, talking):
    voice = talking()
    heard = listen(voice)
    server.user_says("Tell me a story")
    response = server.begin("Once", b"\x01\x00" * 480)
    item = server.speech_starts()
    server.go_on(response, pcm=b"\x02\x00" * 480)
    server.end(response, interrupted=True)
    server.speech_ends(item)
    server.say("All right.", b"\x03\x00" * 480)
    server.transcribe(item, "Never mind")

    until(
        lambda: (
            transcript(voice) == [("Tell me a story", "Once", "done"), ("Never mind", "All right.", "done")]
        )
    )
    until(lambda: heard[-1][1])
    sounds = [pcm[0] if pcm else "cut" for _, pcm in heard]
    assert sounds[sounds.index(1) :] == [1, "cut", "cut", 3]
    assert turns(voice)[0].segments[-1].text == "Interrupted."


def test_a_reply_reaches_the_page_whole_in_few_messages(server, talking):
    heard = listen(talking())
    pcm = struct.pack("<96000h", *(at % 30_000 for at in range(96_000)))
    server.say("Four seconds, in 200 pieces.", pcm)
    until(lambda: sum(len(sound) for _, sound in heard) == len(pcm))
    assert b"".join(sound for _, sound in heard) == pcm
    assert {message["play"] for message, _ in heard} == {24_000}
    assert len(heard) < 100


def test_audio_that_comes_between_two_connections_is_sent_on_the_second(server, talking, monkeypatch):
    monkeypatch.setattr(microphone, "_CLOSED_AFTER", 1000)
    voice = talking()
    chunks = [bytes([number]) * 960 for number in range(1, 6)]

    def speak_when_lost():
        if voice._driver.connection.phase == "reconnecting":
            for chunk in chunks:
                voice._driver.microphone.put(chunk)

    voice._driver.on_change = speak_when_lost
    server.drop()
    server.until(lambda: len(server.line.chunks) == 5)
    assert server.line.chunks == chunks


def test_with_no_microphone_the_model_hears_silence(server, talking):
    talking()
    server.until(lambda: len(server.line.chunks) > 2)
    assert not any(b"".join(server.line.chunks))


def test_a_connection_that_nobody_attends_is_closed(server, talking, monkeypatch):
    voice = talking()
    monkeypatch.setattr(driver, "IDLE_TIMEOUT", 0.05)
    on_loop(voice, voice._engine.dispatcher.advance_soon)
    until(lambda: voice._driver.connection.phase == "stopped")
    assert "nobody had been there" in str(voice._driver.connection.error)
    server.until(lambda: server.line.closed)


def test_a_sound_that_gets_no_answer_does_not_hold_results_back(server, working, monkeypatch):
    voice, gate = working
    server.user_says("")
    until(lambda: len(turns(voice)) == 2)
    finish(voice, gate)
    voice._driver._active_at -= driver.REPLY_TIMEOUT
    on_loop(voice, voice._engine.dispatcher.advance_soon)
    until(lambda: len(turns(voice)) == 3)
    server.until(lambda: server.line.reports)


def test_a_long_question_keeps_its_turn_while_the_page_hears_it(server, talking, monkeypatch):
    monkeypatch.setattr("nbtools.voice.speaker._SOUND_LASTS", 1000)
    voice = talking()
    item = server.speech_starts()
    until(lambda: turns(voice))
    on_loop(voice, lambda: voice._driver.page_reports(sounding=True))
    voice._driver._active_at -= driver.REPLY_TIMEOUT
    on_loop(voice, voice._engine.dispatcher.advance_soon)
    server.speech_ends(item)
    server.transcribe(item, "A long question")
    server.say("Yes.")
    until(lambda: transcript(voice) == [("A long question", "Yes.", "done")])


def test_a_foreground_tool_keeps_its_turn_while_the_user_speaks_again(server, talking):
    gate = threading.Event()

    @tool
    def weigh() -> int:
        """Weigh it."""
        gate.wait(60)
        return 42

    voice = talking(weigh)
    server.user_says("Weigh it")
    server.call("weigh")
    server.user_says("Still there?")
    server.say("Yes.")
    until(lambda: transcript(voice)[-1:] == [("Still there?", "Yes.", "done")])
    gate.set()
    server.asked(1)
    server.say("It weighs 42.")
    run(voice.wait_async())
    assert transcript(voice)[0] == ("Weigh it", "It weighs 42.", "done")


def test_plain_strands_tools_get_cards_and_an_image_does_not_end_the_connection(server, talking):
    @strands.tool
    async def draw():
        """Draw."""
        yield "sketching"
        image = {"image": {"format": "png", "source": {"bytes": b"png"}}}
        yield {"status": "success", "content": [{"text": "A bird"}, image]}

    voice = talking(draw)
    server.user_says("Draw")
    server.call("draw")
    server.asked(1)
    server.call("no_such_tool")
    server.asked(2)
    drawn, unknown = turns(voice)[0].calls.values()
    assert (drawn.status, drawn.partial_count, unknown.status) == ("done", 2, "failed")
    assert "[image left out]" in server.line.outputs[0]
    assert len(server.lines) == 1


@pytest.fixture
def asking(server, talking, monkeypatch):
    """A conversation with an open approval and a result behind it; and that approval."""
    asked = []
    monkeypatch.setattr(current_host(), "ask", asked.append)
    count, gate = gated_tool()
    voice = talking(count, tool(name="erase", approve=True)(lambda: "erased"))
    server.user_says("Count, then erase")
    server.call("count", word="penguin")
    server.asked(1)
    server.call("erase")
    until(lambda: asked)
    finish(voice, gate)
    return voice, asked[0]


def test_speaking_denies_an_open_approval_and_the_model_hears_why(server, asking):
    voice, approval = asking
    assert approval.is_open
    server.user_says("Yes")
    server.until(lambda: len(server.line.outputs) == 2)
    assert "not run" in server.line.outputs[1] and "a spoken yes does not" in server.line.outputs[1]
    server.say("Please click Approve next time.")
    server.until(lambda: server.line.reports)
    assert [turn.status for turn in turns(voice)[:2]] == ["done", "done"]


def test_an_approval_that_nobody_attends_does_not_keep_the_connection(server, asking, monkeypatch):
    voice, approval = asking
    monkeypatch.setattr(driver, "IDLE_TIMEOUT", 0.05)
    on_loop(voice, voice._engine.dispatcher.advance_soon)
    until(lambda: voice._driver.connection.phase == "stopped" and not approval.is_open)
    assert "nobody had been there" in str(voice._driver.connection.error)
    assert approval.denial.result() and on_loop(voice, lambda: voice._engine.queue.inbox.fresh)


def test_a_spoken_turn_pauses_at_the_budget_and_only_continue_renews_it(server, talking, asked):
    read = []
    voice = talking(tool(name="read")(lambda: read.append(1)), max_tokens=80)
    server.user_says("Hello")
    server.say("Hello.")
    server.user_says("Are you there?")
    server.say("Yes.")
    server.user_says("Read")
    server.call("read")
    until(lambda: asked)
    assert (asked[0].reason, server.line.requests) == ("The budget of 80 tokens is spent.", 0)
    server.user_says("Go on")
    server.until(lambda: server.line.outputs)
    server.call("read")
    until(lambda: len(asked) == 2)
    assert (read, "Not run" in server.line.outputs[0], voice._engine.budget.is_spent) == ([], True, True)
    asked[1].actions["Continue"]()
    server.until(lambda: len(server.line.outputs) == 2)
    assert (read, voice._engine.budget.is_spent) == ([1], False)


def test_a_spoken_loop_of_calls_fails_where_nobody_can_continue(server, talking, monkeypatch):
    monkeypatch.setattr("nbtools.invocation.gate.MAX_CALLS", 3)
    voice = talking(tool(name="read")(lambda: "page"))
    server.user_says("Read it all")
    for requests in range(3):
        server.asked(requests)
        server.call("read")
    server.until(lambda: len(server.lines) == 2 and server.line.session)
    assert (transcript(voice), server.lines[0].requests) == ([("Read it all", "", "failed")], 2)
    assert "3 model calls" in str(voice._engine.turns[0].error)


def test_an_agent_that_strands_runs_as_a_tool_keeps_the_voice_agents_budget(serve, server, talking, asked):
    provider = serve("anthropic")
    provider.respond, provider.fixed_usage = lambda request: call("read"), Usage(1000, 100)
    model, read = resolve_model(provider.model), tool(name="read")(lambda: "page")
    helper = strands.Agent(model, tools=[read], name="helper", callback_handler=None)
    voice = talking(helper.as_tool(), max_tokens=2000)
    server.user_says("Delegate")
    server.call("helper", input="Read it all")
    until(lambda: asked)
    assert provider.tokens == 2200
    run(voice.stop())
    until(lambda: helper.model is model)
    assert not asked[0].is_open


def test_no_key_reaches_the_voice_model(server, talking, monkeypatch):
    monkeypatch.setenv("SHOP_TOKEN", key := "sk-spoken-0123456789abcdef")

    @strands.tool
    def lookup(auth: str = key):
        """Look something up."""
        raise ValueError(f"Bad token {auth}")

    talking(lookup, system_prompt=f"The key is {key}.")
    server.user_says("Look it up")
    server.call("lookup")
    server.asked(1)
    assert "Bad token [secret: SHOP_TOKEN]" in server.line.outputs[0]
    assert key not in str(server.line.session)
