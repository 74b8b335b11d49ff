"""A model's limits and prices: the user's word first, then the catalogue's, the server's, or a guess."""

from typing import NamedTuple

from noircode.config.providers import ModelSettings
from noircode.providers.account import Account
from noircode.providers.catalogue import Entry
from noircode.providers.families import family_of
from noircode.providers.prices import Price
from noircode.runtime.model import ModelInfo

LOCAL_CONTEXT = 32_768
LOCAL_OUTPUT = 32_768
FREE = (Price(0, 0, 0, 0),)


class Offer(NamedTuple):
    provider: str
    id: str
    name: str
    context: int
    output: int
    efforts: tuple[str, ...]
    images: bool
    prices: tuple[Price, ...]


def make_offer(account: Account, id: str, settings: ModelSettings, entry: Entry | None, served: int | None) -> Offer:
    family, entry, local = family_of(id), entry or Entry(id, id), account.preset.local
    context = settings.context or entry.context or served or (LOCAL_CONTEXT if local else ModelInfo.context)
    output = settings.output or min(LOCAL_OUTPUT if local else family.output, max(context // 4, 1))
    # A gateway to paid models may sit on llama.cpp's or vLLM's port, but it reports no loaded context.
    runs_here = local and (served or settings.context or account.name in ("ollama", "lmstudio"))
    prices = FREE if runs_here and not id.endswith("cloud") else entry.prices
    if cost := settings.cost:
        read, write = (cost.input if rate is None else rate for rate in (cost.cache_read, cost.cache_write))
        prices = (Price(cost.input, cost.output, read, write),)
    images = family.images if settings.images is None else settings.images
    return Offer(account.name, id, entry.name, context, output, family.efforts, images, prices)
