"""From a name such as "openai:gpt-6.1-terra" to a Strands model, and back."""

from __future__ import annotations

import difflib
import os
from weakref import WeakKeyDictionary

from strands.models import Model

from ..patches.secret_strings import notice_secret_strings
from ..secrets import remember
from .keyless import KeylessModel
from .limits import ask_server
from .providers import PROVIDERS, UNKNOWN, provider_of
from .providers.description import id_of

#: The models that were built from names, and whether the key of each has been refused.
_is_refused: WeakKeyDictionary[Model, bool] = WeakKeyDictionary()


def resolve_model(model: Model | str | None) -> Model:
    """The model for a `model=` argument: itself, the one it names, that in NBTOOLS_MODEL, or the demo model.

    Raises:
        ValueError: The name is unknown, a key is missing, or a recording cannot be played.
        ImportError: The provider's SDK is not installed.
    """
    notice_secret_strings()
    if model is None:
        return _named(_configured() or "demo", " (from NBTOOLS_MODEL)")
    if isinstance(model, str):
        return _named(model.strip(), "")
    if isinstance(model, type) or not (hasattr(model, "stream") or hasattr(model, "default_model")):
        given = f"the class {model.__name__}" if isinstance(model, type) else type(model).__name__
        raise TypeError(
            f"model must be a Strands model or a name such as 'openai:gpt-6.1-terra', not {given}."
        )
    # A key in the client's own arguments is in no variable, and a server's error may quote it.
    remember(vars(model).get("client_args") or {})
    remember({"api_key": getattr(vars(model).get("client"), "api_key", None)})
    ask_server(model)
    return model


def default_notice(model_argument: Model | str | None) -> str | None:
    """How to pick a real model, if the demo model answers only because none was asked for."""
    if model_argument is not None or _configured():
        return None
    return (
        "No model was chosen, so the rule-based demo model answers. For a real one, set NBTOOLS_MODEL "
        "or pass model=, such as 'anthropic:claude-sonnet-5-5' or 'openai:gpt-6.1-terra'."
    )


def model_label(model: Model) -> str:
    """A short name to show, such as "openai:gpt-6.1-terra" or "demo (rule-based)"."""
    if isinstance(model, KeylessModel):
        return model.label
    return ":".join(filter(None, [provider_of(model).name or type(model).__name__, id_of(model)]))


def is_named(model: Model) -> bool:
    """Whether it is a provider's model that was built from a name, and so from the environment."""
    return provider_of(model) is not UNKNOWN and model in _is_refused


def note_refused_key(model: Model) -> None:
    if is_named(model):
        _is_refused[model] = True


def renew_refused_key(model: Model) -> None:
    """Give the model a client with the credentials that are there now, if its last ones were refused."""
    if _is_refused.get(model):
        fresh = vars(provider_of(model).build(id_of(model) or ""))
        vars(model).update({name: fresh[name] for name in ("client", "client_args") if name in fresh})
        _is_refused[model] = False


def _configured() -> str:
    return os.environ.get("NBTOOLS_MODEL", "").strip()


def _named(name: str, origin: str) -> Model:
    prefix, _, model_id = (part.strip() for part in name.partition(":"))
    prefix = prefix.lower()
    if name.lower() == "demo":
        from .demo.model import DemoModel

        return DemoModel()
    if prefix == "replay":
        from .replay.model import ReplayModel

        if not model_id:
            raise ValueError(f"'{name}'{origin} names no recording. Write it like 'replay:lesson.jsonl'.")
        return ReplayModel(model_id)
    if prefix not in PROVIDERS:
        raise ValueError(f"No model named '{name}'{origin}. {_advice(prefix, model_id)}")
    provider = PROVIDERS[prefix]
    if not (model_id := model_id or provider.default_id):
        raise ValueError(f"'{name}'{origin} names no model. Write it like '{prefix}:{provider.current[0]}'.")
    try:
        model = provider.build(model_id)
    except ImportError as error:
        raise ImportError(
            f"The model '{name}' needs a package that is not installed ({error}). "
            f'Run: pip install "strands-agents[{provider.extra}]" (in a notebook, write %pip for pip).'
        ) from error
    _is_refused[model] = False
    ask_server(model)
    return model


def _advice(prefix: str, model_id: str) -> str:
    close = difflib.get_close_matches(prefix, [*PROVIDERS, "replay"], n=1, cutoff=0.75)
    guess = f"Did you mean '{close[0]}:{model_id}'? " if close and model_id else ""
    return (
        f"{guess}Write provider:model, such as 'openai:gpt-6.1-terra', or use 'demo' or 'replay:FILE'. "
        f"The providers are {', '.join(PROVIDERS)}."
    )
