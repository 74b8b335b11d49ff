import threading

import pytest

from noircode.testing import Call, Say
from tests.harness import Chat, wait_for


def by_prompt(noir, **scripts):
    """Give each session the script that its first prompt names."""

    def reply(request):
        name = next(message["content"] for message in request["messages"] if message["role"] == "user")
        return scripts[name].pop(0)

    noir.model.fallback = reply


def delegate(prompt, agent="general"):
    return Call("subagent", agent=agent, description=f"Do {prompt}", prompt=prompt)


def test_children_run_side_by_side_and_their_cost_counts(noir):
    noir.configure(model="cost = { input = 2, output = 10, cache_read = 0.2 }")
    usage = {"prompt_tokens": 500, "completion_tokens": 10, "prompt_tokens_details": {"cached_tokens": 400}}
    gate = threading.Event()
    by_prompt(
        noir,
        go=[Say("", calls=[delegate("one"), delegate("two", "explore")], usage=usage), Say("Both.", usage=usage)],
        one=[Say([gate, "First answer."], usage=usage)],
        two=[Say([gate, "Second answer."], usage=usage)],
    )
    chat = noir.chat()
    prompt = chat.prompt()
    wait_for(lambda: len(noir.model.requests) == 3)
    gate.set()
    chat.wait(prompt)
    assert chat.results() == ["First answer.", "Second answer."]
    session = chat.get()
    assert (session["tokens"]["input"], session["tokens"]["cache"]["read"]) == (400, 1600)
    assert session["cost"] == pytest.approx(4 * (100 * 2 + 400 * 0.2 + 10 * 10) / 1e6)
    [project] = [row for row in noir.api.get("/api/stats")["project"] if row["name"] == str(noir.project)]
    assert (project["steps"], project["cost"]) == (4, pytest.approx(session["cost"]))


def test_a_childs_approval_surfaces_in_the_parent(noir):
    by_prompt(noir, go=[delegate("child"), "Done."], child=[Call("shell", command="touch made"), "Made."])
    chat = noir.chat()
    prompt, request = chat.prompt(), chat.asked()
    assert request["sessionID"] != chat.id
    assert chat.get("permission") == [request]
    assert noir.api.get("/api/session", {"parentID": "null"})[0]["waiting"] == [request["id"]]
    chat.reply(request)
    chat.wait(prompt)
    assert (noir.project / "made").exists()


def test_in_run_a_childs_request_is_refused_and_never_waits(noir):
    by_prompt(noir, go=[delegate("child"), "Done."], child=[Call("shell", command="touch made"), "Could not."])
    result = noir.cli("run", "go")
    assert (result.returncode, result.stdout) == (3, "Done.\n")


def test_an_interrupt_stops_them_all(noir):
    hang = Say(["a", threading.Event()])
    by_prompt(noir, go=[[delegate("one"), delegate("two")]], one=[hang], two=[delegate("three")], three=[hang])
    chat = noir.chat()
    chat.prompt()
    chat.events.wait("session.text.delta", 2)
    chat.post("interrupt")
    chat.events.wait("session.execution.interrupted", 4)


def test_the_plan_ban_is_inherited(noir):
    by_prompt(noir, go=[delegate("child"), "Done."], child=[Call("write", path="a.txt", content="x"), "Refused."])
    noir.chat(agent="plan").turn(auto=True)
    assert not (noir.project / "a.txt").exists()


def test_an_agents_own_tool_list_is_not_inherited(noir):
    (noir.project / ".noircode/agents").mkdir(parents=True)
    (noir.project / ".noircode/agents/boss.md").write_text("---\ndescription: Boss\ntools: subagent\n---\nDelegate.")
    by_prompt(noir, go=[delegate("child"), "Done."], child=[Call("write", path="a.txt", content="x"), "Written."])
    noir.chat(agent="boss").turn()
    assert [tool["function"]["name"] for tool in noir.model.requests[0]["tools"]] == ["subagent"]
    assert (noir.project / "a.txt").read_text() == "x"


def test_depth_is_bounded_and_an_unknown_agent_is_named(noir):
    by_prompt(noir, go=[delegate("a"), delegate("x", "nosuch"), "."], a=[delegate("b"), "."], b=[delegate("c"), "."])
    chat = noir.chat()
    chat.turn()
    deep, unknown = (failure["error"]["message"] for failure in chat.events.of("session.tool.failed"))
    assert "2 deep" in deep
    assert "general, explore" in unknown


def test_an_agents_denials_bind_its_subagents(noir):
    (noir.project / ".noircode/agents").mkdir(parents=True)
    (noir.project / ".noircode/agents/critic.md").write_text("---\npermission:\n  edit: deny\n---\nReview.")
    by_prompt(noir, go=[delegate("child"), "Done."], child=[Call("write", path="a.txt", content="x"), "Refused."])
    noir.chat(agent="critic").turn()
    assert not (noir.project / "a.txt").exists()


def test_a_switch_to_plan_binds_a_child_at_once_and_its_whole_answer_arrives(noir):
    gate = threading.Event()
    write = Say(["a", gate], calls=[Call("write", path="a.txt", content="x")])
    by_prompt(noir, go=[delegate("child"), "Done."], child=[write, Say("One half, ", finish="length"), "the other."])
    chat = noir.chat()
    prompt = chat.prompt()
    chat.events.wait("session.text.delta")
    chat.post("agent", agent="plan")
    gate.set()
    chat.wait(prompt)
    assert not (noir.project / "a.txt").exists()
    assert chat.results() == ["One half, the other."]


def test_the_time_limit_of_run_covers_its_subagents(noir):
    by_prompt(noir, go=[delegate("child")] * 50, child=[Say(["a", threading.Event()])] * 50)
    result = noir.cli("run", "--timeout", "0.5", "go")
    assert (result.returncode, "time limit" in result.stderr) == (1, True)
    assert len(noir.model.requests) <= 3


def test_a_follow_up_to_a_subagent_is_undone_with_the_prompt_that_started_it(noir):
    by_prompt(noir, go=[delegate("one"), "Done."], one=["First.", Call("write", path="later", content="x"), "Second."])
    chat = noir.chat()
    chat.turn()
    Chat(noir, chat.calls()[0]["metadata"]["sessionID"]).turn(text="more")
    assert (noir.project / "later").exists()
    chat.post("revert", "stage")
    assert not (noir.project / "later").exists()
