"""Titles, cost, search, export and import."""

import json

import pytest

from noircode.client.errors import ApiError
from noircode.testing import Call, Say
from tests.harness import Chat, wait_for


def test_a_session_is_named_at_once_and_by_the_model_after_its_turn(noir):
    chat = noir.chat(title=None)
    noir.model.aside = '"Parser repair."'
    noir.model.play(lambda request: chat.get()["title"])
    chat.turn(text="Please fix\nthe parser")
    assert chat.events.wait("session.text.ended")["text"] == "Please fix the parser"
    assert chat.events.wait("session.renamed")["title"] == "Parser repair"
    assert chat.events.types().index("session.renamed") > chat.events.types().index("session.execution.succeeded")


def test_a_spending_cap_stops_the_turn_until_it_is_raised(noir):
    noir.configure(model="cost = { input = 1000, output = 0 }")
    noir.model.fallback = Say("", calls=[Call("glob", pattern="*")], usage={"prompt_tokens": 1000})
    chat = noir.chat()
    chat.call("PATCH", body={"budget": 2.5})
    assert "$3.00 of its $2.50" in chat.turn(outcome="failed")["error"]["message"]
    result = noir.cli("run", "-s", chat.id, "--budget", "4", "go")
    assert (result.returncode, "$4.00 of its $4.00" in result.stderr) == (1, True)
    assert "$4.00" in noir.cli("stats", "--by", "project").stdout


def test_an_unknown_price_is_not_zero(noir):
    chat = noir.chat()
    assert "price is unknown" in chat.turn(Call("glob", pattern="*"), outcome="failed", budget=1)["error"]["message"]
    assert chat.get("usage")["unpriced"]
    assert "unknown" in noir.cli("stats").stdout


def test_usage_shows_what_fills_the_window(noir):
    (noir.project / "big.txt").write_text("some words\n" * 1500)
    chat = noir.chat()
    cached = {"prompt_tokens": 9000, "prompt_tokens_details": {"cached_tokens": 6000}}
    chat.turn(Say("", calls=[Call("read", path="big.txt")], usage={"prompt_tokens": 3000}), Say("ok", usage=cached))
    usage = chat.get("usage")
    assert max(usage["parts"], key=lambda part: part["tokens"])["label"] == "Tool calls and results"
    assert sum(part["tokens"] for part in usage["parts"]) == pytest.approx(9000, abs=30)
    assert usage["cacheHitRate"] == 0.5


def test_search_finds_words_in_any_session_and_forgets_deleted_ones(noir):
    def found(query):
        return [hit["sessionID"] for hit in noir.api.get("/api/search", {"query": query})]

    first, second = noir.chat(), noir.chat()
    first.turn("The Tokenizer drops café.", text="雪山に登る")
    assert found("tokeni CAFE") == found("雪山") == [first.id]
    second.turn(Call("shell", command="echo tokenizer_v2"), auto=True)
    assert found("tokenizer") == [second.id, first.id]
    assert found('"unbalanced OR ( NEAR*') == found("- * '") == []
    assert "drops café" in noir.cli("session", "search", "drops").stdout
    first.call("DELETE")
    wait_for(lambda: found("tokenizer") == [second.id])


def test_an_export_imports_and_goes_on(noir):
    chat = noir.chat()
    chat.turn(Call("shell", command="echo '```'"), "An answer.", text="A question.", auto=True)
    markdown = noir.cli("session", "export", "--format", "markdown").stdout
    assert all(part in markdown for part in ("## You\n\nA question.", "````\n```\n````", "An answer."))
    exported = noir.cli("session", "export", chat.id).stdout
    (noir.project / "export.json").write_text(exported, encoding="utf-16")
    copy = Chat(noir, noir.cli("session", "import", "export.json").stdout.strip())
    assert copy.messages("assistant") == chat.messages("assistant")
    copy.turn()
    assert noir.model.requests[-1]["messages"][:4] == noir.model.requests[1]["messages"]
    broken = json.loads(exported)
    del broken["messages"][2]["content"][0]["state"]["content"]
    with pytest.raises(ApiError, match="no result"):
        noir.api.post("/api/session/import", {**broken, "location": {"directory": str(noir.project)}})
