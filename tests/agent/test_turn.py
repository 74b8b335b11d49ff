import threading
from itertools import pairwise

from noircode.testing import Call, Raw, Refuse, Say
from tests.harness import wait_for


def in_order(expected, seen):
    remaining = iter(seen)
    return all(type in remaining for type in expected)


def test_a_turn_emits_the_documented_flow(noir):
    everything = noir.follow()
    chat = noir.chat()
    chat.turn(Say("Looking.", reasoning="Hm.", calls=[Call("shell", command="echo hi")]), "Done.", auto=True)
    everything.wait("session.execution.succeeded")
    flow = """created inbox.enqueued inbox.delivered execution.started instructions.updated step.started
        reasoning.delta text.delta tool.input.started tool.input.delta tool.input.ended tool.called shell.started
        shell.ended tool.success step.ended usage.recorded step.started text.delta text.ended step.ended
        usage.recorded execution.succeeded"""
    assert in_order([f"session.{name}" for name in flow.split()], everything.types())
    stored = [event["durable"]["seq"] for event in everything if "durable" in event]
    assert stored == list(range(len(stored)))
    assert "hi" in noir.model.requests[1]["messages"][-1]["content"]
    assert chat.get()["tokens"]["output"] == 20


def test_the_model_reads_edits_and_verifies(noir):
    (noir.project / "sum.py").write_text("print(1 - 1)\n")
    chat = noir.chat()
    edit = Call("edit", path="sum.py", old="1 - 1", new="1 + 1")
    chat.turn(Call("read", path="sum.py"), edit, Call("shell", command="python3 sum.py"), "Fixed.", auto=True)
    assert chat.results()[2].strip() == "2"


def test_steering_joins_the_turn_and_a_queued_prompt_waits(noir):
    chat, gate = noir.chat(), threading.Event()
    noir.model.play(Say(["a", gate], calls=[Call("glob", pattern="*")]), "first", "second")
    first = chat.prompt("start")
    chat.events.wait("session.text.delta")
    queued = chat.prompt("later", delivery="queue")
    chat.prompt("now", delivery="steer")
    regretted = chat.prompt("never", delivery="queue")
    assert [item["payload"]["text"] for item in chat.get("inbox")] == ["later", "now", "never"]
    chat.call("DELETE", "inbox", regretted)
    gate.set()
    chat.wait(first)
    chat.wait(queued)
    assert [message["text"] for message in chat.messages("user")] == ["start", "now", "later"]
    assert [request["messages"][-1]["content"] for request in noir.model.requests[1:]] == ["now", "later"]
    assert len(chat.events.of("session.execution.started")) == 2


def test_a_steering_prompt_does_not_inherit_auto(noir):
    chat, gate = noir.chat(), threading.Event()
    noir.model.play(Say(["a", gate]), Call("shell", command="touch made"))
    chat.prompt(options={"auto": True})
    chat.events.wait("session.text.delta")
    chat.prompt("and this")
    gate.set()
    assert chat.asked()["action"] == "shell"
    assert not (noir.project / "made").exists()


def test_a_repeated_prompt_id_runs_nothing(noir):
    chat = noir.chat()
    chat.wait(chat.prompt(id="msg_once"))
    assert chat.prompt(id="msg_once") == "msg_once"
    chat.turn("ok")
    assert len(noir.model.requests) == 2


def test_an_interrupt_keeps_the_text_so_far_but_never_replays_it(noir):
    chat = noir.chat()
    noir.model.play(Say(["half a sen", threading.Event()]))
    prompt = chat.prompt()
    chat.events.wait("session.text.delta")
    assert chat.post("interrupt") == {"interrupted": True}
    assert chat.wait(prompt)["type"] == "session.execution.interrupted"
    assert chat.messages("assistant")[0]["content"] == [{"type": "text", "text": "half a sen"}]
    chat.turn("ok")
    assert "half a sen" not in str(noir.model.requests[1])
    assert chat.post("interrupt") == {"interrupted": False}


def test_calls_keep_their_results_when_a_step_is_cancelled(noir):
    chat = noir.chat()
    noir.model.play([Call("shell", command=command) for command in ("echo one", "sleep 60", "touch late")])
    prompt = chat.prompt(options={"auto": True})
    chat.events.wait("session.shell.started", 2)
    chat.post("interrupt")
    chat.wait(prompt)
    chat.turn("ok")
    sent = noir.model.requests[1]["messages"]
    [asked] = [message["tool_calls"] for message in sent if "tool_calls" in message]
    assert [message["tool_call_id"] for message in sent if message["role"] == "tool"] == [call["id"] for call in asked]
    assert [state["status"] for state in chat.calls()] == ["completed", "error", "error"]
    assert not (noir.project / "late").exists()


def test_an_interrupt_ends_a_parked_turn_and_its_request(noir):
    chat = noir.chat()
    noir.model.play(Call("shell", command="touch made"))
    prompt = chat.prompt()
    chat.asked()
    chat.post("interrupt")
    assert chat.wait(prompt)["type"] == "session.execution.interrupted"
    assert chat.get("permission") == chat.get()["waiting"] == []


def test_a_rejection_reaches_the_model_with_its_reason(noir):
    chat = noir.chat()
    noir.model.play(Call("shell", command="touch made"))
    prompt = chat.prompt()
    chat.reply(chat.asked(), "reject", message="use a temp folder")
    chat.wait(prompt)
    assert "use a temp folder" in noir.model.requests[1]["messages"][-1]["content"]
    assert not (noir.project / "made").exists()


def test_bad_calls_are_explained_to_the_model(noir):
    chat = noir.chat()
    chat.turn([Call("nosuch"), Call("read", file="x")], "ok")
    unknown, invalid = chat.results()
    assert "no tool 'nosuch'" in unknown
    assert "path: Field required" in invalid


def test_a_provider_error_is_retried_on_the_same_model(noir):
    chat = noir.chat()
    cut = Raw(['data: {"choices":[{"delta":{"content":"half"}}]}\n\n'])
    noir.configure("[limits]\nretry_wait_ms = 10")
    chat.turn(Refuse(429, headers={"Retry-After": "0"}), cut, "whole")
    assert [retry["attempt"] for retry in chat.events.of("session.retry.scheduled")] == [1, 2]
    assert noir.model.requests[0] == noir.model.requests[2]
    assert [message["content"] for message in chat.messages("assistant")] == [[{"type": "text", "text": "whole"}]]


def test_retries_are_bounded_and_long_waits_name_the_reset_time(noir):
    noir.configure("[limits]\nmodel_retries = 1\nretry_wait_ms = 10")
    chat = noir.chat()
    assert "after 2 attempts" in chat.turn(Refuse(503), Refuse(503), outcome="failed")["error"]["message"]
    long_wait = Refuse(429, headers={"Retry-After": "900000"})
    assert "wait until 20" in chat.turn(long_wait, outcome="failed")["error"]["message"]
    assert chat.turn(Refuse(401), outcome="failed")["error"]["type"] == "provider.auth"
    assert len(noir.model.requests) == 4


def test_a_retry_countdown_can_be_interrupted(noir):
    chat = noir.chat()
    noir.model.play(Refuse(429, headers={"Retry-After": "200"}))
    prompt = chat.prompt()
    chat.events.wait("session.retry.scheduled")
    chat.post("interrupt")
    assert chat.wait(prompt)["type"] == "session.execution.interrupted"


def test_a_call_cut_off_by_the_output_limit_never_runs(noir):
    chat = noir.chat()
    noir.model.fallback = Say("", calls=[Call("write", path="half.txt", content="ha")], finish="length")
    assert chat.turn(outcome="failed")["error"]["type"] == "limit.output"
    assert not (noir.project / "half.txt").exists()


def test_a_repeated_failing_call_is_noticed_and_then_stopped(noir):
    chat = noir.chat()
    noir.model.fallback = Call("read", path="missing.txt")
    assert chat.turn(outcome="failed")["error"]["type"] == "limit.repeats"
    assert "failed 3 times" in noir.model.requests[3]["messages"][-1]["content"]


def test_a_limit_that_is_reached_says_so(noir):
    chat = noir.chat()
    noir.model.fallback = Call("glob", pattern="*")
    assert "2 steps" in chat.turn(outcome="failed", maxSteps=2)["error"]["message"]
    slow = Call("shell", command="sleep 60")
    assert "time limit" in chat.turn(slow, outcome="failed", auto=True, timeoutMs=300)["error"]["message"]


def test_each_request_extends_the_one_before(noir):
    (noir.project / "AGENTS.md").write_text("Use tabs.")
    chat = noir.chat(agent="plan")
    chat.turn(Call("glob", pattern="*"), "A plan.")
    (noir.project / "AGENTS.md").write_text("Use spaces.")
    chat.post("agent", agent="build")
    chat.turn("Built.")
    requests = noir.model.requests
    assert "Use tabs." in requests[0]["messages"][0]["content"]
    assert "Use spaces." in str(requests[2]["messages"][-1])
    for earlier, later in pairwise(requests):
        assert later["messages"][: len(earlier["messages"])] == earlier["messages"]
        assert later["tools"] == earlier["tools"]


def test_a_deleted_project_fails_the_turn_plainly(noir):
    chat = noir.chat()
    noir.project.rmdir()
    assert "is gone" in chat.turn(outcome="failed")["error"]["message"]
    wait_for(lambda: chat.get()["status"] == "idle")


def test_a_model_that_says_and_does_nothing_is_asked_once_more(noir):
    chat = noir.chat()
    chat.turn(Say("", reasoning="Only a thought."), "An answer.")
    assert chat.turn("", " ", outcome="failed")["error"]["type"] == "provider.empty"


def test_a_small_models_list_as_text_and_labelled_title_are_understood(noir):
    noir.model.aside = '**Title:** "Tidy up"'
    chat = noir.chat(title=None)
    chat.turn(Call("todo", items='[{"content": "Sweep"}]'), Call("todo", items="Sweep"), "ok")
    assert [call["status"] for call in chat.calls()] == ["completed", "error"]
    wait_for(lambda: chat.get()["title"] == "Tidy up")
