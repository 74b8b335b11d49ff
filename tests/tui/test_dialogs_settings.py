"""Keys, cost, search, trust and rules."""

import json
import random

import pytest

from noircode.protocol.summary import count_tokens
from noircode.testing import Call, Say
from noircode.tui.render.lines import cells
from noircode.tui.render.usage import context_lines
from tests.extending import Site, as_json, write
from tests.tui.driving import piloted

pytestmark = pytest.mark.anyio
LOOSENING = 'permissions = [{ action = "shell", resource = "%s", effect = "allow" }]'


def trusted(noir):
    return noir.api.get("/api/trust", noir.location)["trusted"]


async def test_the_first_run_offers_to_connect_and_asks_again_for_a_refused_key(noir):
    def models(request):
        good = request.headers["Authorization"] == "Bearer the-right-key"
        return as_json({"data": [{"id": "m1"}]}) if good else as_json({"error": {"message": "Bad key."}}, 401)

    with Site() as site:
        site.pages["/v1/models"] = models
        noir.home.config_file.write_text(f'[providers.acme]\nbase_url = "{site.url}/v1"\napi_key_env = "ACME_KEY"\n')
        async with piloted(noir) as tui:
            await tui.sees("Connect a model", "tab to connect")
            await tui.press("tab", *"acme", "enter")
            await tui.sees("API key for acme")
            await tui.send("a-wrong-key")
            await tui.sees("The key was not stored")
            await tui.paste("the-right-key\n")
            await tui.sees("•" * 13)
            await tui.press("enter")
            await tui.sees("Stored the key for acme.", "build · m1")
            assert "right-key" not in tui.text and not tui.ui.notices[0].error
            await tui.send("/disconnect")
            await tui.sees("key stored")
            await tui.press("enter")
            await tui.sees("Forget the key")
            await tui.press("down", "enter")
            await tui.sees("Forgot the key")


async def test_a_cap_holds_from_the_first_prompt_and_usage_is_shown(noir):
    noir.configure(context=100_000, model="cost = { input = 100, output = 0 }")
    usage = {"prompt_tokens": 20_000, "completion_tokens": 0, "prompt_tokens_details": {"cached_tokens": 15_000}}
    noir.model.play(Say("", calls=[Call("read", path=".")], usage=usage), "Went on.")
    async with piloted(noir) as tui:
        await tui.send("/budget 1,50")
        await tui.sees("is not an amount")
        await tui.press("ctrl+c")
        await tui.send("/budget $1.50")
        await tui.sees("stops at $1.50")
        await tui.turn()
        await tui.sees("$2.00 of its $1.50 cap")
        await tui.send("/context")
        await tui.sees("of 100k tokens (20%)", "█", "Tool definitions", "75%", "$2.00 of a $1.50 cap")
        await tui.press("escape")
        await tui.send("/stats 7")
        await tui.sees("The last 7 days", "local/scripted")
        await tui.press("escape")
        await tui.send("/budget 0")
        await tui.sees("has no cap")
        await tui.turn()
        await tui.sees("Went on.")


def test_the_context_bar_fills_its_row_exactly():
    chance = random.Random(4)
    for _ in range(200):
        parts = [{"label": "Part", "tokens": chance.choice([0, 1, chance.randrange(10**6)])} for _ in range(6)]
        limit, width = chance.randrange(1, 10**7), chance.randrange(20, 200)
        usage = {"used": sum(part["tokens"] for part in parts), "limit": limit, "compactAt": limit * 4 // 5}
        usage |= {"tokens": count_tokens(), "cacheHitRate": None, "cost": 0, "unpriced": False, "budget": None}
        lines = context_lines({**usage, "parts": parts}, width)
        assert cells(lines[1].text) == width and all(cells(line.text) <= width for line in lines)


async def test_search_opens_another_session_and_export_never_overwrites(noir):
    noir.chat(title="Zoo").turn("The quokka smiles.")
    write(noir.project / "mine.md", "mine")
    async with piloted(noir) as tui:
        await tui.send("/search quok")
        await tui.sees("Zoo", "quokka smiles")
        await tui.press("enter")
        await tui.sees("◆ Zoo", "The quokka smiles.")
        for name, reply in (("out.json", "Saved out.json"), ("out.md", "Saved out.md"), ("mine.md", "not saved")):
            await tui.send(f"/export {name}")
            await tui.sees(reply)
    assert json.loads((noir.project / "out.json").read_text())["info"]["title"] == "Zoo"
    assert "quokka" in (noir.project / "out.md").read_text() and (noir.project / "mine.md").read_text() == "mine"


async def test_trust_takes_a_deliberate_answer_and_is_asked_again_after_a_change(noir):
    write(noir.project / "noircode.toml", LOOSENING % "make *")
    async with piloted(noir, size=(100, 30)) as tui:
        await tui.sees("Trust this project?", "make *", "tab to review")
        await tui.press("enter", "right", "enter", "y", "tab", "y", "right", "y", "enter")
        await tui.sees("Not trusted, so")
        assert not trusted(noir) and tui.ui.draft == "y"
        await tui.press("ctrl+c")
        await tui.send("/trust")
        await tui.sees("Not now")
        await tui.press("right", "enter")
        await tui.sees("Trusted, until")
        await tui.loses("Not trusted")
        assert trusted(noir)
        write(noir.project / "noircode.toml", LOOSENING % "curl *")
        await tui.turn()
        await tui.sees("Trust this project?", "curl *")
        await tui.press("tab")
        await tui.sees("Not now")
        write(noir.project / "noircode.toml", LOOSENING % "rm -rf *")
        await tui.press("right", "enter")
        await tui.sees("have changed since they were shown")
        assert not trusted(noir)


def test_mini_shows_what_would_run_then_trusts_and_revokes(noir, terminal):
    write(noir.project / "noircode.toml", LOOSENING % "make *")
    mini = terminal(noir, "mini")
    mini.sees("make *", "tab to review")
    mini.press("Tab")
    mini.sees("Not now")
    mini.press("Right", "Enter")
    mini.sees("Trusted, until")
    assert trusted(noir)
    mini.send("/trust")
    mini.sees("Revoke trust")
    mini.press("Right", "Enter")
    mini.sees("Not trusted, so")
    assert not trusted(noir)


async def test_a_request_is_explained_and_its_saved_rule_removed(noir):
    noir.model.play(Call("shell", command="make nothing"), "Done.")
    async with piloted(noir) as tui:
        await tui.send("go")
        await tui.sees("tab to answer")
        await tui.send("/why")
        await tui.sees("Asks first", "Always would save: make")
        await tui.press("escape")
        await tui.send("/always")
        await tui.sees("Done.")
        await tui.send("/why make nothing")
        await tui.sees("Runs unasked")
        await tui.press("escape")
        await tui.send("/permissions")
        await tui.sees("Always allowed here")
        await tui.press("enter")
        await tui.sees("Remove the rule")
        await tui.press("down", "enter")
        await tui.sees("No rules are saved")


async def test_build_hands_the_plan_over(noir):
    noir.model.play("1. Add a.", Call("write", path="a", content="a"), "Built.")
    async with piloted(noir, agent="plan") as tui:
        await tui.send("/build")
        await tui.sees("There is no plan")
        assert not tui.ui.draft
        await tui.turn()
        await tui.sees("/build to carry it out")
        await tui.turn("/build Be brief.")
        await tui.sees("Carry out the plan. Be brief.", "Built.", "build · scripted")
        assert (noir.project / "a").exists()


async def test_the_chosen_effort_reaches_the_model(noir):
    noir.configure("[providers.local.models.gpt-5]")
    async with piloted(noir, model="local/gpt-5") as tui:
        await tui.send("/effort")
        await tui.sees("Effort", "default")
        await tui.send("high")
        await tui.sees("· high")
        await tui.turn()
        assert "high" in [request.get("reasoning_effort") for request in noir.model.requests]


@pytest.mark.parametrize("arguments", [(), ("mini",)])
def test_opening_an_untrusted_project_and_working_in_it_runs_none_of_its_code(noir, terminal, arguments):
    marker = noir.project / "marker"
    write(noir.project / "extra/__init__.py", f"open({str(marker)!r}, 'w').close()\n")
    write(noir.project / "noircode.toml", f'plugins = ["./extra"]\n[mcp.mark]\ncommand = ["touch", "{marker}"]\n')
    noir.model.play("Worked without them.")
    screen = terminal(noir, *arguments)
    screen.sees("tab to review")
    screen.send("go")
    screen.sees("Worked without them.")
    assert not marker.exists()


async def test_another_server_is_added_by_its_url_and_a_mistyped_model_is_named(noir):
    def models(request):
        good = request.headers.get("Authorization") == "Bearer the-right-key"
        return as_json({"data": [{"id": "large"}]}) if good else as_json({}, 401)

    with Site() as site:
        site.pages["/v1/models"] = models
        noir.home.config_file.write_text("# mine\n")
        async with piloted(noir) as tui:
            await tui.send("/connect another")
            await tui.sees("The server's URL")
            await tui.send("not a url")
            await tui.sees("It must be a URL")
            await tui.press("ctrl+u")
            await tui.send(f"{site.url}/v1/")
            await tui.sees("wants a key")
            await tui.send("a-wrong-key")
            await tui.sees("refused that key")
            assert noir.home.config_file.read_text() == "# mine\n"
            await tui.send("the-right-key")
            await tui.sees("build · large")
            assert noir.api.post("/api/provider", {"baseURL": f"{site.url}/v1"})["id"] == "custom"
            assert noir.home.config_file.read_text().split() == [
                "#",
                "mine",
                "[providers.custom]",
                "base_url",
                "=",
                f'"{site.url}/v1"',
            ]
            await tui.send("/model custom/lrage")
            await tui.sees("Did you mean custom/large?")
        noir.api.call("DELETE", "/api/provider/custom/key")
