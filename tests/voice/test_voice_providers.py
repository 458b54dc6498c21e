"""The models' names, and the order in which Nova Sonic's and Gemini's clients report a conversation."""

import asyncio
import base64
import json
import sys
from importlib.util import find_spec

import pandas as pd
import pytest
from strands.bidi import types as bidi
from voice_driver import on_loop, run, transcript

from nbtools import tool_async
from nbtools.voice.demo import DemoSpeechModel

needs_nova = pytest.mark.skipif(
    not find_spec("aws_sdk_bedrock_runtime"), reason="needs Python 3.12 and [voice]"
)


@pytest.fixture(autouse=True)
def no_settings(monkeypatch, tmp_path):
    for name in (
        *("OPENAI_API_KEY", "GEMINI_API_KEY", "GOOGLE_API_KEY", "GOOGLE_GENAI_USE_VERTEXAI"),
        *("AWS_PROFILE", "AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY", "NOVA_SONIC_MODEL"),
    ):
        monkeypatch.delenv(name, raising=False)
    for name in ("AWS_CONFIG_FILE", "AWS_SHARED_CREDENTIALS_FILE"):
        monkeypatch.setenv(name, str(tmp_path / "none"))


def model_of(voice):
    return voice._driver.connection.agent.model


def hear(voice, events):
    """Fold events into the transcript, with no connection."""
    on_loop(voice, lambda: [voice._driver.dialogue.handle(event) for event in events])


@pytest.mark.parametrize(
    ("name", "variable"),
    [
        ("openai-realtime", "OPENAI_API_KEY"),
        ("gemini-live", "GEMINI_API_KEY"),
        pytest.param("nova-sonic", "AWS_ACCESS_KEY_ID", marks=needs_nova),
    ],
)
def test_a_missing_key_is_raised_by_start(make_voice, name, variable):
    voice = make_voice(name)
    with pytest.raises(ValueError, match=f"needs a key.*{variable}"):
        run(voice.start())


def test_a_missing_package_names_the_extra(make_voice, monkeypatch):
    monkeypatch.delitem(sys.modules, "strands.bidi.models.openai.realtime", raising=False)
    monkeypatch.setitem(sys.modules, "websockets", None)
    with pytest.raises(ImportError, match=r"nbtools-agent\[voice\]"):
        run(make_voice("openai-realtime").start())


def test_nova_sonic_names_the_python_that_it_needs(make_voice, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(sys, "version_info", (3, 11, 7))
        voice = make_voice("nova-sonic")
    assert "needs Python 3.12 or later, and this is 3.11" in str(voice._driver.connection.error)


@pytest.mark.parametrize("name", ["openai-realtime:gpt-realtime-2.1-mini", " OpenAI: gpt-realtime-2.1-mini"])
def test_a_name_may_carry_a_model_id(make_voice, monkeypatch, name):
    monkeypatch.setenv("OPENAI_API_KEY", "test-key")
    assert model_of(make_voice(name)).model_id == "gpt-realtime-2.1-mini"


def test_a_model_that_wants_other_audio_is_refused(make_voice):
    class Opus(DemoSpeechModel):
        def get_audio_config(self):
            return dict.fromkeys(["input", "output"], {"format": "opus", "channels": 1, "sample_rate": 48000})  # noqa: RUF024

    with pytest.raises(ValueError, match=r"mono PCM.*opus"):
        make_voice(Opus())


def test_a_models_own_goodbye_ends_the_conversation_without_an_error(make_voice):
    class Brief(DemoSpeechModel):
        async def receive(self):
            await asyncio.sleep(0)
            yield bidi.BidiConnectionStopEvent("one", "user_request")

    async def talk(voice):
        await voice.start()
        while voice._driver.connection.phase != "stopped":
            await asyncio.sleep(0.01)
        return voice._driver.connection.error

    assert run(talk(make_voice(Brief()))) is None


@pytest.fixture
def nova(make_voice, monkeypatch):
    settings = {
        "AWS_ACCESS_KEY_ID": "test",
        "AWS_SECRET_ACCESS_KEY": "test",
        "AWS_REGION": "eu-north-1",
        "NOVA_SONIC_MODEL": "amazon.nova-2-sonic-v1:0",
        "NOVA_SONIC_VOICE": "tiffany",
    }
    for name, value in settings.items():
        monkeypatch.setenv(name, value)
    return make_voice("nova-sonic")


@needs_nova
def test_nova_sonic_honours_its_variables(nova):
    model = model_of(nova)
    sound = json.loads(model._get_prompt_start_event([]))["event"]["promptStart"]["audioOutputConfiguration"]
    assert (model.region, model.model_id, sound["voiceId"]) == (
        "eu-north-1",
        "amazon.nova-2-sonic-v1:0",
        "tiffany",
    )
    assert (nova._driver.microphone.rate, sound["sampleRateHertz"]) == (16_000, 24_000)


@needs_nova
def test_nova_sonics_events_make_one_turn_of_each_question_and_answer(nova):
    from strands.bidi.models.bedrock import _ResponseState

    def text(role, words, stage):
        fields = json.dumps({"generationStage": stage})
        yield {
            "contentStart": {
                "type": "TEXT",
                "role": role,
                "contentId": words,
                "additionalModelFields": fields,
            }
        }
        yield {"textOutput": {"role": role, "content": words}}
        yield {"contentEnd": {"type": "TEXT", "stopReason": "PARTIAL_TURN"}}

    def exchange(question, answer, ending):
        yield from text("USER", question, "FINAL")
        yield from text("ASSISTANT", answer, "SPECULATIVE")
        yield {"contentStart": {"type": "AUDIO", "role": "ASSISTANT", "contentId": "sound"}}
        yield {"audioOutput": {"content": base64.b64encode(bytes(96)).decode()}}
        yield {"contentEnd": ending}

    state = _ResponseState()
    wire = [
        *exchange("a story please", "Once", {"type": "TEXT", "stopReason": "INTERRUPTED"}),
        *exchange("never mind", "All right.", {"type": "AUDIO", "stopReason": "END_TURN"}),
    ]
    hear(nova, [event for raw in wire for event in model_of(nova)._convert_nova_event(raw, state)])
    assert transcript(nova) == [("a story please", "Once", "done"), ("never mind", "All right.", "done")]


@pytest.fixture
def gemini(make_voice, monkeypatch):
    @tool_async
    def fit(frame: pd.DataFrame, columns: list[str], limit: int | None = None, rate: float = 0.1):
        """Fit a model."""

    monkeypatch.setenv("GEMINI_API_KEY", "test-key")
    return make_voice("gemini-live", [fit])


def test_geminis_strict_schemas_take_our_tools(gemini):
    specs = gemini._driver.connection.agent.tool_registry.get_all_tool_specs()
    declared = model_of(gemini)._to_google_tool(specs).function_declarations
    assert {"fit", "list_tasks", "cancel_task"} <= {function.name for function in declared}
    assert gemini._driver.microphone.rate == 16_000


@pytest.mark.parametrize("late", [False, True])
def test_geminis_transcript_finds_its_turn_whether_it_comes_before_or_after_the_reply(gemini, late):
    from google.genai.types import LiveServerMessage

    heard, said = {"input_transcription": {"text": " Hello"}}, {"output_transcription": {"text": "Hi."}}
    contents = [*([said, heard] if late else [heard, said]), {"turn_complete": True}]
    model = model_of(gemini)
    for content in contents:
        hear(gemini, list(model._to_strands_events(model._state, LiveServerMessage(server_content=content))))
    assert transcript(gemini) == [("Hello", "Hi.", "done")]
