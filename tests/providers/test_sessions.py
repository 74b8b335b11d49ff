"""Whole sessions on the real server: the prompt cache, the bill, and changes of vendor."""

import json
from itertools import pairwise

import pytest

from noircode.testing import Call
from tests.harness import Chat as Conversation
from tests.harness import wait_for
from tests.providers.vendors import KEY, Answer, Chat, GenerateContent, Messages, Responses

APIS = {Chat: "openai-chat", Responses: "openai-responses", Messages: "anthropic", GenerateContent: "gemini"}


def provider(vendor):
    return f"""[providers.{APIS[type(vendor)]}-fake]
    api = "{APIS[type(vendor)]}"
    base_url = "{vendor.url}"
    api_key = "{KEY}"
    models."{vendor.model}" = {{ context = 200000, cost = {{ input = 1, output = 1 }} }}
    """


def model_of(vendor):
    return {"providerID": f"{APIS[type(vendor)]}-fake", "id": vendor.model}


def test_requests_extend_each_other_across_midnight_and_a_restart(own_noir):
    own_noir.home.start(TZ="WEST12")
    chat = own_noir.chat()
    chat.turn(Call("glob", pattern="*"), "Yesterday.")
    own_noir.home.stop()
    own_noir.home.start(TZ="EAST-12")  # a day later
    Conversation(own_noir, chat.id).turn("A new day.")
    requests = own_noir.model.requests
    assert "Today: " in str(requests[2]["messages"][len(requests[1]["messages"]) :])
    for earlier, later in pairwise(requests):
        assert later["messages"][: len(earlier["messages"])] == earlier["messages"]
        assert later["tools"] == earlier["tools"]


def test_one_session_passes_through_every_vendor_twice(noir, serve):
    vendors = [serve(kind()) for kind in APIS]
    noir.configure("".join(map(provider, vendors)))
    (noir.project / "p.txt").write_text("apples")
    chat = noir.chat()
    for number, vendor in enumerate(vendors * 2):
        chat.post("model", model=model_of(vendor))
        vendor.script += [Answer("", "Hm.", [("read", {"path": "p.txt"})]), Answer(f"Answer {number}.")]
        chat.turn()
        sent = json.dumps(vendor.requests[-1].body)
        assert not vendor.rejections and sent.count("apples") == number + 1
        assert all(f"Answer {earlier}." in sent for earlier in range(number))


@pytest.mark.parametrize("vendor", [Chat, Messages], indirect=True)
def test_the_title_and_a_summary_are_on_the_bill(noir, vendor):
    noir.configure(provider(vendor))
    vendor.script += [Answer("Words.")] * 3
    chat = noir.chat(title=None, model=model_of(vendor))
    chat.turn(text="Tell me all about the apples in this folder, and how they came to be there.")
    wait_for(lambda: chat.get()["title"].startswith("Words"))
    chat.wait(chat.post("compact")["id"])
    assert len(vendor.requests) == 3
    assert chat.get()["cost"] == pytest.approx(3 * chat.messages("assistant")[0]["cost"]) != 0
