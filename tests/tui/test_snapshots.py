"""Whole screens. `UPDATE_SNAPSHOTS=1` rewrites them."""

import os
from pathlib import Path

import pytest
from rich.color import ColorType

from noircode.testing import Call, Say
from noircode.tui.theme import Theme
from tests.tui.driving import piloted

pytestmark = pytest.mark.anyio
USAGE = {"prompt_tokens": 12_000, "completion_tokens": 400}
ANSWER = """## Done

The limit is now **five**, set in `retry.py`:

```python
LIMIT = 5
```

| Try | Wait |
|---|--:|
| first | 1 s |

1. Run the tests
2. See [the notes](https://example.com/notes)
"""


def check(name, screens):
    path, text = Path(__file__).with_name("snapshots") / f"{name}.txt", "\n".join(screens) + "\n"
    if os.environ.get("UPDATE_SNAPSHOTS"):
        path.write_text(text)
    assert text == path.read_text()


def colours(tui):
    styles = {segment.style for strip in tui.app.screen._compositor.render_strips() for segment in strip}
    return {colour for style in styles if style for colour in (style.color, style.bgcolor) if colour}


@pytest.mark.parametrize("size", [(80, 24), (160, 50)], ids=lambda size: "{}x{}".format(*size))
async def test_screens(noir, size):
    noir.configure('permissions = [{ action = "edit", resource = "*", effect = "ask" }]')
    (noir.project / "retry.py").write_text("import time\n\nLIMIT = 3\n")
    edit = Call("edit", path="retry.py", old="3", new="5")
    noir.model.play(
        Say("I'll look first.", reasoning="Find the limit.", calls=[Call("read", path="retry.py")], usage=USAGE),
        Say([], calls=[edit], usage=USAGE),
        Say(ANSWER, usage=USAGE),
    )
    async with piloted(noir, size) as tui:
        screens = [tui.text]
        await tui.ui.open(noir.chat(title="Raise the retry limit").id)
        await tui.send("Raise the retry limit")
        await tui.sees("to answer")
        screens.append(tui.text)
        await tui.press("tab", "enter")
        await tui.until(lambda: tui.turns and "to stop" not in tui.text)
        screens.append(tui.text)
        await tui.send("/theme")
        await tui.sees("Ink on paper")
        check("{}x{}".format(*size), [*screens, tui.text])


async def test_themes_change_every_colour(noir, monkeypatch):
    async with piloted(noir) as tui:
        dark = colours(tui)
        await tui.send("/theme light")
        await tui.sees("To keep it")
        assert not dark & colours(tui)
        await tui.send("/theme terminal")
        await tui.sees('"terminal"')
        assert {colour.type for colour in colours(tui)} == {ColorType.DEFAULT, ColorType.STANDARD}
    monkeypatch.setenv("NO_COLOR", "1")
    async with piloted(noir) as tui:
        assert not colours(tui)


@pytest.mark.parametrize("name", ["noir", "light"])
def test_text_is_legible_on_every_background(name):
    def luminance(colour):
        linear = [
            ((part + 0.055) / 1.055) ** 2.4 if part > 0.04045 else part / 12.92 for part in colour.triplet.normalized
        ]
        return 0.2126 * linear[0] + 0.7152 * linear[1] + 0.0722 * linear[2] + 0.05

    for role in (
        "",
        "muted",
        "faint",
        "accent",
        "good",
        "bad",
        "code",
        "keyword",
        "string",
        "number",
        "type",
        "comment",
    ):
        for fill in ("", "surface", "raised", "added", "removed"):
            style = Theme(name).style(f"{fill} {role}")
            low, high = sorted(map(luminance, (style.color, style.bgcolor)))
            assert high / low >= 4.5, (role, fill)
