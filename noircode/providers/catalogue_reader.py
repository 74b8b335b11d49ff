"""The child process of `catalogue`: reads `[provider, models]` and prints their entries."""

import json
import sys
from collections.abc import Iterator
from datetime import UTC, datetime, time
from decimal import Decimal
from typing import Any

from genai_prices import types
from genai_prices.data_snapshot import get_snapshot

from noircode.providers.families import NOT_FOR_CODING
from noircode.providers.prices import Price


def entries(provider_name: str, wanted: list[str] | None) -> Iterator[list[Any]]:
    snapshot, by_url = get_snapshot(), "://" in provider_name
    try:
        provider = snapshot.find_provider(None, *((None, provider_name) if by_url else (provider_name, None)))
    except LookupError:
        return
    if wanted is None:
        models = {model.id: model for model in provider.models if _is_offered(provider.id, model)}
    else:
        found = ((id, provider.find_model(id.lower(), all_providers=snapshot.providers)) for id in wanted)
        models = {id: model for id, model in found if model}
    for id, model in models.items():
        yield [id, model.name or id, model.context_window, list(_prices(model))]


def _is_offered(provider: str, model: types.ModelInfo) -> bool:
    if model.deprecated or not model.context_window or NOT_FOR_CODING.search(model.id):
        return False
    if not model.is_match(model.id.lower()):  # the id of a family, which is no model's name
        return False
    # Google's list includes what only Vertex serves, and OpenRouter's has short aliases.
    return {"google": model.id.startswith("gemini"), "openrouter": "/" in model.id}.get(provider, True)


def _prices(model: types.ModelInfo) -> Iterator[Price]:
    listed = model.prices if isinstance(model.prices, list) else [types.ConditionalPrice(prices=model.prices)]
    for conditional in listed:
        card = conditional.prices
        if card.input_mtok is None or card.output_mtok is None:
            continue
        rates = [card.input_mtok, card.output_mtok]
        rates += [card.input_mtok if rate is None else rate for rate in (card.cache_read_mtok, card.cache_write_mtok)]
        starts = {tier.start for rate in rates if isinstance(rate, types.TieredPrices) for tier in rate.tiers}
        for above in sorted({0, *starts}):
            input, output, read, write = (_rate(rate, above) for rate in rates)
            yield Price(input, output, read, write, above, **_when(conditional.constraint))


def _rate(rate: Decimal | types.TieredPrices, above: int) -> float:
    if not isinstance(rate, types.TieredPrices):
        return float(rate)
    return float(next((tier.price for tier in reversed(rate.tiers) if tier.start <= above), rate.base))


def _when(constraint: object) -> dict[str, int]:
    if isinstance(constraint, types.StartDateConstraint):
        return {"since": int(datetime.combine(constraint.start_date, time(), UTC).timestamp())}
    if isinstance(constraint, types.TimeOfDateConstraint):
        return {"opens": _second(constraint.start_time), "closes": _second(constraint.end_time)}
    return {}


def _second(moment: time) -> int:
    return int(datetime.combine(datetime.fromtimestamp(0, UTC), moment, moment.tzinfo or UTC).timestamp())


if __name__ == "__main__":
    json.dump(list(entries(*json.load(sys.stdin))), sys.stdout)
