"""What a failed model call means: whether to try again, when, and what to tell the user."""

from __future__ import annotations

import contextlib
import functools
import json
import math
import re
import time
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from email.utils import parsedate_to_datetime
from typing import TYPE_CHECKING, Any, Literal

from strands.types.exceptions import (
    ContextWindowOverflowException,
    MaxTokensReachedException,
    ModelNetworkException,
    ModelThrottledException,
)

from ..secrets import mask, mask_all
from ..transcript.failures import EXPLANATION
from .keyless import KeylessModel
from .limits import local_address
from .names import is_named, model_label
from .providers import provider_of
from .providers.description import id_of

if TYPE_CHECKING:
    from strands.models import Model

FailureKind = Literal["transient", "too_long", "no_images", "rejected", "no_reply", "permanent", "unknown"]

_QUOTED_CHARACTERS = 300
#: The attribute of an exception that holds what it means.
_FAILURE = "nbtools_failure"
_KEY_REFUSED = "did not accept the key"
_SDKS = {"anthropic", "botocore", "google", "litellm", "ollama", "openai", "strands"}
_TRANSPORTS = {"aiohttp", "botocore", "httpcore", "httpcore2", "httpx", "httpx2", "urllib3"}


def _words(*patterns: str) -> re.Pattern[str]:
    return re.compile("|".join(patterns), re.IGNORECASE)


# Statuses alone mislead: Gemini answers a wrong key with 400, and a 429 can mean three things.
_NO_CREDIT = _words(
    "insufficient_quota", "credit balance", r"quotaId\W+\w*PerDay", "tokens per day", "usage limit"
)
_TOO_LARGE = _words("request.too.large", "payload size exceeds")
_WRONG_KEY = _words(
    "API key (not valid|expired)", "UnrecognizedClient", "ExpiredToken", "InvalidSignature", "NoCredentials"
)
_NO_SUCH_MODEL = _words(
    "model_not_found", "model identifier is invalid", r"\bmodel\b.{0,100} not found", "end of its life"
)
_NO_IMAGES = _words(
    r"(n't|not) support.{0,30}\b(image|vision)",
    r"\bimage\w*.{0,30}(not|only) supported",
    "required for image input",
    "not a multimodal model",
    r"(not|unable to) process (input )?image",
    r"(unsupported|invalid) image",
    r"\bimage(:| exceeds| does not match| dimensions)",
)
_BUSY = _words(
    "overloaded", "server_error", "api_error", "ServiceUnavailable", "InternalServer", "ModelStream"
)
_NEEDS_RESPONSES = _words("Function tools with reasoning_effort are not supported")
_BROKEN_CALL = _words("error parsing tool call")
_NETWORK = _words(
    "Connect", "Timeout", "Protocol", "Network", "Payload", "IncompleteRead", "ResponseStreaming"
)
_NOT_CONNECTED = _words("ConnectError", "ConnectionRefused", "ConnectorError", "EndpointConnection")
_WAIT_IN_WORDS = re.compile(r"(?:retryDelay\W+|try again in |retry in )(?:(\d+)m(?!s))?([\d.]+)(m?s)\b")


@dataclass(frozen=True)
class ModelFailure:
    """Why a model call failed. `wait` is the seconds that the provider asks for.

    A "transient" failure may pass by itself, and a "permanent" one needs the user. "too_long", "no_images",
    "rejected" (a request) and "no_reply" (a refusal, or nothing) may be due to what was sent.
    """

    kind: FailureKind
    happened: str
    advice: str = ""
    wait: float | None = None
    is_rate_limit: bool = False
    #: An error inside the server or its client, which one particular text may bring about each time.
    is_crash: bool = False
    is_wrong_key: bool = False

    @property
    def message(self) -> str:
        return f"{self.happened} {self.advice}".rstrip()

    @property
    def is_about_content(self) -> bool:
        return self.kind in ("too_long", "no_images", "rejected", "no_reply")

    @property
    def may_be_about_content(self) -> bool:
        return self.is_about_content or self.is_crash


class BrokenReplyError(Exception):
    """The model's server took the request, but gave no whole reply."""

    def __init__(self, message: str, kind: FailureKind = "transient", advice: str = "Try again.") -> None:
        super().__init__(message)
        self.kind, self.advice = kind, advice


class StalledError(BrokenReplyError):
    """The server sent nothing for too long."""


def explain(error: BaseException, model: Model) -> ModelFailure:
    """What an exception out of a call to `model` means, however Strands wrapped it.

    The first answer stays with the exception, since Strands may give it another cause later.
    """
    chain = list(_chain(error))
    failure = next((vars(one)[_FAILURE] for one in chain if _FAILURE in vars(one)), None)
    vars(error)[_FAILURE] = failure = failure or _classify(chain, model)
    return failure


def _classify(chain: list[BaseException], model: Model) -> ModelFailure:
    name = model_label(model)
    for one in chain:
        if isinstance(one, BrokenReplyError):
            return ModelFailure(one.kind, f"{name} {one}", one.advice)
        if isinstance(one, MaxTokensReachedException):
            advice = "Ask for less at once, or build the model with a higher max_tokens."
            return ModelFailure("permanent", f"{name} reached its output limit in mid-reply.", advice)
    answer = _Answer.of(chain)
    kind, happened, advice = _diagnose(chain, answer, model)
    wait = answer.wait if kind == "transient" else None
    if kind == "transient" and isinstance(model, KeylessModel):
        kind = "unknown"  # There is no provider to recover, so it is not retried.
    is_crash = (answer.status == 500 or kind == "unknown") and not isinstance(model, KeylessModel)
    said = f"{name} {happened}: {_sentence(answer.words)}"
    return ModelFailure(kind, said, advice, wait, answer.status == 429, is_crash, happened == _KEY_REFUSED)


def label(error: BaseException, failure: ModelFailure, model: Model) -> None:
    """Have views and IPython show the failure's one line for a provider's error. Its type stays the same."""
    if isinstance(error, BrokenReplyError) or not isinstance(model, KeylessModel):
        vars(error)[EXPLANATION] = failure.message
        vars(error)["_render_traceback_"] = functools.partial(list, [failure.message])
        error.args = mask_all(error.args)  # A gateway may quote the key, and IPython saves this text.
        error.add_note(failure.message)


def _diagnose(chain: list[BaseException], answer: _Answer, model: Model) -> tuple[FailureKind, str, str]:
    def raised(*kinds: type[BaseException]) -> bool:
        return any(isinstance(one, kinds) for one in chain)

    status, text = answer.status, answer.text
    provider = provider_of(model)
    address = local_address(model)
    shorten = "Send less at once."
    if status == 402 or _NO_CREDIT.search(text):
        return "permanent", "is out of quota or credit", "Check the account's plan, or use another model."
    if status == 413 or _TOO_LARGE.search(text):
        return "too_long", "refused a request of this size", shorten
    if raised(ContextWindowOverflowException):
        return "too_long", "was sent more than its context window holds", shorten
    if status == 401 or _WRONG_KEY.search(text):
        check = provider.key if is_named(model) else "the key that the model was built with"
        return "permanent", _KEY_REFUSED, f"Check {check}, and try again."
    if _NEEDS_RESPONSES.search(text):
        return "permanent", "takes no tools at this address", "Use the Responses API: 'openai-responses:ID'."
    if _NO_IMAGES.search(text):
        return "no_images", "refused an image", "Leave it out, or use a model that reads images."
    if status == 404 or _NO_SUCH_MODEL.search(text):
        return "permanent", "was not found", _other_models(model, address)
    if status == 403:
        return "permanent", "is not open to this account", "Check the key's permissions and the region."
    if _BROKEN_CALL.search(text):
        return "transient", "wrote a tool call that cannot be read", "Try again."
    if status == 429:
        return "transient", "is limiting requests", "Try again shortly."
    if address and any(_NOT_CONNECTED.search(type(one).__name__) for one in chain):
        # It may be restarting, or may never have been started.
        return "unknown", f"cannot be reached at {address}", f"{provider.start}, or correct the address."
    if raised(ModelNetworkException) or any(_is_network(one, model) for one in chain):
        return "transient", "lost the connection", "Check the network, and try again."
    if status in (408, 409, 424) or status >= 500 or raised(ModelThrottledException):
        return "transient", "is failing or overloaded", "Try again shortly."
    if status >= 400:
        return "rejected", "refused the request", ""
    # An error in mid-stream has no status of its own.
    if _BUSY.search(text) or any(_package(one) == "ollama" for one in chain):
        return "transient", "failed in mid-reply", "Try again."
    return "unknown", "failed", ""


def _other_models(model: Model, address: str | None) -> str:
    provider, model_id = provider_of(model), id_of(model)
    if provider.not_found or not provider.current:
        return provider.not_found.format(model_id) or "Check the model's name and the server's address."
    names = [f"'{provider.name}:{one}'" for one in provider.current if one != model_id]
    elsewhere = f" The server at {address} may have others." if address else ""
    return f"Check the name; current models include {' and '.join(names)}.{elsewhere}"


@dataclass(frozen=True)
class _Answer:
    """What the provider said. `words` are for the user, and `text` is all of it, codes included."""

    status: int
    words: str
    text: str
    wait: float | None

    @classmethod
    def of(cls, chain: list[BaseException]) -> _Answer:
        # Other code's exceptions may say "quota" or hold a status, and mean something else.
        theirs = [one for one in chain if _package(one) in _SDKS | _TRANSPORTS]
        bodies = [body for one in theirs if (body := _body(one))]
        text = " ".join(
            [*(f"{type(one).__name__} {getattr(one, 'code', '')} {one}" for one in theirs), *map(str, bodies)]
        )
        cause = next((one for one in chain if not hasattr(one, "original_exception")), chain[-1])
        plain = str(cause) if cause in theirs and str(cause) else f"{type(cause).__name__}: {cause}"
        words = next(filter(None, map(_message, reversed(bodies))), plain.rstrip(": "))
        # The innermost status is the server's own: LiteLLM makes up others.
        status = next(filter(None, map(_status, reversed(theirs))), 0)
        waits = [*(_header_wait(_headers(one)) for one in theirs), _spoken_wait(text)]
        return cls(status, words, text, next((wait for wait in waits if wait is not None), None))


def _chain(error: BaseException) -> Iterator[BaseException]:
    """An exception and those that it wraps, outermost first."""
    seen: set[int] = set()
    one: object = error
    while isinstance(one, BaseException) and id(one) not in seen:
        seen.add(id(one))
        if isinstance(one, BaseExceptionGroup):
            one = one.exceptions[0]
            continue
        yield one
        # These two drop the cause, and with it the response's headers.
        hidden = one.__context__ if _package(one) in ("litellm", "ollama") else None
        one = getattr(one, "original_exception", None) or one.__cause__ or hidden


def _package(error: BaseException) -> str:
    return type(error).__module__.partition(".")[0]


def _is_network(error: BaseException, model: Model) -> bool:
    if isinstance(error, ConnectionError | TimeoutError):
        return not isinstance(model, KeylessModel)
    names = (cls.__name__ for cls in type(error).__mro__)
    return _package(error) in _TRANSPORTS and any(map(_NETWORK.search, names))


def _status(error: BaseException) -> int:
    response = getattr(error, "response", None)
    if isinstance(response, dict):
        found = [response.get("ResponseMetadata", {}).get("HTTPStatusCode")]
    else:
        found = [getattr(error, name, None) for name in ("status_code", "code")]
        found.append(getattr(response, "status_code", None))
    return next((one for one in found if isinstance(one, int) and one >= 400), 0)


def _headers(error: BaseException) -> Mapping[str, str]:
    response = getattr(error, "response", None)
    if isinstance(response, dict):
        return dict(response.get("ResponseMetadata", {}).get("HTTPHeaders", {}))
    return getattr(response, "headers", None) or {}


def _body(error: BaseException) -> Any:
    response = getattr(error, "response", None)
    if isinstance(response, dict):
        return response.get("Error")
    if _package(error) in _TRANSPORTS and response is not None:
        with contextlib.suppress(RuntimeError, ValueError):  # It was not read, or is not JSON.
            return json.loads(response.text)
    return getattr(error, "body", None) or getattr(error, "details", None)


def _message(body: Any) -> str:
    if isinstance(body, dict):
        return _message(body.get("error") or body.get("message") or body.get("Message"))
    return body if isinstance(body, str) else ""


def _header_wait(headers: Mapping[str, str]) -> float | None:
    for name, unit in (("retry-after-ms", 0.001), ("retry-after", 1)):
        with contextlib.suppress(KeyError, ValueError):
            if math.isfinite(seconds := float(headers[name]) * unit):
                return max(0.0, seconds)
    with contextlib.suppress(KeyError, ValueError):
        return max(0.0, parsedate_to_datetime(headers["retry-after"]).timestamp() - time.time())
    return None


def _spoken_wait(text: str) -> float | None:
    with contextlib.suppress(ValueError):
        if found := _WAIT_IN_WORDS.search(text):
            return int(found[1] or 0) * 60 + float(found[2]) / (1000 if found[3] == "ms" else 1)
    return None


def _sentence(words: str) -> str:
    if re.search(r"<(!doctype|html)", words, re.IGNORECASE):
        return "the server sent a web page."
    line = " ".join(mask(words).split())
    if len(line) > _QUOTED_CHARACTERS:
        return line[:_QUOTED_CHARACTERS] + "…"
    return line if line.endswith((".", "!", "?")) else f"{line}."
