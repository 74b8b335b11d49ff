"""A model's name as people write it: `provider/model`, with `#effort` if they like."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from noircode.protocol.messages import ModelRef


def parse_model(name: str) -> ModelRef:
    rest, _, variant = name.strip().partition("#")
    provider, _, id = rest.partition("/")
    if not (provider and id):
        raise ValueError(f"Write the model as provider/model, not {name!r}. `noircode models` lists them.")
    ref: ModelRef = {"providerID": provider, "id": id}
    if variant:
        ref["variant"] = variant
    return ref


def model_name(ref: ModelRef) -> str:
    return f"{ref['providerID']}/{ref['id']}" + (f"#{ref['variant']}" if "variant" in ref else "")
