import pytest

from noircode.client.errors import ClientError
from tests.harness import wait_for


def test_the_users_command_runs_once_unasked_and_unconfined_and_the_model_sees_it(noir):
    noir.configure(sandbox="auto")
    chat = noir.chat()
    command = "echo $COLOUR | tee -a ../outside; until [ -e go ]; do sleep 0.02; done; exit 2"
    for _ in range(2):
        chat.post("shell", command=command, id="msg_mine", environment={"COLOUR": "blue"})
    assert chat.events.wait("session.tool.progress")["metadata"] == {"output": "blue\n"}
    (noir.project / "go").touch()
    chat.wait("msg_mine")
    (message,) = chat.messages("shell")
    assert (message["id"], message["exit"], message["output"]["output"]) == ("msg_mine", 2, "blue\n")
    assert (noir.project.parent / "outside").read_text() == "blue\n"
    assert not noir.model.requests
    chat.turn("Seen.")
    assert "(exit 2)" in str(noir.model.requests[0]["messages"])


def test_an_interrupt_stops_it_and_an_empty_one_is_refused(noir):
    chat = noir.chat()
    chat.post("shell", command="sleep 60", id="msg_slow")
    chat.events.wait("session.shell.started")
    chat.post("interrupt")
    chat.wait("msg_slow")
    assert chat.messages("shell")[0]["status"] == "killed"
    with pytest.raises(ClientError, match="empty"):
        chat.post("shell", command=" ")


def test_it_is_not_run_again_after_a_crash(own_noir):
    own_noir.home.start()
    chat, record = own_noir.chat(), own_noir.project / "record"
    chat.post("shell", command="echo ran >> record; sleep 60")
    chat.events.wait("session.shell.started")
    wait_for(record.exists)
    own_noir.home.kill()
    own_noir.home.start()
    wait_for(lambda: chat.get()["status"] == "idle")
    (message,) = chat.messages("shell")
    assert message["status"] == "killed" and "not run again" in message["output"]["output"]
    assert record.read_text() == "ran\n"
