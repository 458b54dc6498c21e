"""What a model call costs, by the user's price or the list in genai-prices. Nothing is fetched."""

from __future__ import annotations

import functools
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from .keyless import KeylessModel
from .providers import provider_of
from .providers.description import id_of
from .usage import Tokens

if TYPE_CHECKING:
    from strands.models import Model


@dataclass(frozen=True)
class Price:
    #: The US dollars for one call's tokens. None for a model that is free.
    cost: Callable[[Tokens], float | None]
    #: What the user should know, where the price is an assumption.
    note: str = ""


FREE = Price(lambda tokens: None)


def given_price(per_input: float, per_output: float) -> Price:
    """From US dollars for a million tokens. Cached input costs as much as any other."""
    return Price(lambda tokens: (tokens.input * per_input + tokens.output * per_output) / 1e6)


def listed_price(model: Model) -> Price | None:
    """None where it is unknown."""
    provider = provider_of(model)
    if isinstance(model, KeylessModel) or provider.server == "own":
        return FREE
    if (model_id := id_of(model)) is None:
        return None
    return _listed(model_id, provider.seller(model), str(provider.address(model) or ""))


@functools.lru_cache(256)
def _listed(model_id: str, usual_seller: str | None, address: str) -> Price | None:
    from genai_prices.data_snapshot import get_snapshot

    prices, seller = get_snapshot(), None
    with suppress(LookupError):
        seller = prices.find_provider(None, None if address else usual_seller, address or None).id
    # On an unknown server, look for the maker: with no seller, genai-prices goes by the id.
    for candidate in [seller] if seller else [usual_seller, None]:
        for short_id in _without_prefixes(model_id):
            with suppress(LookupError):
                found, _ = prices.find_provider_model(short_id, None, candidate, None)
                note = "" if seller else f"at {found.name}'s list price"
                return Price(functools.partial(_cost, short_id, found.id), note)
    return None


def _without_prefixes(model_id: str) -> Iterator[str]:
    """A gateway's id, or a Bedrock ARN, has the listed one after a slash."""
    while model_id:
        yield model_id
        model_id = model_id.partition("/")[2]


def _cost(model_id: str, seller: str, tokens: Tokens) -> float:
    return _cost_in_minute(model_id, seller, tokens, int(time.time() // 60))


@functools.lru_cache(4096)
def _cost_in_minute(model_id: str, seller: str, tokens: Tokens, minute: int) -> float:
    """A batch of similar prompts repeats its counts. Some prices depend on the time of day."""
    import genai_prices

    usage: Any = genai_prices.Usage(
        input_tokens=tokens.input,
        output_tokens=tokens.output,
        cache_read_tokens=tokens.cache_read,
        cache_write_tokens=tokens.cache_write,
    )
    return float(genai_prices.calc_price(usage, model_id, provider_id=seller).total_price)
