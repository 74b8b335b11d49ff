"""`noircode models`"""

import json
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from noircode.cli import fail
from noircode.cli.commands import new_app
from noircode.client.api import Client
from noircode.protocol.messages import Json
from noircode.protocol.text import printable

app = new_app()
HEADINGS = ("MODEL", "CONTEXT", "USD/1M IN, OUT", "EFFORTS")


@app.command()
def models(
    text: Annotated[str, Argument(help="Only models whose name has this in it.", show_default=False)] = "",
    as_json: Annotated[bool, Option("--json")] = False,
) -> None:
    """List the models that are ready for use. A star marks the default."""
    client = Client(Path.cwd())
    ready = client.get("/api/model", client.location)
    found = [model for model in ready if text.lower() in _name(model).lower()]
    if as_json:
        print(json.dumps(found))
        return
    if not ready:
        fail("No model is set up. Run `noircode auth login`, or start Ollama, LM Studio, llama.cpp or vLLM.", 2)
    if not found:
        fail(f"No model has {text!r} in its name. `noircode auth list` shows the providers that have a key.")
    default = client.get("/api/model/default", client.location)
    rows = [(" ", *HEADINGS)]
    rows += [("*" if default and _name(model) == _name(default) else " ", *_columns(model)) for model in found]
    width = max(len(row[1]) for row in rows)
    for star, name, context, price, efforts in rows:
        print(f"{star} {name:{width}}  {context:>9}  {price:14}  {efforts}".rstrip())


def _name(model: Json) -> str:
    return printable(f"{model['providerID']}/{model['id']}")


def _columns(model: Json) -> tuple[str, str, str, str]:
    price = next((f"{cost['input']:.4g}, {cost['output']:.4g}" for cost in model["cost"]), "unknown")
    efforts = " ".join(variant["id"] for variant in model["variants"])
    return _name(model), f"{model['limit']['context']:,}", price, efforts
