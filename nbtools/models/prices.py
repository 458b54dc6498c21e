"""What a model call cost, by the price list that ships with genai-prices. Nothing is fetched."""

from __future__ import annotations

import logging
from typing import TYPE_CHECKING

from .providers import identify

if TYPE_CHECKING:
    from strands.models import Model
    from strands.types.event_loop import Usage

logger = logging.getLogger(__name__)

_SELLERS = {"anthropic": "anthropic", "openai": "openai", "bedrock": "aws", "gemini": "google"}


def cost(model: Model, usage: Usage) -> float | None:
    """The list price of one model call in US dollars, or None where it is unknown. It never raises."""
    try:
        return _list_price(model, usage)
    except Exception:
        logger.debug("No price for this model call", exc_info=True)
        return None


def _list_price(model: Model, usage: Usage) -> float | None:
    provider, model_id = identify(model)
    if model_id is None or provider not in (*_SELLERS, "litellm"):
        return None
    seller = _SELLERS.get(provider)
    if provider == "litellm" and "/" in model_id:
        route, _, model_id = model_id.partition("/")
        seller = _SELLERS.get(route, route)

    import genai_prices

    read, written = usage.get("cacheReadInputTokens", 0), usage.get("cacheWriteInputTokens", 0)
    # Some providers count cached tokens in inputTokens and some do not; totalTokens always has them.
    counted = usage["inputTokens"] + usage["outputTokens"] == usage.get("totalTokens")
    tokens = genai_prices.Usage(
        input_tokens=usage["inputTokens"] + (0 if counted else read + written),
        output_tokens=usage["outputTokens"],
        cache_read_tokens=read,
        cache_write_tokens=written,
    )
    return float(genai_prices.calc_price(tokens, model_id, provider_id=seller).total_price)
