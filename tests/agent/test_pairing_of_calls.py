from noircode.testing import Call
from tests.agent.test_compaction import Strict


def test_cancelled_calls_stay_paired_through_two_compactions(noir):
    Strict(noir.model, 1_000_000, lambda request: "Fine.")
    chat = noir.chat()
    chat.turn("An old answer.")
    noir.model.play([Call("shell", command=command) for command in ("echo one", "sleep 60", "echo three")])
    prompt = chat.prompt(options={"auto": True})
    chat.events.wait("session.shell.started", 2)
    chat.post("interrupt")
    chat.wait(prompt)
    for _ in range(2):
        assert chat.wait(chat.post("compact")["id"])["type"] == "session.execution.succeeded"
    chat.turn(text="Go on.")
    assert len(chat.events.of("session.compaction.ended")) == 2
    assert chat.messages("assistant")[-1]["content"] == [{"type": "text", "text": "Fine."}]
