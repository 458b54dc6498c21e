"""What a model takes, and how slow it may be. Strands knows the hosted models; a local server is asked."""

from __future__ import annotations

import ipaddress
import logging
import os
import re
from typing import Any
from urllib.parse import urlparse

from strands.models import Model, ModelCapabilities, ModelInfo

from .providers import provider_of

logger = logging.getLogger(__name__)

#: Ollama sets memory aside for the whole window, so a model does not get all that it was trained for.
OLLAMA_WINDOW = 32_768
_ASK_SECONDS = 2


def takes_images(model: Model) -> bool | None:
    """Whether the model reads images, or None where that is unknown."""
    accepted = model.model_info.capabilities.accepted_mime_types
    return None if accepted is None else any(kind.startswith("image/") for kind in accepted)


def silence_limit(model: Model) -> float:
    """The seconds of silence after which a stream counts as stalled. A CPU is slow to read a prompt."""
    return 1800 if local_address(model) else 300


def local_address(model: Model) -> str | None:
    """The host and port of the model's server, if that is one that the user runs."""
    settings: Any = model
    match provider_of(model):
        case "ollama":
            return _host(settings.host or os.environ.get("OLLAMA_HOST") or "localhost:11434")
        case "llamacpp":
            return _host(settings.base_url)
        case "openai" | "openai-responses" | "litellm":
            address = settings.client_args.get("base_url") or os.environ.get("OPENAI_BASE_URL")
        case "anthropic":
            address = settings.client.base_url
        case _:
            return None
    return _host(address) if address and _is_private(str(address)) else None


def ask_server(model: Model) -> None:
    """Fill in the window and image support of an Ollama or llama.cpp model, unless they are set.

    Ollama is also told the window, or it would cut every prompt to 4,096 tokens in silence. This never
    raises: a server that does not answer leaves the model as it was.
    """
    try:
        match provider_of(model):
            case "ollama" if not _options(model).get("num_ctx"):
                _ask_ollama(model)
            case "llamacpp" if not _config(model).get("context_window_limit"):
                _ask_llamacpp(model)
    except Exception:
        logger.debug("The model's server did not describe it", exc_info=True)


def ollama_options(model: Model, trained: int | None = None, preset: int | None = None) -> dict[str, Any]:
    """An Ollama model's options with a window: the user's choice, if any, and at most `trained`."""
    variable = os.environ.get("OLLAMA_CONTEXT_LENGTH", "").strip()
    chosen = _config(model).get("context_window_limit") or preset or (variable.isdigit() and int(variable))
    window = chosen or OLLAMA_WINDOW
    return {"num_ctx": min(window, trained or window), **_options(model)}


def _ask_ollama(model: Any) -> None:
    import ollama

    with ollama.Client(model.host, **{**model.client_args, "timeout": _ASK_SECONDS}) as client:
        shown = client.show(_config(model)["model_id"])
    facts = shown.modelinfo or {}
    trained = facts.get(f"{facts.get('general.architecture')}.context_length")
    preset = re.search(r"^num_ctx\s+(\d+)", shown.parameters or "", re.MULTILINE)
    model.update_config(options=ollama_options(model, trained, int(preset[1]) if preset else None))
    if shown.capabilities:
        _set_vision(model, "vision" in shown.capabilities)


def _ask_llamacpp(model: Any) -> None:
    import httpx

    query = {"model": _config(model)["model_id"]}  # A server with several models needs it.
    answer = httpx.get(
        f"{model.base_url}/props", params=query, headers=model.client.headers, timeout=_ASK_SECONDS
    )
    facts = answer.raise_for_status().json()
    if window := facts["default_generation_settings"]["n_ctx"]:
        model.update_config(context_window_limit=window)
    if "modalities" in facts and not facts["modalities"].get("audio"):
        _set_vision(model, facts["modalities"]["vision"])


def _set_vision(model: Model, sees: bool) -> None:
    found = ModelInfo(capabilities=ModelCapabilities(accepted_mime_types=("image/*",) if sees else ()))
    model.update_config(model_info=ModelInfo.merge(found, _config(model).get("model_info")))


def _config(model: Model) -> dict[str, Any]:
    return dict(model.get_config())


def _options(model: Model) -> dict[str, Any]:
    return _config(model).get("options") or {}


def _host(address: object) -> str:
    """Without the scheme and path, or a password."""
    return str(address).split("://")[-1].partition("/")[0].rpartition("@")[2]


def _is_private(address: str) -> bool:
    host = urlparse(address).hostname or ""
    try:
        return ipaddress.ip_address(host).is_private
    except ValueError:
        return "." not in host or host.endswith((".local", ".internal"))
