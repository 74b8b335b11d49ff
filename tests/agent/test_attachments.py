import base64

import pytest

from noircode.client.errors import ApiError
from noircode.testing import Call
from tests.pictures import PNG


def test_text_folders_and_images_reach_the_model(noir):
    (noir.project / ".env").write_text("API_SECRET=canary-42-42\n")
    (notes := noir.project / "my nötes#1").write_bytes("one\r\ntwo canary-42-42\r\nthree\r\n".encode("utf-16"))
    uris = [
        f"{notes.as_uri()}?start=2&end=2",
        noir.project.as_uri(),
        f"data:text/plain;base64,{base64.b64encode(PNG).decode()}",
        "data:image/png,plain%20words",
    ]
    chat = noir.chat()
    chat.wait(chat.prompt(files=[{"uri": uri} for uri in uris]))
    text, folder, image, inline = chat.messages("user")[0]["files"]
    assert text["name"] == "my nötes#1" and base64.b64decode(text["data"]).startswith(b"2|two [noircode-masked")
    assert base64.b64decode(folder["data"]).decode() == ".env\nmy nötes#1"
    assert (image["mime"], inline["mime"]) == ("image/png", "text/plain")
    assert "plain words" in str(noir.model.requests) and "canary" not in str(noir.model.requests)


def test_what_cannot_be_attached_is_named(noir):
    (noir.project / ".env").write_text("API_SECRET=canary-42-42\n")
    (noir.project / "link").symlink_to(".env")
    (noir.project / "binary").write_bytes(b"\0\1")
    chat, here = noir.chat(), noir.project.as_uri()
    for uri, said in {
        f"{here}/link": "may hold secrets",
        f"{here}/binary": "binary was not attached. It is a binary file",
        f"{here}/absent": "No such file",
        f"{here}/binary?start=x": "not the address",
        "notes.txt": "only file: and data:",
        "data:;base64,!": "base64",
    }.items():
        with pytest.raises(ApiError, match=said):
            chat.prompt(files=[{"uri": uri}])
    assert not chat.messages()


def test_an_attached_file_counts_as_seen(noir):
    (path := noir.project / "f").write_text("one\n")

    def write_after_the_user(request):
        path.write_text("one\nmine\n")
        return Call("write", path="f", content="two\n")

    noir.model.play(write_after_the_user)
    chat = noir.chat()
    chat.wait(chat.prompt(files=[{"uri": path.as_uri()}]))
    assert path.read_text() == "one\nmine\n" and "changed since" in chat.results()[0]
