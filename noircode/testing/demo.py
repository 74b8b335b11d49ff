"""The tour: a small project with a bug, and a scripted model that fixes it with the real tools."""

import re
from collections.abc import Sequence
from pathlib import Path

from noircode.protocol.messages import Json
from noircode.testing.model import Call, Say, ScriptedModel

PROMPT = "The night fare test is failing. Find out why and fix it."
PAUSE_SECONDS = 0.04
_TESTS = "python -B -m unittest"
_BUG = "    return NIGHT_START <= hour < NIGHT_END\n"
_FIX = "    # The night wraps past midnight.\n    return hour >= NIGHT_START or hour < NIGHT_END\n"
_FILES = {
    "fares.py": f'''"""What a cab ride costs, in cents."""

FLAG_FALL, PER_KM = 300, 180
NIGHT_START, NIGHT_END = 22, 6


def is_night(hour: int) -> bool:
{_BUG}

def fare(km: float, hour: int) -> int:
    cents = FLAG_FALL + PER_KM * km
    return round(cents * 1.25 if is_night(hour) else cents)
''',
    "test_fares.py": """import unittest

from fares import fare


class Fares(unittest.TestCase):
    def test_day(self):
        self.assertEqual(fare(5, hour=14), 1200)

    def test_night(self):
        self.assertEqual(fare(5, hour=23), 1500)
""",
}
_CONFIG = """model = "demo/scripted-demo"
permissions = [
  {{ action = "shell", resource = "{tests}", effect = "allow" }},
  {{ action = "edit", resource = "*", effect = "ask" }},
]

[providers.demo]
api = "openai-chat"
base_url = "{url}"
api_key = "none"

[providers.demo.models.scripted-demo]
context = 200000
output = 8000
"""
_FIXED = """Fixed: both tests pass. A 5 km ride now costs:

| Hour | Before | After |
|---|--:|--:|
| 14:00 | $12.00 | $12.00 |
| 23:00 | $12.00 | **$15.00** |
"""
_NEXT = """
That is the tour. The model was **scripted**; the server, the tools and the edit were real. Try:

- `ctrl+o`, or a click on a call, to see its detail
- `!cat fares.py` to run a command yourself, and `ctrl+p` for every command
- `ctrl+d` to leave; then `noircode auth login` sets up a real model
"""
_OVER = "I am only a script, and it has ended. Leave with `ctrl+d`; `noircode auth login` sets up a real model."


def write_project(folder: Path) -> None:
    folder.mkdir(parents=True)
    for name, text in _FILES.items():
        (folder / name).write_text(text)


def config_for(model: ScriptedModel) -> str:
    return _CONFIG.format(url=model.url, tests=_TESTS)


def tour(pause: float = PAUSE_SECONDS) -> ScriptedModel:
    """What it says of the tests depends on what really happened."""

    def say(text: str, *calls: Call, reasoning: str = "") -> Say:
        words: Sequence[str] = re.findall(r"\S+\s*", text)
        return Say(words, pause, reasoning, calls)

    def conclude(request: Json) -> Say:
        results = [message["content"] for message in request["messages"] if message["role"] == "tool"]
        passed = re.search(r"^OK$", str(results[-1]), re.MULTILINE)
        return say((_FIXED if passed else "The test still fails, since the change was not made.\n") + _NEXT)

    model = ScriptedModel(
        say(
            "I'll run the tests first, to see the failure.",
            Call("shell", command=_TESTS),
            reasoning="Reproduce it before reading any code, then follow the assertion.",
        ),
        say("", Call("grep", pattern="is_night"), Call("read", path="fares.py")),
        say(
            "`is_night` wants an hour that is both **after 22 and before 6**, and no hour is. "
            "Edits ask first here: press `tab`, then `enter`.",
            Call("edit", path="fares.py", old=_BUG, new=_FIX),
        ),
        say("", Call("shell", command=_TESTS)),
        conclude,
    )
    model.fallback, model.aside = say(_OVER), "Fix the night fare (scripted demo)"
    return model
