"""What the catalogue does not know of a model: its output limit and how it reasons."""

import re
from typing import NamedTuple


class Family(NamedTuple):
    output: int = 8_192
    efforts: tuple[str, ...] = ()
    budgeted: bool = False  # thinking is set in tokens, not by a level
    images: bool = True


LOW_TO_HIGH = ("low", "medium", "high")
LOW_TO_MAX = (*LOW_TO_HIGH, "xhigh", "max")
THINKING_BUDGETS = {"minimal": 1_024, "low": 2_048, "medium": 8_192, "high": 24_576}
NOT_FOR_CODING = re.compile(
    r"embed|tts|whisper|transcribe|audio|image|realtime|live|moderation|guard|ocr|voice|voxtral|orpheus"
    r"|banana|robotics|omni|decision|sora|dall-e|genie|veo-|babbage|davinci|:batch|^ft:"
)

# The first match wins.
_FAMILIES = {
    r"claude-(2|3-(haiku|sonnet|opus))": Family(4_096),
    r"claude-3[-.]5": Family(8_192),
    r"claude-opus-4([-.][01]\b|-\d{8}|$)": Family(32_000, LOW_TO_HIGH, budgeted=True),
    r"claude-(3[-.]7|\w+-4([-.][05]\b|-\d{8}|$))": Family(64_000, LOW_TO_HIGH, budgeted=True),
    r"claude-\w+-4[-.]6": Family(64_000, (*LOW_TO_HIGH, "max")),
    r"claude-": Family(128_000, LOW_TO_MAX),
    r"gpt-oss": Family(32_768, LOW_TO_HIGH, images=False),
    r"gpt-4\.1": Family(32_768),
    r"gpt-4o|gpt-.*-chat": Family(16_384),
    r"gpt-[34]": Family(4_096),
    r"gpt-5|(^|/)o[134]\b": Family(100_000, LOW_TO_HIGH),
    r"gpt-\d": Family(128_000, LOW_TO_MAX),
    r"gemini-(1|2\.0)": Family(8_192),
    r"gemini-2\.5": Family(65_536, LOW_TO_HIGH, budgeted=True),
    r"gemini-4-carbon": Family(32_768, LOW_TO_HIGH),
    r"gemini-": Family(65_536, LOW_TO_HIGH),
    r"deepseek-(v4|flash)": Family(128_000, ("low", "high", "max"), images=False),
    r"grok-|mistral-(large-4|5)|qwen3|kimi|glm-": Family(32_768),
}


def family_of(model: str) -> Family:
    name = model.lower()
    return next((family for pattern, family in _FAMILIES.items() if re.search(pattern, name)), Family())
