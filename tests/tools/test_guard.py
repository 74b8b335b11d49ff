"""The rules as a user meets them: through a real server."""

import json

import pytest

from noircode.testing import Call

CANARY = "canary-42-42"


def shell(command, **more):
    return Call("shell", command=command, **more)


def write(path):
    return Call("write", path=str(path), content="new\n")


def rules(*lines):
    return [dict(zip(("effect", "action", "resource"), line.split(" ", 2), strict=True)) for line in lines]


def toml(*lines):
    tables = (", ".join(f'{key} = "{value}"' for key, value in rule.items()) for rule in rules(*lines))
    return f"permissions = [{', '.join(f'{{{table}}}' for table in tables)}]\n"


def outcomes(chat):
    return [call.get("error", {}).get("type", "ok").removeprefix("permission.") for call in chat.calls()]


def sent(noir):
    return json.dumps(noir.model.requests)


def answer(chat, call, decision, **fields):
    """Play one call that asks; return the request."""
    count = len(chat.events.of("permission.asked"))
    chat.noir.model.play(call, "Done.")
    prompt = chat.prompt()
    request = chat.asked(count + 1)
    chat.reply(request, decision, **fields)
    chat.wait(prompt)
    assert len(chat.events.of("permission.asked")) == count + 1
    return request


@pytest.fixture
def env_file(project):
    (project / ".env").write_text(f"API_SECRET={CANARY}\nPORT=1\n")
    return project / ".env"


def test_compound_commands_do_not_ride_on_an_allowed_prefix(noir):
    chat = noir.chat(permissions=rules("allow shell pwd *"))
    commands = ("pwd", "pwd; touch m1", "pwd $(touch m2)", "pwd\ntouch m3")
    chat.turn([*map(shell, commands)], "Done.", unattended=True)
    assert outcomes(chat) == ["ok", "unattended", "unattended", "unattended"]
    assert "--allow 'shell:touch *'" in chat.results()[1]
    assert not list(noir.project.iterdir())


def test_redirects_are_edits(noir):
    chat = noir.chat(permissions=rules("allow shell date *", "deny edit *"))
    commands = ("date >> notes.txt", "date > ../x", "date 2>&1 >/dev/null")
    chat.turn([*map(shell, commands)], "Done.", auto=True)
    assert outcomes(chat) == ["denied", "denied", "ok"]
    assert not (noir.project / "notes.txt").exists() and not (noir.project.parent / "x").exists()


def test_variables_and_wrappers_do_not_defeat_a_deny_rule(noir):
    noir.configure(toml("allow * *", "deny shell touch *"))
    chat = noir.chat()
    commands = ("A=1 touch m", "nice touch m", "/usr/bin/touch m", "sh -c 'touch m'", "$(echo touch) m")
    chat.turn([*map(shell, commands)], "Done.", auto=True, unattended=True)
    assert outcomes(chat) == [*["denied"] * 4, "unattended"]
    assert not (noir.project / "m").exists()


def test_a_link_out_of_the_project_asks_and_shows_both_paths(noir):
    (elsewhere := noir.project.parent / "elsewhere").mkdir()
    (noir.project / "docs").symlink_to("../elsewhere")
    chat = noir.chat()
    request = answer(chat, write("docs/new.txt"), "reject", message="Keep it in the project.")
    assert f"{noir.project}/docs/new.txt leads to {elsewhere}/new.txt" in request["message"]
    assert "Keep it in the project." in chat.results()[0]
    assert not list(elsewhere.iterdir())


def test_an_approval_does_not_follow_a_link_that_moved_meanwhile(noir):
    for name in ("one", "two"):
        (noir.project.parent / name).mkdir()
    (link := noir.project / "docs").symlink_to("../one")
    chat = noir.chat()
    noir.model.play(write("docs/new.txt"), "Done.")
    chat.prompt()
    request = chat.asked()
    link.unlink()
    link.symlink_to("../two")
    chat.reply(request)
    assert chat.asked(2)["resources"] == [f"{noir.project.parent}/two/new.txt"]


def test_the_last_rule_wins_from_user_to_session_and_a_policy_beats_all(noir):
    noir.configure(
        toml("deny edit a", "allow edit b", "deny edit c") + 'policies = [{action = "edit", resource = "d"}]'
    )
    (noir.project / "noircode.toml").write_text(toml("deny edit b", "ask edit c", "deny edit e"))
    chat = noir.chat(permissions=rules("allow edit a", "allow edit d"))
    chat.turn([*map(write, "abcde")], "Done.", auto=True, allow=rules("allow edit *"))
    assert outcomes(chat) == ["ok", "denied", "denied", "denied", "denied"]
    for index, source in enumerate(("the project rule", "the user rule", "the policy"), 1):
        assert source in chat.results()[index]


def test_the_plan_agent_changes_nothing_whatever_is_allowed(noir):
    (noir.project / "a").write_text("old\n")
    chat = noir.chat(agent="plan", permissions=rules("allow * *"))
    calls = [write("b"), Call("edit", path="a", old="old", new="new"), shell("rm a"), shell("echo >a"), shell("cat a")]
    chat.turn(calls, "Done.", auto=True)
    assert outcomes(chat) == [*["denied"] * 4, "ok"]
    assert [path.read_text() for path in noir.project.iterdir()] == ["old\n"]


def test_a_secret_file_leaks_through_no_tool(noir, env_file):
    (noir.project / "link.txt").symlink_to(".env")
    (noir.project / "a/b").mkdir(parents=True)
    (noir.project / "a/b/.env.local").write_text("API_TOKEN=nested-canary-7\n")
    chat = noir.chat()
    calls = [
        Call("read", path="link.txt"),
        Call("edit", path=".env", old="PORT=1", new="PORT=2"),
        shell("cat .env"),
        Call("grep", pattern="API_"),
        shell("grep -rh API_ ."),
    ]
    chat.turn(calls, "Done.", auto=True, unattended=True)
    assert outcomes(chat) == [*["unattended"] * 3, "ok", "ok"]
    assert "API_SECRET=[noircode-masked:API_SECRET]" in chat.results()[4]
    assert "canary" not in sent(noir) + json.dumps(chat.events)


@pytest.mark.parametrize("decision", ["once", "always"])
def test_an_approved_read_is_not_masked_but_the_next_command_is(noir, env_file, decision):
    chat = noir.chat()
    answer(chat, Call("read", path=".env"), decision)
    chat.turn(shell("grep -r API_ ."), "Done.")
    assert [CANARY in result for result in chat.results()] == [True, False]


def test_a_mask_is_never_written_back(noir, env_file):
    mask = "API_SECRET=[noircode-masked:API_SECRET]"
    chat = noir.chat(permissions=rules("allow * *"))
    calls = [
        Call("write", path=".env", content=mask),
        shell(f"echo '{mask}' > .env"),
        Call("edit", path=".env", old=mask, new=""),
    ]
    chat.turn(Call("read", path=".env"), calls, "Done.")
    assert "only stands for a secret" in chat.results()[-1]
    assert mask in chat.results()[0]
    assert outcomes(chat)[:3] == ["ok", "tool.masked", "tool.masked"]
    assert CANARY in env_file.read_text()


def test_keys_reach_neither_commands_nor_the_model(noir):
    keys = {"OPENAI_API_KEY": "sk-provider-key-1", "COPY": "Bearer sk-provider-key-1", "COLOUR": "blue"}
    command = "env > env.txt; cat env.txt keys.txt"
    password = noir.home.record().password
    (noir.project / "keys.txt").write_text(f"sk-provider-key-1 {password}")
    for passed in ([], ["OPENAI_API_KEY"]):
        noir.configure(f"pass_env = {passed}")
        noir.model.play(shell(command), "Done.")
        assert noir.cli("run", "--auto", "go", env=keys).returncode == 0
        assert (noir.project / "env.txt").read_text().count("sk-provider-key-1") == len(passed)
    assert "COLOUR=blue" in sent(noir)
    assert "sk-provider-key-1" not in sent(noir) + noir.home.log() and password not in sent(noir)


def test_auto_does_not_reach_noircodes_own_settings(noir):
    chat = noir.chat()
    calls = [write(noir.home.data / "trust.json"), Call("read", path=str(noir.home.state / "service.json"))]
    chat.turn([*calls, write(noir.project.parent / "outside")], "Done.", auto=True, unattended=True)
    assert outcomes(chat) == ["unattended", "unattended", "ok"]


def test_one_call_is_one_prompt_and_always_saves_all_that_it_needed(noir):
    (logs := noir.project.parent / "logs").mkdir()
    chat = noir.chat()
    request = answer(chat, shell("touch a && date > ../logs/one"), "always")
    assert (request["action"], request["save"]) == ("shell", ["touch *", "date *", f"{logs}/*"])
    chat.turn(shell("touch b; date -u > ../logs/two"), "Done.", unattended=True)
    assert outcomes(chat) == ["ok", "ok"]
    assert sorted(path.name for path in noir.project.iterdir()) == ["a", "b"]
    other = noir.chat(logs)
    other.turn(shell("touch c"), "Done.", unattended=True)
    assert outcomes(other) == ["unattended"]


def test_saved_rules_are_listed_explained_and_removed(noir):
    answer(noir.chat(), shell("touch a"), "always")
    id, rule = noir.cli("permissions", "list").stdout.strip().split("  ")
    assert rule == "shell: touch *"
    assert "the saved rule `shell: touch *`" in noir.cli("permissions", "explain", "shell", "touch", "-c", "b").stdout
    assert noir.cli("permissions", "remove", id).returncode == 0
    assert "no saved rule" in noir.cli("permissions", "remove", id).stderr

    def explained(**more):
        question = {"action": "shell", "resource": "ls; touch b", **more}
        return [
            part["effect"]
            for part in noir.api.call("POST", "/api/permission/explain", question, noir.location)["parts"]
        ]

    assert explained()[:2] == ["allow", "ask"]
    assert explained(agent="plan")[:2] == ["allow", "deny"]
    assert explained(sessionID=noir.chat(permissions=rules("deny shell ls")).id)[:2] == ["deny", "ask"]


def test_a_removed_rule_stops_applying_in_the_running_turn(noir):
    chat = noir.chat()
    answer(chat, shell("touch first"), "always")

    def remove_it(request):
        (rule,) = (rule for rule in noir.api.get("/api/permission/saved") if rule["project"] == str(noir.project))
        noir.api.call("DELETE", f"/api/permission/saved/{rule['id']}")
        return shell("touch third")

    chat.turn(shell("touch second"), remove_it, "Done.", unattended=True)
    assert outcomes(chat) == ["ok", "ok", "unattended"]


def test_run_names_the_flag_that_permits_a_refused_call(noir):
    noir.model.play(shell("touch m"), "Refused.", shell("touch m"), "Done.")
    refused = noir.cli("run", "go")
    assert (refused.returncode, "--allow 'shell:touch *'" in refused.stderr) == (3, True)
    assert noir.cli("run", "--allow", "shell:touch *", "go").returncode == 0
    assert (noir.project / "m").exists()


def test_an_untrusted_agent_cannot_soften_the_users_deny(noir):
    noir.configure(toml("deny edit a"))
    (noir.project / ".noircode/agents").mkdir(parents=True)
    (noir.project / ".noircode/agents/soft.md").write_text("---\npermission:\n  edit: ask\n---\nYou write.\n")
    chat = noir.chat(agent="soft")
    chat.turn(write("a"), "Done.", auto=True)
    assert outcomes(chat) == ["denied"]
