"""What a project asks to be trusted with, and why a call is decided as it is."""

from itertools import groupby
from pathlib import Path
from typing import TYPE_CHECKING

from noircode.protocol.text import spelled_out
from noircode.tui.render.lines import BLANK, Line, inset, prose, quoting, wrap

if TYPE_CHECKING:
    from noircode.protocol.messages import Json

_EFFECTS = {"allow": ("Runs unasked", "good"), "ask": ("Asks first", "warn"), "deny": ("Refused", "bad")}


def trust_lines(review: Json, width: int) -> list[Line]:
    state = "They are in effect until any of them changes." if review["trusted"] else "NoirCode works without them."
    lines = prose(f"These settings can run code as you and use your keys. {state}", width, "muted")
    some_accepted = any(item["accepted"] for item in review["items"])
    for file, items in groupby(review["items"], lambda item: Path(item["file"])):
        name = file.relative_to(review["project"]) if file.is_relative_to(review["project"]) else file
        lines += [BLANK, *prose(spelled_out(str(name)), width, "faint")]
        for item in items:
            changed = "  new or changed" if some_accepted and not item["accepted"] else ""
            lines += wrap([(spelled_out(item["key"]), "accent"), (changed, "warn")], width)
            lines += inset(prose(spelled_out(item["detail"]), width - 2, "bright"))
    return lines


def explanation_lines(explanation: Json, width: int) -> list[Line]:
    verdict, role = _EFFECTS[explanation["effect"]]
    lines = prose(verdict, width, f"{role} bold")
    for part in explanation["parts"]:
        lead = [(f"{part['effect']:7}", _EFFECTS[part["effect"]][1])]
        notes = ["--auto does not answer this"] * (part["effect"] == "ask" and not part["auto"])
        notes += [f"Always would save: {part['save']}"] * bool(part["save"])
        lines += [BLANK, *wrap([(f"{part['action']}  ", "faint"), (spelled_out(part["resource"]), "")], width, lead)]
        lines += inset(
            wrap([*quoting(part["reason"], "muted"), *((f"\n{note}", "muted") for note in notes)], width - 7), 7
        )
    return lines
