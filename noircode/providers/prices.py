"""What a step costs."""

import time
from collections.abc import Sequence
from typing import NamedTuple

from noircode.protocol.messages import Tokens
from noircode.protocol.summary import token_counts

DAY = 86_400


class Price(NamedTuple):
    """USD per million tokens, and when that holds."""

    input: float
    output: float
    cache_read: float
    cache_write: float
    above: int = 0  # prompt tokens
    since: float = 0  # epoch seconds
    opens: int = 0  # seconds into the UTC day; the window may span midnight
    closes: int = DAY

    def holds_at(self, moment: float) -> bool:
        length = (self.closes - self.opens) % DAY or DAY
        return moment >= self.since and (moment - self.opens) % DAY < length


def in_force(prices: Sequence[Price], moment: float | None = None) -> list[Price]:
    """The tiers of the last card that holds. A card is a price for any prompt, then those for longer ones."""
    card: list[Price] = []
    for price in prices:
        if price.holds_at(time.time() if moment is None else moment):
            card = [*card, price] if price.above else [price]
    return card


def cost_of(tokens: Tokens, prices: Sequence[Price], moment: float | None = None) -> float | None:
    fresh, output, reasoning, read, write = token_counts(tokens)
    for price in reversed(in_force(prices, moment)):
        if not price.above or fresh + read + write > price.above:
            prompt = fresh * price.input + read * price.cache_read + write * price.cache_write
            return (prompt + (output + reasoning) * price.output) / 1e6
    return None
