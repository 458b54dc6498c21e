"""Current ids, the right API, a whole window, and ordinary signatures."""

import asyncio
import enum
import inspect
import json
import re
import typing
from pathlib import Path
from typing import Annotated, Literal

import pydantic
import pytest
from providers.chat_wire import tool_limits
from providers.direct import events_of
from providers.wire import KEY

from nbtools.models.checked import checked
from nbtools.models.limits import takes_images
from nbtools.models.names import model_label, resolve_model
from nbtools.models.providers import PROVIDERS
from nbtools.tools.schema import Schema
from nbtools.voice.names import model_maker

pytestmark = pytest.mark.usefixtures("no_real_account")
ROOT = Path(__file__).parents[2]


class Colour(enum.Enum):
    RED = "crimson"


class Part(pydantic.BaseModel):
    width: int
    parts: list["Part"] = []


def draw(
    colour: Colour,
    part: Part,
    corner: tuple[int, str],
    tags: set[str],
    pen: Literal[17, 23],
    scale: Annotated[float, pydantic.Field(gt=0)],
    title: str | None,
):
    """Draw."""


TOOL = {"name": "draw", "description": "Draw.", "inputSchema": {"json": Schema(draw, "draw").json}}
FACTS = ("crimson", "width", "integer", "uniqueItems", "23", "exclusiveMinimum", "null")


def test_every_id_that_we_name_is_current_in_its_sdk():
    pytest.importorskip("google.genai", minversion="2.34")  # An older one does not know what is current.
    from anthropic.types import model as claude
    from google.genai._gaos.types.interactions import model as gemini
    from openai.types.realtime import audio_transcription, realtime_session_create_request
    from openai.types.shared import chat_model

    modules = (claude, gemini, chat_model, audio_transcription, realtime_session_create_request)
    lists = "".join(map(inspect.getsource, modules))
    retiring = "".join(re.findall(r'Deprecated values:(.*?)"""', lists, re.DOTALL))
    files = [
        ROOT / "README.md",
        *ROOT.glob("docs/*.md"),
        *ROOT.glob("notebooks/*.ipynb"),
        *ROOT.glob("nbtools/**/*.py"),
    ]
    text = "".join(file.read_text(encoding="utf-8") for file in files)
    # No SDK lists Gemini Live's models.
    named = {one for one in re.findall(r"\b(?:claude-|gpt-|gemini-\d)[\w.-]*\w", text) if "live" not in one}
    assert named >= {*PROVIDERS["openai"].current, *PROVIDERS["gemini"].current}
    assert [one for one in named if f'"{one}"' not in lists or f'"{one}"' in retiring] == []


def test_openai_switches_to_responses_for_the_models_that_need_it(monkeypatch):
    from openai.types import ChatModel

    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    needy = [one for one in typing.get_args(ChatModel) if tool_limits().get(one)]
    labels = {
        model_label(resolve_model(f"openai:{one}")).partition(":")[0] for one in [*needy, "gpt-5.5-pro"]
    }
    assert labels == {"openai-responses"}
    assert model_label(resolve_model("openai:gpt-5.5")) == "openai:gpt-5.5"
    assert model_label(resolve_model("openai:gpt-35-turbo")) == "openai:gpt-35-turbo"  # Azure's 3.5.


@pytest.mark.parametrize(
    ("trained", "preset", "window"), [(40_960, "", 32_768), (6000, "", 6000), (40_960, "num_ctx 9000", 9000)]
)
def test_ollama_is_told_a_window_and_the_agent_knows_it(serve, trained, preset, window):
    from strands.models.ollama import OllamaModel

    server = serve("ollama")
    server.window, server.wire.parameters, server.respond = trained, preset, "Fine."
    for model in map(resolve_model, [server.model, OllamaModel(server.url, model_id="qwen3:8b")]):
        events_of(model)
        assert server.requests[-1].body["options"]["num_ctx"] == model.context_window_limit == window


def test_the_window_and_image_support_are_known(provider):
    model = resolve_model(provider.model)
    assert model.context_window_limit >= 32_768
    assert takes_images(model) is (provider.name != "llamacpp")


def test_an_ordinary_signature_reaches_the_provider(provider):
    provider.script.append("Fine.")
    events_of(checked(resolve_model(provider.model)), None, [TOOL])
    sent = json.dumps(provider.requests[0].tools["draw"]["schema"]["properties"])
    assert [fact for fact in FACTS if fact not in sent] == []


def test_gemini_lives_client_takes_an_ordinary_signature(monkeypatch):
    from google.genai.live import AsyncLive
    from strands.bidi.models import GoogleGeminiLiveModel

    def connect(self, model, config):
        raise ConnectionRefusedError(str(config["tools"]))

    monkeypatch.setenv("GEMINI_API_KEY", KEY)
    monkeypatch.setattr(AsyncLive, "connect", connect)
    for given in ("gemini-live", GoogleGeminiLiveModel(model_id="any")):
        with pytest.raises(ConnectionRefusedError, match="draw"):
            asyncio.run(model_maker(given)().start(tools=[TOOL]))
