"""Say in one line what a tool call is about."""

from collections.abc import Mapping

from noircode.protocol.text import printable

_TELLING_ARGUMENTS = ("command", "description", "pattern", "path", "url", "query", "id", "name")


def call_subject(arguments: object) -> str:
    if not isinstance(arguments, Mapping):
        return ""
    subject = next((arguments[key] for key in _TELLING_ARGUMENTS if isinstance(arguments.get(key), str)), "")
    return " ".join(printable(subject[:2000]).split())
