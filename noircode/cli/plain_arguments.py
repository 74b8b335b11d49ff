"""Read arguments that need no conversion. typer checks all with pydantic, which takes as long to load as a `run`."""

import inspect
from collections.abc import Callable
from typing import Any, get_args

from typer.models import OptionInfo


def plain_arguments(command: Callable[..., object], arguments: list[str]) -> dict[str, Any] | None:
    """The command's keywords. None if there is more than switches, text and words: typer is to read those."""
    switches, texts, words = dict[str, str](), dict[str, str](), None
    for name, parameter in inspect.signature(command).parameters.items():
        kind, info = get_args(parameter.annotation)
        if not isinstance(info, OptionInfo):
            words = name if kind == list[str] | None else None
        elif kind in (bool, str | None):
            # In an annotation, typer keeps an option's first spelling as its `default`.
            spellings = (
                spelling for spelling in (info.default, *(info.param_decls or ())) if isinstance(spelling, str)
            )
            (switches if kind is bool else texts).update(dict.fromkeys(spellings, name))
    found: dict[str, Any] = {}
    rest = iter(arguments)
    for argument in rest:
        if argument in switches:
            found[switches[argument]] = True
        elif argument in texts and (text := next(rest, None)) is not None:
            found[texts[argument]] = text
        elif words and not argument.startswith("-"):
            found.setdefault(words, []).append(argument)
        else:
            return None
    return found
