"""What a model call cost, by the price list that ships with genai-prices. Nothing is fetched."""

from __future__ import annotations

import functools
import logging
import time
from typing import TYPE_CHECKING

from .providers import identify
from .usage import Tokens, count_tokens

if TYPE_CHECKING:
    from strands.models import Model
    from strands.types.event_loop import Usage

logger = logging.getLogger(__name__)

_SELLERS = {
    "anthropic": "anthropic",
    "openai": "openai",
    "openai-responses": "openai",
    "bedrock": "aws",
    "gemini": "google",
}


def cost(model: Model, usage: Usage) -> float | None:
    """The list price of one model call in US dollars, or None where it is unknown. It never raises."""
    try:
        return _list_price(model, usage)
    except Exception:
        logger.debug("No price for this model call", exc_info=True)
        return None


def _list_price(model: Model, usage: Usage) -> float | None:
    provider, model_id = identify(model)
    if not usage or model_id is None or provider not in (*_SELLERS, "litellm"):
        return None
    seller = _SELLERS.get(provider)
    if provider == "litellm" and "/" in model_id:
        route, _, model_id = model_id.partition("/")
        seller = _SELLERS.get(route, route)
    return _price(count_tokens(usage), model_id, seller, int(time.time() // 60))


@functools.lru_cache(4096)
def _price(counted: Tokens, model_id: str, seller: str | None, minute: int) -> float:
    """A batch of similar prompts repeats its counts. Some prices depend on the time of day."""
    import genai_prices

    tokens = genai_prices.Usage(
        input_tokens=counted.input,
        output_tokens=counted.output,
        cache_read_tokens=counted.cache_read,
        cache_write_tokens=counted.cache_write,
    )
    return float(genai_prices.calc_price(tokens, model_id, provider_id=seller).total_price)
