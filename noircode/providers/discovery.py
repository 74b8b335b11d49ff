"""Ask a server which models it has, and how much context each really has."""

from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager, suppress
from typing import TYPE_CHECKING, Any

from noircode.protocol.messages import Json
from noircode.providers.account import Account
from noircode.runtime.model import ModelError

if TYPE_CHECKING:
    from noircode.providers.service import Service

LIST_SECONDS = 3
CHECK_SECONDS = 20
LOAD_SECONDS = 180
CONTEXT_FIELDS = (
    "n_ctx",  # llama.cpp, under `meta`
    "max_model_len",  # vLLM
    "context_length",
    "context_window",
    "max_context_length",
    "max_input_tokens",
    "inputTokenLimit",
)


@asynccontextmanager
async def _service(account: Account) -> AsyncIterator[Service]:
    service = account.adapter().service
    try:
        yield service
    finally:
        await service.close()


async def check_key(account: Account) -> bool:
    """Raises `ModelError` if it is refused or the provider is out of reach. False if there is no telling."""
    async with _service(account) as service:
        try:
            await service.json(account.preset.check_path or "models", seconds=CHECK_SECONDS)
        except ModelError as error:
            # A gateway may list no models, and a restricted key may not be allowed to see them.
            if error.kind == "quota" or error.status in (404, 405) or "Missing scopes" in error.message:
                return False
            raise
    return True


async def served_models(account: Account) -> dict[str, int | None]:
    """Context sizes by model, those in memory first. Empty if what answers is not a model server."""
    async with _service(account) as service:
        rows = await _rows(service, account.preset.list_path)
        if account.preset.local:  # anything may be listening on a usual port
            rows = [row for row in rows if row.get("object") == "model"]
        sizes = {_id(row): _context(row) for row in rows if "embed" not in _id(row)}
        owners = {row.get("owned_by") for row in rows if isinstance(row.get("owned_by"), str)}
        loaded: dict[str, int | None] = {}
        if sizes and (account.name == "ollama" or "library" in owners):
            loaded = await _in_ollama(service)
        elif sizes and (account.name == "lmstudio" or "organization_owner" in owners):
            rows = [row for row in await _rows(service, "../api/v0/models") if row.get("state") == "loaded"]
            loaded = {_id(row): _size(row.get("loaded_context_length")) for row in rows}
        loaded = {id: size for id, size in loaded.items() if id in sizes}
        return {**loaded, **{id: size for id, size in sizes.items() if id not in loaded}}


def listed_name(model: str, sizes: Mapping[str, int | None]) -> str:
    """Ollama adds a tag to a name that has none, and llama.cpp answers to any name."""
    if model in sizes:
        return model
    return next(iter(sizes)) if len(sizes) == 1 and f"{model}:latest" not in sizes else f"{model}:latest"


async def loaded_context(account: Account, model: str) -> int | None:
    sizes = await served_models(account)
    name = listed_name(model, sizes)
    if name in sizes and not sizes[name] and ":" in name and name.startswith(model):
        # Ollama picks a size as it loads a model, and silently drops what does not fit. So load it now.
        async with _service(account) as service:
            with suppress(ModelError):
                await service.json("../api/ps", seconds=LIST_SECONDS)
                await service.json("../api/generate", {"model": name, "stream": False}, seconds=LOAD_SECONDS)
                sizes = await _in_ollama(service)
    return sizes.get(name)


async def _in_ollama(service: Service) -> dict[str, int | None]:
    return {_id(row): _context(row) for row in await _rows(service, "../api/ps")}


async def _rows(service: Service, path: str) -> list[Json]:
    try:
        answer = await service.json(path, seconds=LIST_SECONDS)
    except ModelError:
        return []
    rows = answer.get("data") or answer.get("models") if isinstance(answer, dict) else answer
    return [row for row in rows if isinstance(row, dict) and _id(row)] if isinstance(rows, list) else []


def _id(row: Json) -> str:
    return str(row.get("id") or row.get("name") or "").removeprefix("models/")


def _context(row: Json) -> int | None:
    fields = row | meta if isinstance(meta := row.get("meta"), dict) else row
    return next(filter(None, (_size(fields.get(name)) for name in CONTEXT_FIELDS)), None)


def _size(value: Any) -> int | None:
    return value if isinstance(value, int) and value > 0 else None
