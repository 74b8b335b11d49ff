from noircode.testing import Call

ASK = Call(
    "question", questions=[{"question": "Which?", "options": ["a", "b"], "multiple": True}, {"question": "Why?"}]
)


def test_a_question_parks_the_turn_and_survives_a_restart(own_noir):
    own_noir.home.start()
    chat = own_noir.chat()
    own_noir.model.play(ASK)
    prompt, form = chat.prompt(), chat.events.wait("form.created")["form"]
    own_noir.home.kill()
    own_noir.home.start()
    chat.events = own_noir.follow(chat.id)
    assert chat.get("form") == [form]
    chat.post("form", form["id"], "reply", answer={"q1": ["a", "b"], "q2": "Because."})
    chat.wait(prompt)
    assert chat.results() == ["Which?\n→ a, b\n\nWhy?\n→ Because."]


def test_a_question_can_be_dismissed_and_never_holds_up_run(noir):
    chat = noir.chat()
    noir.model.play(ASK)
    prompt = chat.prompt()
    chat.call("DELETE", "form", chat.events.wait("form.created")["form"]["id"])
    chat.wait(prompt)
    chat.turn(ASK, unattended=True)
    assert [result.split()[:3] for result in chat.results()] == [["The", "user", "chose"], ["Nobody", "is", "there"]]
