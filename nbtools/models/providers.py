"""The model of each provider, set up from the variables that its SDK usually reads."""

from __future__ import annotations

import os
import warnings
from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from strands.models import Model


@dataclass(frozen=True)
class Provider:
    """How to build a provider's model from an id, and an id to show in messages."""

    build: Callable[[str], Model]
    example: str


def _is_set(*variables: str) -> bool:
    return any(os.environ.get(variable, "").strip() for variable in variables)


def _no_key(name: str, variable: str, alternative: str = "") -> ValueError:
    return ValueError(
        f"The model '{name}' needs a key. Set the environment variable {variable}{alternative}. "
        f'In a notebook: import getpass, os; os.environ["{variable}"] = getpass.getpass(). '
        "The model 'demo' needs no key."
    )


def _anthropic(model_id: str) -> Model:
    from strands.models.anthropic import AnthropicModel

    with warnings.catch_warnings():
        # For an id that it does not know, Strands asks for max_tokens, which a name cannot carry.
        warnings.filterwarnings("ignore", message="max_tokens=")
        model = AnthropicModel(model_id=model_id)
    # Besides its two variables, a recent SDK finds credentials in a profile.
    if not any(getattr(model.client, source, None) for source in ("api_key", "auth_token", "credentials")):
        raise _no_key(f"anthropic:{model_id}", "ANTHROPIC_API_KEY")
    return model


def _openai(model_id: str) -> Model:
    from strands.models.openai import OpenAIModel

    if _is_set("OPENAI_API_KEY"):
        return OpenAIModel(model_id=model_id)
    if _is_set("OPENAI_BASE_URL"):
        # The SDK insists on a key even for a local server that takes none.
        return OpenAIModel(model_id=model_id, client_args={"api_key": "none"})
    raise _no_key(
        f"openai:{model_id}", "OPENAI_API_KEY", ", or OPENAI_BASE_URL for a server that takes no key"
    )


def _bedrock(model_id: str) -> Model:
    import boto3  # type: ignore[import-untyped, unused-ignore]
    from strands.models.bedrock import BedrockModel

    session = boto3.Session(region_name=os.environ.get("AWS_REGION") or None)
    if not _is_set("AWS_BEARER_TOKEN_BEDROCK") and session.get_credentials() is None:
        others = ", or AWS_PROFILE, or AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY"
        raise _no_key(f"bedrock:{model_id}", "AWS_BEARER_TOKEN_BEDROCK", others)
    return BedrockModel(model_id=model_id, boto_session=session)


def _gemini(model_id: str) -> Model:
    from strands.models.gemini import GeminiModel

    if not _is_set("GEMINI_API_KEY", "GOOGLE_API_KEY", "GOOGLE_GENAI_USE_VERTEXAI"):
        raise _no_key(f"gemini:{model_id}", "GEMINI_API_KEY", " or GOOGLE_API_KEY")
    return GeminiModel(model_id=model_id)


def _ollama(model_id: str) -> Model:
    from strands.models.ollama import OllamaModel

    return OllamaModel(None, model_id=model_id)  # With no host, the SDK reads OLLAMA_HOST.


def _llamacpp(model_id: str) -> Model:
    from strands.models.llamacpp import LlamaCppModel

    address = os.environ.get("LLAMACPP_BASE_URL") or "http://localhost:8080"
    # Strands adds /v1 itself, and its 30 s are too few for a CPU to read a long prompt.
    return LlamaCppModel(address.rstrip("/").removesuffix("/v1"), timeout=600, model_id=model_id)


def _litellm(model_id: str) -> Model:
    from litellm.utils import validate_environment
    from strands.models.litellm import LiteLLMModel

    # LiteLLM also lists settings that have defaults, such as addresses; only a key is surely needed.
    needs = validate_environment(model_id)
    keys = [variable for variable in needs["missing_keys"] if variable.endswith("_API_KEY")]
    if keys and not needs["keys_in_environment"]:
        raise _no_key(f"litellm:{model_id}", keys[0])
    return LiteLLMModel(model_id=model_id)


PROVIDERS = {
    "anthropic": Provider(_anthropic, "claude-sonnet-4-5"),
    "openai": Provider(_openai, "gpt-4o"),
    "bedrock": Provider(_bedrock, "us.amazon.nova-pro-v1:0"),
    "gemini": Provider(_gemini, "gemini-2.5-flash"),
    "ollama": Provider(_ollama, "qwen3:8b"),
    "llamacpp": Provider(_llamacpp, "default"),
    "litellm": Provider(_litellm, "mistral/mistral-small-latest"),
}


def identify(model: Model) -> tuple[str | None, str | None]:
    """The provider and the id of any Strands model, each None where it is unknown."""
    modules = (cls.__module__.removeprefix("strands.models.") for cls in type(model).__mro__)
    names = (module.removesuffix("_responses") for module in modules)
    provider = next((name for name in names if name in PROVIDERS), None)
    config = model.get_config()
    model_id = config.get("model_id") if isinstance(config, dict) else getattr(config, "model_id", None)
    return provider, model_id if isinstance(model_id, str) else None
