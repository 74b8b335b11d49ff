"""Lay out the messages of a transcript, each only when it is looked at."""

from functools import lru_cache
from typing import TYPE_CHECKING, NamedTuple

from noircode.client.calls import summarise_call
from noircode.client.mentions import as_typed
from noircode.tui.render.code import output_lines
from noircode.tui.render.lines import (
    BLANK,
    Line,
    Span,
    indent,
    inset,
    prose,
    quoting,
    row,
    shorten,
    styled,
    width_of,
    wrap,
)
from noircode.tui.render.markdown import Markdown, markdown_lines
from noircode.tui.views import detail_of

if TYPE_CHECKING:
    from noircode.protocol.messages import (
        AssistantMessage,
        CompactionMessage,
        IdleMessage,
        Message,
        ShellMessage,
        ToolBlock,
        UserMessage,
    )

CACHED_MESSAGES = 300
PROMPT_LINES = 12
SHELL_LINES = 20


class Entry(NamedTuple):
    """A prompt, a paragraph of reasoning, a call: what blank lines set apart."""

    lines: list[Line]
    is_call: bool = False
    settled: int | None = None  # while it may change, how many lines will not

    def follows_closely(self, previous: Entry | None) -> bool:
        return previous is None or (self.is_call and previous.is_call and len(previous.lines) == 1)


class Layout:
    def __init__(self) -> None:
        self.width = 80
        self.details = False  # whether what can fold is open
        self._toggled: set[str] = set()
        self._entries: dict[str, list[Entry]] = {}
        self._growing: dict[str, Markdown] = {}

    def entries(self, message: Message) -> list[Entry]:
        entries = self._entries.pop(message["id"], None)
        self._entries[message["id"]] = entries = self._lay_out(message) if entries is None else entries
        if len(self._entries) > CACHED_MESSAGES:
            del self._entries[next(iter(self._entries))]
        return entries

    def forget(self, message_id: str) -> None:
        self._entries.pop(message_id, None)

    def resize(self, width: int) -> None:
        if width != self.width:
            self.width, self._entries, self._growing = width, {}, {}

    def toggle(self, key: str) -> None:
        """A key is a message's id, then a colon and a part of it."""
        self._toggled ^= {key}
        self.forget(key.rpartition(":")[0])

    def toggle_all(self) -> None:
        self.details, self._toggled, self._entries = not self.details, set(), {}

    def is_open(self, key: str) -> bool:
        return self.details != (key in self._toggled)

    def _lay_out(self, message: Message) -> list[Entry]:
        key, width = f"{message['id']}:", self.width
        match message["type"]:
            case "user":
                return [Entry(_prompt(message, width, key, self.is_open(key)))]
            case "assistant":
                return self._step(message)
            case "shell":
                lines = _clickable(_shell(message, width, self.is_open(key)), key)
                return [Entry(lines, settled=0 if message["status"] == "running" else None)]
            case "compaction":
                lines = _clickable(_compaction(message, width, self.is_open(key)), key)
                return [Entry(lines, settled=0 if message["status"] == "running" else None)]
            case "synthetic" if message.get("description"):
                return [Entry(wrap([(message["description"], "muted")], width, [("◇ ", "faint")]))]
            case "idle" if message["outcome"] != "succeeded":
                return [Entry(_ending(message, width))]
        return []

    def _step(self, message: AssistantMessage) -> list[Entry]:
        entries, content = [], message["content"]
        ended = "completed" in message["time"]
        for number, block in enumerate(content):
            key = f"{message['id']}:{number}"
            growing = not ended and "finish" not in message and number == len(content) - 1
            if block["type"] == "tool":
                lines = _clickable(_call(block, self.width, self.is_open(key), ended), key)
                done = ended or block["state"]["status"] in ("completed", "error")
                entries.append(Entry(lines, is_call=True, settled=None if done else 0))
            elif not block["text"].strip():
                continue
            elif block["type"] == "reasoning":
                lines = _reasoning(block["text"], self.width, self.is_open(key), growing)
                entries.append(Entry(_clickable(lines, key), settled=0 if growing else None))
            else:
                entries.append(self._text(key, block["text"], growing))
        if message.get("finish") == "length":
            entries.append(Entry(inset(prose("The reply reached the model's output limit.", self.width - 2, "warn"))))
        return entries

    def _text(self, key: str, text: str, growing: bool) -> Entry:
        if growing:
            markdown = self._growing.setdefault(key, Markdown(self.width, margin=2))
            return Entry(markdown.lines(text, growing=True), settled=markdown.settled)
        if begun := self._growing.pop(key, None):
            return Entry(begun.lines(text))
        return _finished_text(text, self.width)


@lru_cache(maxsize=8)
def _finished_text(text: str, width: int) -> Entry:
    """Kept, since its step is laid out again for each change to the calls that follow it."""
    return Entry(inset(markdown_lines(text, width - 2)))


def stack(entries: list[Entry], previous: Entry | None = None) -> list[Line]:
    lines: list[Line] = []
    for entry in entries:
        lines += [] if entry.follows_closely(previous) else [BLANK]
        lines += entry.lines
        previous = entry
    return lines


def _clickable(lines: list[Line], key: str) -> list[Line]:
    return [line._replace(target=key) for line in lines]


def _prompt(message: UserMessage, width: int, key: str, opened: bool) -> list[Line]:
    bar, text = [("▎ ", "accent")], as_typed(message).strip("\n")
    limit = None if opened else (PROMPT_LINES + 2) * width
    lines = wrap([(text[:limit], "bright")], width - 1, bar, bar, "raised") if text else []
    folds = len(lines) > PROMPT_LINES + 1
    if folds and not opened:
        lines[PROMPT_LINES:] = [row([*bar, (f"… {len(text):,} characters in all", "faint")], width, fill="raised")]
    if names := [file["name"] for file in message.get("files", [])]:
        lines += wrap([("+ " + ", ".join(names), "muted")], width - 1, bar, bar, "raised")
    return _clickable(lines, key) if folds else lines


def _reasoning(text: str, width: int, opened: bool, growing: bool) -> list[Line]:
    head = [("▾ " if opened else "▸ ", "faint"), ("Thinking" if growing else "Thought", "muted italic")]
    if opened:
        return [row(head, width), *inset(prose(text.strip(), width - 2, "faint italic"))]
    if growing:
        latest = text[text.rfind("\n", 0, -3 * width) + 1 :][-5000:].strip()
        return [row(head, width), *inset(prose(latest, width - 2, "faint italic")[-3:])]
    return [row([*head, ("  " + " ".join(text[: 2 * width].replace("**", "").split()), "faint italic")], width)]


def _call(call: ToolBlock, width: int, opened: bool, step_ended: bool) -> list[Line]:
    summary = summarise_call(call)
    if call["state"]["status"] in ("streaming", "running"):
        mark = ("○ ", "faint" if step_ended else "accent")
    else:
        mark = ("✗ ", "bad") if summary.failed else ("✓ ", "good")
    notes: list[Span] = [(f"  {summary.note}", "bad" if summary.failed else "faint")] if summary.note else []
    notes += [(f"  +{summary.additions}", "good")] if summary.additions else []
    notes += [(f" −{summary.deletions}", "bad")] if summary.deletions else []
    title = row([mark, (f"{summary.verb:<6} ", "bold"), (summary.subject, "muted")], width).spans
    return [row([*shorten(title, width - width_of(notes)), *notes], width), *inset(detail_of(call, width - 2, opened))]


def _shell(message: ShellMessage, width: int, opened: bool) -> list[Line]:
    status, code = message["status"], message.get("exit")
    note = {"timeout": "timed out", "killed": "stopped"}.get(status, f"exit {code}" if code else "")
    head = wrap([(message["command"], "bright"), (f"  {note}", "bad")], width, [("! ", "accent")], fill="raised")
    output = output_lines(message.get("output", {}).get("output", ""), width - 2, None if opened else SHELL_LINES)
    return [*head, *inset(output)]


def _compaction(message: CompactionMessage, width: int, opened: bool) -> list[Line]:
    if "error" in message:
        stopped = message["error"]["type"] == "interrupted"  # The turn's ending says so.
        return [] if stopped else failure(f"Compaction failed. {message['error']['message']}", width)
    label = " Compacting… " if message["status"] == "running" else " Conversation compacted "
    rule = row([("──", "edge"), (label, "muted"), ("─" * (width - len(label) - 2), "edge")], width)
    if not opened:
        return [rule]
    summary = markdown_lines(message["summary"], width - 2)
    return [rule, *inset(line._replace(spans=tuple(styled(line.spans, "muted"))) for line in summary)]


def _ending(message: IdleMessage, width: int) -> list[Line]:
    if "error" in message:
        advice = "Send a message to go on, or /model to try another."
        return failure(message["error"]["message"], width, advice * message["error"]["type"].startswith("provider"))
    reason = message.get("reason", "user")
    return wrap([("Interrupted" + ("" if reason == "user" else f" ({reason})"), "muted")], width, [("■ ", "warn")])


def failure(message: str, width: int, advice: str = "") -> list[Line]:
    """A message of several lines brings its own advice."""
    bar, (headline, _, rest) = [("▎ ", "bad")], message.strip().partition("\n")
    lines = wrap(quoting(headline, "bad"), width - 2)
    for line in (rest or advice).splitlines():
        hang = min(len(line) - len(line.lstrip(" -")), width // 2)  # A list item wraps under its own text.
        lines += wrap(quoting(line[hang:], "muted"), width - 2, [(line[:hang], "muted")])
    return indent(lines, bar, bar)
