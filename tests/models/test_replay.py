import json
import threading
from collections import defaultdict
from pathlib import Path

import pandas as pd
import pytest

from nbtools import AsyncAgent, ToolRunContext, tool, tool_async
from nbtools.events import TurnFinished
from nbtools.models.demo.model import LABEL
from nbtools.models.history import TASK_ID
from nbtools.testing import ScriptedModel, call

FIXTURE = Path(__file__).with_name("recording_v1.jsonl")


class Lesson:
    """An agent whose loads end when, and in the grouping that, a test says."""

    def __init__(self, model, rows=3, **options):
        self.gates = defaultdict(threading.Event)
        self.broken = set()
        self.ended = threading.Condition()

        @tool_async
        def load(name: str):
            """Load a data set."""
            self.gates[name].wait()
            if name in self.broken:
                raise OSError("unreadable")
            return pd.DataFrame({name: range(rows)})

        @tool
        def columns(frame: pd.DataFrame):
            """Name the columns of a table."""
            return list(frame.columns)

        self.gates.update({name: threading.Event() for name in "ab"})
        self.agent = AsyncAgent(model=model, tools=[load, columns], show=False, **options)
        self.agent.subscribe(self._heard)

    def _heard(self, event):
        if isinstance(event, TurnFinished):
            with self.ended:
                self.ended.notify_all()

    def finish(self, names):
        """End these loads, so that one woken turn answers them all, and return that turn."""
        tasks = [task for task in self.agent.tasks.values() if task.arguments["name"] in names]
        turns = len(self.agent.turns)
        held = threading.Event()
        # While a callback holds the agent's loop, results can only gather in the inbox.
        self.agent._engine.post(held.wait)
        for task in tasks:
            self.gates[task.arguments["name"]].set()
        for task in tasks:
            task._run.finished.result(60)
        held.set()
        with self.ended:
            assert self.ended.wait_for(lambda: self.agent.turns[turns:] and not self.agent.is_busy, 60)
        return self.agent.turns[turns]

    def task(self, name):
        return [task.id for task in self.agent.tasks.values() if task.arguments["name"] == name][-1]

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.agent.close()
        for gate in self.gates.values():
            gate.set()


def record(path, *steps, prompts=("Hi",)):
    with AsyncAgent(model=ScriptedModel(*steps), record=path, show=False) as agent:
        for prompt in prompts:
            agent.send(prompt)


def replay(path, *prompts):
    with AsyncAgent(model=f"replay:{path}", show=False) as agent:
        return [agent.send(prompt).text for prompt in prompts]


def record_lesson(path, *groups):
    """Two loads; the reply to each names its task, and that to `a` passes its table on."""

    def answer(messages):
        text = json.dumps(messages[-1])
        if "toolResult" in text:
            return "Started." if "Started background" in text else "Its column is a."
        names = [name for name in "ab" if lesson.task(name) in text]
        words = " ".join(f"{name} is in {lesson.task(name)}." for name in names)
        return [words, *([call("columns", frame=lesson.task("a"))] if "a" in names else [])]

    model = ScriptedModel([["Loading.", call("load", name="a"), call("load", name="b")]], then=answer)
    with Lesson(model, record=path) as lesson:
        lesson.agent.send("Load both, café style")
        for group in groups:
            lesson.finish(group)
    return path


@pytest.mark.parametrize("played", ["a b", "b a", "ab"])
@pytest.mark.parametrize("recorded", ["a b", "ab"])
def test_each_reply_plays_once_whatever_the_order_and_grouping(tmp_path, recorded, played):
    path = record_lesson(tmp_path / "lesson.jsonl", *recorded.split())
    with Lesson(f"replay:{path}") as lesson:
        assert lesson.agent.send("Load both,\n café style ").text == "Loading.\n\nStarted."
        turns = [lesson.finish(group) for group in played.split()]
        text = "\n".join(turn.text for turn in turns)
        for sentence in (f"a is in {lesson.task('a')}.", f"b is in {lesson.task('b')}.", "Its column is a."):
            assert text.count(sentence) == 1
        assert any(isinstance(turn.value, list) and turn.value == ["a"] for turn in turns)
        if recorded == "ab" != played:
            assert "waits for another task" in turns[0].text
            assert " is in " not in turns[0].text
        else:
            assert "Replay:" not in text


@pytest.mark.parametrize(
    "resave",
    [
        bytes,
        lambda data: b"\xef\xbb\xbf" + data.replace(b"\n", b"\r\n"),
        lambda data: data.replace(b"\n", b"\n\n").strip(),
    ],
    ids=["as written", "BOM and CRLF", "blank lines"],
)
def test_a_version_1_recording_plays(tmp_path, resave):
    path = tmp_path / "lesson.jsonl"
    path.write_bytes(resave(FIXTURE.read_bytes()))
    with Lesson(f"replay:{path}") as lesson:
        assert lesson.agent.send("Load both, café style").text == "Loading.\n\nStarted."
        assert lesson.finish("a").text.endswith(f"a is in {lesson.task('a')}.\n\nIts column is a.")


def test_an_unknown_prompt_goes_to_the_demo_model_and_the_recording_goes_on():
    with Lesson(f"replay:{FIXTURE}") as lesson:
        text = lesson.agent.send("Load b").text
        assert "not in the recording" in text
        assert "Loading." not in text
        assert lesson.finish("b").text.startswith(f"{LABEL} `load(name='b')` has finished")
        assert lesson.agent.send("Load both, café style").text.startswith("Loading.")


def test_a_task_that_fails_in_the_replay_never_gets_the_reply_to_its_success():
    with Lesson(f"replay:{FIXTURE}") as lesson:
        lesson.broken.add("a")
        lesson.agent.send("Load both, café style")
        text = lesson.finish("a").text
        assert "no reply to this outcome" in text
        assert "OSError: unreadable" in text
        assert " is in " not in text


def test_a_reply_that_was_recorded_for_another_result_says_so():
    with Lesson(f"replay:{FIXTURE}", rows=4) as lesson:
        lesson.agent.send("Load both, café style")
        assert "recorded for other data or results" in lesson.finish("b").text


def test_a_reply_that_uses_an_earlier_result_waits_for_it(tmp_path):
    path = tmp_path / "lesson.jsonl"
    steps = [[call("load", name="a"), call("load", name="b")], "Started.", "One down."]
    model = ScriptedModel(*steps, lambda _: call("columns", frame=teacher.task("a")), "Both done.")
    with Lesson(model, record=path) as teacher:
        teacher.agent.send("Go")
        teacher.finish("a")
        teacher.finish("b")
    with Lesson(f"replay:{path}") as student:
        student.agent.send("Go")
        assert "waits for another task" in student.finish("b").text
        turn = student.finish("a")
        assert (turn.text, turn.value) == ("One down.\n\nBoth done.", ["a"])


def test_a_recorded_cancel_reaches_this_runs_task(tmp_path):
    release = threading.Event()

    @tool_async
    def train(ctx: ToolRunContext):
        """Train."""
        ctx.notify("Diverged")
        release.wait()

    def cancel(messages):
        return call("cancel_task", task_id=TASK_ID.search(messages[-1]["content"][0]["text"])[0])

    path = tmp_path / "lesson.jsonl"
    script = ScriptedModel(call("train"), "Started.", cancel, "Cancelled.")
    for model, options in ((script, {"record": path}), (f"replay:{path}", {})):
        with AsyncAgent(model=model, tools=[train], show=False, **options) as agent:
            turn = agent.send("Train")
            agent.wait(60)
            assert (turn.tasks[0].status, turn.follow_ups[0].text) == ("cancelled", "Cancelled.")
    release.set()


def test_a_repeated_prompt_gets_the_answer_for_its_place_and_a_cell_can_be_run_again(tmp_path):
    path = tmp_path / "lesson.jsonl"
    record(path, "1", "2", "3", "4", prompts=["one", "more", "three", "more"])
    assert replay(path, "one", "more", "more", "three", "more", "one") == ["1", "2", "2", "3", "4", "1"]
    assert replay(path, "three", "more") == ["3", "4"]


def test_recording_again_keeps_the_old_take_and_the_newest_answer_plays(tmp_path):
    path = tmp_path / "new folder" / "lesson.jsonl"
    record(path, "old one", "old two", prompts=["one", "two"])
    path.write_bytes(before := path.read_bytes().rstrip())
    record(path, "new one", prompts=["one"])
    assert path.read_bytes().startswith(before)
    assert replay(path, "one", "two") == ["new one", "old two"]


def test_a_prompt_recorded_in_the_foreground_and_the_background_plays_the_take_that_fits(tmp_path):
    def one():
        return 1

    def converse(decorate, **options):
        with AsyncAgent(tools=[decorate(one)], show=False, **options) as agent:
            agent.send("Go")
            agent.wait(60)
        return [turn.text for turn in agent.turns]

    path = tmp_path / "lesson.jsonl"
    converse(tool, model=ScriptedModel(call("one"), "It gave 1."), record=path)
    converse(tool_async, model=ScriptedModel(call("one"), "Started.", "Now 1."), record=path)
    assert converse(tool, model=f"replay:{path}") == ["It gave 1."]
    assert converse(tool_async, model=f"replay:{path}") == ["Started.", "Now 1."]


def test_asks_are_recorded_without_their_prompts_and_replayed_in_any_order(tmp_path):
    path = tmp_path / "lesson.jsonl"
    model = ScriptedModel("Hello.", "good", "many", "3")
    with AsyncAgent(model=model, record=path, show=False) as teacher:
        teacher.send("Rate: fine")
        assert (teacher.ask("Rate: fine"), teacher.ask("Count: Ana's rows", output=int)) == ("good", 3)
    assert "Ana" not in path.read_text()
    with AsyncAgent(model=f"replay:{path}", show=False) as student:
        assert (student.ask("Count: Ana's rows", output=int), student.ask("Rate:  fine")) == (3, "good")
        assert student.send("Rate: fine").text == "Hello."
        with pytest.raises(LookupError, match="no answer to 'Rate: poor'"):
            student.ask("Rate: poor")
        student.agent.system_prompt = "Be harsh."
        with pytest.raises(LookupError):
            student.ask("Rate: fine")


def test_a_replay_can_be_recorded_to_another_file(tmp_path):
    record(tmp_path / "first.jsonl", "Hello.")
    with AsyncAgent(
        model=f"replay:{tmp_path}/first.jsonl", record=tmp_path / "copy.jsonl", show=False
    ) as agent:
        agent.send("Hi")
    assert replay(tmp_path / "copy.jsonl", "Hi") == ["Hello."]


def test_recording_goes_on_with_a_new_model_and_leaves_out_failures_replays_and_keys(tmp_path, monkeypatch):
    monkeypatch.setenv("SOME_API_KEY", "sk-0123456789abcdef")
    path = tmp_path / "lesson.jsonl"
    with AsyncAgent(model=ScriptedModel(OSError("down")), record=path, show=False) as agent:
        with pytest.raises(OSError, match="down"):
            agent.send("one")
        agent.agent.model = ScriptedModel("It is sk-0123456789abcdef.")
        agent.send("two")
    with AsyncAgent(model=f"replay:{path}", record=path, show=False) as agent:
        assert "not in the recording" in agent.send("one").text
        assert agent.send("two").text == "It is [SOME_API_KEY]."
    assert len(path.read_text().splitlines()) == 2


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda data: data.replace(b'"version": 1', b'"version": 2'), "newer nbtools: line 1 says version 2"),
        (lambda data: data[:-20], "damaged at line 6: Invalid JSON"),
        (lambda data: data.replace(b'"cues"', b'"clues"', 1), "damaged at line 2: cl?ues "),
        (lambda data: data.decode().encode("cp1252"), "damaged at line 2: it is not UTF-8"),
        (lambda data: b"a,b\n1,2\n", "is not a recording: line 1"),
    ],
)
def test_a_bad_file_is_named_with_its_line_and_never_written_to(tmp_path, change, message):
    path = tmp_path / "lesson.jsonl"
    path.write_bytes(data := change(FIXTURE.read_bytes()))
    for options in ({"model": f"replay:{path}"}, {"model": "demo", "record": path}):
        with pytest.raises(ValueError, match=message):
            AsyncAgent(**options)
    assert path.read_bytes() == data
