"""The model of each provider, set up from the variables that its SDK usually reads."""

from __future__ import annotations

import os
import re
import typing
import warnings
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any
from urllib.parse import urlparse

from strands.models import CacheConfig, Model

#: Seconds. A CPU can read a long prompt for many minutes, and the agent has its own limit on silence.
_READ_TIMEOUT = 3600
_CONNECT_TIMEOUT = 10
#: From this version on, OpenAI's models take tools with reasoning only through the Responses API.
_RESPONSES_SINCE = (5, 6)


@dataclass(frozen=True)
class Provider:
    """How to build a provider's model from an id, and what messages say of it."""

    build: Callable[[str], Model]
    #: The extra of strands-agents that brings its SDK.
    extra: str
    #: Where its key is.
    key: str
    #: Ids to suggest. Tests hold them to the SDKs' lists.
    current: tuple[str, ...]


def is_set(*variables: str) -> bool:
    return any(os.environ.get(variable, "").strip() for variable in variables)


def no_key(name: str, variable: str, alternative: str = "") -> ValueError:
    return ValueError(
        f"The model '{name}' needs a key. Set the environment variable {variable}{alternative}. "
        f'In a notebook: import getpass, os; os.environ["{variable}"] = getpass.getpass(). '
        "The model 'demo' needs no key."
    )


def _with_caching(model: Model) -> Model:
    """Ask for prompt caching where it takes marks in the request. Other models cache unasked, or never."""
    if model.model_info.capabilities.prompt_caching == "cache_points" or "claude" in str(identify(model)[1]):
        model.update_config(cache_config=CacheConfig())
    return model


def _anthropic(model_id: str) -> Model:
    from anthropic import Timeout
    from strands.models.anthropic import AnthropicModel

    client_args = {"max_retries": 0, "timeout": Timeout(_READ_TIMEOUT, connect=_CONNECT_TIMEOUT)}
    with warnings.catch_warnings():
        # For an id that it does not know, Strands asks for max_tokens, which a name cannot carry.
        warnings.filterwarnings("ignore", message="max_tokens=")
        model = AnthropicModel(model_id=model_id, client_args=client_args)
    # Besides its two variables, a recent SDK finds credentials in a profile.
    if not any(getattr(model.client, source, None) for source in ("api_key", "auth_token", "credentials")):
        raise no_key(f"anthropic:{model_id}", "ANTHROPIC_API_KEY")
    return _with_caching(model)


def _openai(model_id: str) -> Model:
    from strands.models.openai import OpenAIModel

    host = urlparse(os.environ.get("OPENAI_BASE_URL", "").strip() or "//api.openai.com").hostname
    if f".{host}".endswith(".api.openai.com") and _needs_responses(model_id):
        return _openai_responses(model_id)
    return OpenAIModel(model_id=model_id, client_args=_openai_client(f"openai:{model_id}"))


def _needs_responses(model_id: str) -> bool:
    from openai.types import ResponsesModel

    # The union's last member lists the models that Chat Completions does not serve at all.
    if model_id in typing.get_args(typing.get_args(ResponsesModel)[-1]):
        return True
    version = re.match(r"(?:ft:)?gpt-(\d+)(?:\.(\d+))?", model_id)
    return version is not None and (int(version[1]), int(version[2] or 0)) >= _RESPONSES_SINCE


def _openai_responses(model_id: str) -> Model:
    from strands.models.openai_responses import OpenAIResponsesModel

    return OpenAIResponsesModel(model_id=model_id, client_args=_openai_client(f"openai-responses:{model_id}"))


def _openai_client(name: str) -> dict[str, Any]:
    from openai import Timeout

    client_args = {"max_retries": 0, "timeout": Timeout(_READ_TIMEOUT, connect=_CONNECT_TIMEOUT)}
    if is_set("OPENAI_API_KEY"):
        return client_args
    if is_set("OPENAI_BASE_URL"):
        # The SDK insists on a key even for a local server that takes none.
        return client_args | {"api_key": "none"}
    raise no_key(name, "OPENAI_API_KEY", ", or OPENAI_BASE_URL for a server that takes no key")


def _bedrock(model_id: str) -> Model:
    import boto3  # type: ignore[import-untyped, unused-ignore]
    from botocore.config import Config  # type: ignore[import-untyped, unused-ignore]
    from strands.models.bedrock import BedrockModel

    session = boto3.Session(region_name=os.environ.get("AWS_REGION") or None)
    if not is_set("AWS_BEARER_TOKEN_BEDROCK") and session.get_credentials() is None:
        others = ", or AWS_PROFILE, or AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY"
        raise no_key(f"bedrock:{model_id}", "AWS_BEARER_TOKEN_BEDROCK", others)
    # A thread that waits for Bedrock's headers cannot be stopped, so this wait is shorter.
    config = Config(retries={"total_max_attempts": 1}, connect_timeout=_CONNECT_TIMEOUT, read_timeout=600)
    return _with_caching(BedrockModel(model_id=model_id, boto_session=session, boto_client_config=config))


def _gemini(model_id: str) -> Model:
    from strands.models.gemini import GeminiModel

    if not is_set("GEMINI_API_KEY", "GOOGLE_API_KEY", "GOOGLE_GENAI_USE_VERTEXAI"):
        raise no_key(f"gemini:{model_id}", "GEMINI_API_KEY", " or GOOGLE_API_KEY")
    return GeminiModel(model_id=model_id)


def _ollama(model_id: str) -> Model:
    from strands.models.ollama import OllamaModel

    return OllamaModel(None, model_id=model_id)  # With no host, the SDK reads OLLAMA_HOST.


def _llamacpp(model_id: str) -> Model:
    from strands.models.llamacpp import LlamaCppModel

    address = os.environ.get("LLAMACPP_BASE_URL") or "http://localhost:8080"
    return LlamaCppModel(
        address.rstrip("/").removesuffix("/v1"),  # Strands adds it.
        timeout=(_CONNECT_TIMEOUT, _READ_TIMEOUT),
        model_id=model_id,
        cache_config=CacheConfig(),
    )


def _litellm(model_id: str) -> Model:
    from litellm.utils import validate_environment
    from strands.models.litellm import LiteLLMModel

    # LiteLLM also lists settings that have defaults, such as addresses; only a key is surely needed.
    needs = validate_environment(model_id)
    keys = [variable for variable in needs["missing_keys"] if variable.endswith("_API_KEY")]
    if keys and not needs["keys_in_environment"]:
        raise no_key(f"litellm:{model_id}", keys[0])
    client_args = {"max_retries": 0, "timeout": _READ_TIMEOUT}
    return _with_caching(LiteLLMModel(model_id=model_id, client_args=client_args))


_GPT = ("gpt-6.1-terra", "gpt-6-luna")
PROVIDERS = {
    "anthropic": Provider(
        _anthropic, "anthropic", "ANTHROPIC_API_KEY", ("claude-sonnet-5-5", "claude-haiku-5-5")
    ),
    "openai": Provider(_openai, "openai", "OPENAI_API_KEY", _GPT),
    "openai-responses": Provider(_openai_responses, "openai", "OPENAI_API_KEY", _GPT),
    "bedrock": Provider(
        _bedrock,
        "bedrock",
        "AWS_BEARER_TOKEN_BEDROCK, or the AWS credentials (AWS_PROFILE, AWS_ACCESS_KEY_ID)",
        ("global.anthropic.claude-sonnet-5-5", "global.amazon.nova-2-lite-v1:0"),
    ),
    "gemini": Provider(
        _gemini, "gemini", "GEMINI_API_KEY or GOOGLE_API_KEY", ("gemini-3.8-flash", "gemini-3.5-flash-lite")
    ),
    "ollama": Provider(_ollama, "ollama", "OLLAMA_API_KEY", ("qwen3:8b",)),
    "llamacpp": Provider(
        _llamacpp, "llamacpp", "that the server was started without --api-key", ("default",)
    ),
    "litellm": Provider(
        _litellm,
        "litellm",
        "the variable that LiteLLM reads for this provider, such as MISTRAL_API_KEY or OPENAI_API_KEY",
        ("mistral/mistral-small-latest", "anthropic/claude-sonnet-5-5"),
    ),
}


def provider_of(model: Model) -> str | None:
    """The provider of any Strands model, or None where it is unknown."""
    modules = (cls.__module__.removeprefix("strands.models.") for cls in type(model).__mro__)
    names = (module.replace("_", "-") for module in modules)
    return next((name for name in names if name in PROVIDERS), None)


def identify(model: Model) -> tuple[str | None, str | None]:
    """The model's provider and its id, each None where it is unknown."""
    config = model.get_config()
    model_id = config.get("model_id") if isinstance(config, dict) else getattr(config, "model_id", None)
    return provider_of(model), model_id if isinstance(model_id, str) else None
