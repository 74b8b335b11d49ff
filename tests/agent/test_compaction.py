import json
import random
from itertools import pairwise

import pytest

from noircode.testing import Call, Raw, Refuse, Say


def size(request):
    return len(json.dumps(request, separators=(",", ":"))) // 4


class Strict:
    """Refuses what a provider would: too many tokens, or a call without its result."""

    def __init__(self, model, window, reply, summary="The summary."):
        self.window, self.refused = window, 0
        model.fallback = lambda request: self.refusal(request) or reply(request)
        model.aside = lambda request: self.refusal(request) or summary

    def refusal(self, request):
        calls = [call["id"] for message in request["messages"] for call in message.get("tool_calls", [])]
        assert calls == [message["tool_call_id"] for message in request["messages"] if message["role"] == "tool"]
        if size(request) + request.get("max_tokens", 0) <= self.window:
            return None
        self.refused += 1
        return Refuse(400, {"error": {"code": "context_length_exceeded", "message": "Too long."}})


def write_files(project, count, lines):
    chance = random.Random(4)
    for number in range(count):
        (project / f"{number}.txt").write_text("a line of some file\n" * chance.randint(1, lines))


def test_a_thousand_steps_fit_a_small_window_and_keep_the_cache(noir):
    noir.configure(context=32_000)
    write_files(noir.project, 50, 120)
    steps = iter([*(Call("read", path=f"{number % 50}.txt") for number in range(1000)), "Done."])
    strict = Strict(noir.model, 32_000, lambda request: next(steps))
    chat = noir.chat()
    chat.turn(text="Read everything, word for word.")
    requests, compactions = noir.model.requests, chat.events.of("session.compaction.ended")
    assert (strict.refused, len(requests)) == (0, 1001)
    breaks = sum(new["messages"][: len(old["messages"])] != old["messages"] for old, new in pairwise(requests))
    assert 5 < breaks == len(compactions) < 60
    assert "Read everything, word for word." in str(requests[-1])
    assert len(chat.calls()) == 1000


def test_compacting_by_hand_always_summarises_and_streams(noir):
    chat = noir.chat()
    chat.turn("An old answer.", text="An old question.")
    chat.turn("A recent answer.", text="A recent question.")
    noir.model.aside = Say(["A short ", "summary."])
    result = noir.cli("api", "post", f"/api/session/{chat.id}/compact")
    chat.wait(json.loads(result.stdout)["data"]["id"])
    stages = [type.rpartition(".")[2] for type in chat.events.types() if ".compaction." in type]
    assert list(dict.fromkeys(stages)) == ["started", "delta", "ended"]
    chat.turn("ok")
    sent = str(noir.model.requests[-1])
    assert [words in sent for words in ("A short summary.", "A recent answer.", "An old answer.")] == [
        True,
        True,
        False,
    ]
    assert chat.messages("user")[0]["text"] == "An old question."
    chat.wait(chat.post("compact", focus="the parser")["id"])
    assert "the parser" in str(noir.model.asides[-1])


@pytest.mark.parametrize("summary", ["", Refuse(400)])
def test_a_failed_or_empty_summary_replaces_nothing(noir, summary):
    chat = noir.chat()
    chat.turn("An old answer.")
    chat.turn("A recent answer.")
    noir.model.aside = summary
    assert chat.wait(chat.post("compact")["id"])["type"] == "session.execution.failed"
    chat.events.wait("session.compaction.failed")
    chat.turn("ok")
    assert "An old answer." in str(noir.model.requests[-1])


def test_rules_todos_and_the_current_task_survive_word_for_word(noir):
    noir.configure("[limits]\nhistory_messages = 12")
    (noir.project / "AGENTS.md").write_text("Never use semicolons.")
    noir.model.aside = "ok"
    chat = noir.chat()
    chat.turn("Finished.", text="Task one.")
    steps = [Call("todo", items=[{"content": "Mend the lexer"}]), *(Call("glob", pattern=f"{n}*") for n in range(20))]
    chat.turn(*steps, "Done.", text="Task two.")
    assert len(chat.events.of("session.compaction.ended")) >= 2
    last = noir.model.requests[-1]["messages"]
    assert "Never use semicolons." in last[0]["content"]
    assert "Mend the lexer" in last[1]["content"]
    assert last[1]["content"].endswith("Task two.")
    assert "Task one." not in str(last)


@pytest.mark.parametrize("summary", ["The summary.", ""])
def test_history_far_larger_than_a_new_window_is_compacted(noir, summary):
    chat = noir.chat()
    for number in range(12):
        chat.turn("word " * 4000, text=f"Question {number}.")
    noir.configure(context=16_000)
    strict = Strict(noir.model, 16_000, lambda request: "It fits.", summary)
    chat.turn(text="The newest question.")
    assert strict.refused == 0
    assert len(noir.model.asides) > 3 if summary else "Question 0." in str(noir.model.requests[-1])
    assert noir.model.requests[-1]["messages"][-1]["content"] == "The newest question."


def test_an_overflow_error_compacts_and_goes_on(noir):
    chat = noir.chat()
    for _ in range(6):
        chat.turn("word " * 4000)
    strict = Strict(noir.model, 24_000, lambda request: "It fits.")
    chat.turn()
    assert strict.refused > 0
    assert size(noir.model.requests[-1]) < 24_000


def test_instructions_larger_than_the_window_stop_the_turn_and_are_named(noir):
    noir.configure(context=8000)
    (noir.project / "AGENTS.md").write_text("rule " * 7200)
    Strict(noir.model, 8000, lambda request: "Never reached.")
    assert "instructions" in noir.chat().turn(outcome="failed")["error"]["message"]
    assert len(noir.model.requests) + len(noir.model.asides) == 1


def test_an_output_limit_as_large_as_the_window_still_leaves_room(noir):
    noir.configure(context=8000, output=8000)
    strict = Strict(noir.model, 8000, lambda request: "Fine.")
    chat = noir.chat()
    chat.turn()
    chat.turn()
    assert (strict.refused, noir.model.asides) == (0, [])


@pytest.mark.parametrize(("window", "reads"), [(32_768, 3), (8192, 3), (4096, 1)])
def test_results_are_never_compacted_before_the_model_has_seen_them(noir, window, reads):
    noir.configure(context=window)
    (noir.project / "big.txt").write_text("a line of a large file\n" * 20_000)
    steps = iter([*([Call("read", path="big.txt", offset=step + 1)] * reads for step in range(5)), "Done."])
    strict = Strict(noir.model, window, lambda request: next(steps))
    noir.chat().turn()
    assert strict.refused == 0
    for request in noir.model.requests[1:]:
        results = [message["content"] for message in request["messages"] if message["role"] == "tool"]
        assert len(results) >= reads
        assert "a line of a large file" in results[-1]


def test_a_call_id_that_comes_again_after_a_compaction_is_a_new_call(noir):
    def run(command):
        call = {
            "index": 0,
            "id": "call_0",
            "function": {"name": "shell", "arguments": json.dumps({"command": command})},
        }
        return Raw(
            [f"data: {json.dumps({'choices': [{'delta': {'tool_calls': [call]}, 'finish_reason': 'stop'}]})}\n\n"]
        )

    noir.configure("[limits]\nhistory_messages = 6")
    chat = noir.chat()
    chat.turn(*(run(f"echo {number}") for number in range(12)), auto=True)
    assert chat.events.of("session.compaction.ended")
    assert [result.strip() for result in chat.results()] == [str(number) for number in range(12)]
