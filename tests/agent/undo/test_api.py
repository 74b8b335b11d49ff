"""Undo as a client sees it, on a real server with real tools."""

import subprocess

import pytest

from noircode.client.errors import ApiError
from noircode.testing import Call
from tests.harness import wait_for
from tests.workspace.snapshots.trees import tree

GIT = "git -c user.name=t -c user.email=t@example.com -c gc.auto=0"


def sh(folder, command):
    subprocess.run(command, shell=True, cwd=folder, check=True, capture_output=True)


def shell(command, **more):
    return Call("shell", command=command, **more)


def work(chat, *calls, text="go"):
    """Run a turn whose calls all succeed, and return its prompt's id."""
    before = len(chat.calls())
    prompt = chat.turn(*calls, "Done.", text=text, auto=True)["inboxID"]
    assert all(call["status"] == "completed" for call in chat.calls()[before:]), chat.results()
    return prompt


def edit(path, old, new):
    return [Call("read", path=path), Call("edit", path=path, old=old, new=new)]


def actions(report):
    return {file["file"]: file["action"] for file in report["files"]}


def undo(chat, **body):
    return chat.post("revert", "stage", **body)


def refusal(request):
    with pytest.raises(ApiError) as caught:
        request()
    return caught.value.status, str(caught.value)


def test_undo_restores_files_and_the_prompt_and_a_new_prompt_commits_it(noir):
    (noir.project / "a.txt").write_bytes(b"one\r\ntwo\r\n")
    chat = noir.chat()
    work(chat, Call("write", path="first.txt", content="1"), text="first")
    before = tree(noir.project)
    patch = "*** Begin Patch\n*** Add File: new/deep/p.txt\n+p\n*** End Patch"
    calls = *edit("a.txt", "two", "2"), Call("patch", patch=patch), shell("mv first.txt b; ln -s b c; chmod +x b")
    prompt = work(chat, *calls, text="second")
    after = tree(noir.project)

    preview = chat.post("revert", "preview")
    assert tree(noir.project) == after
    revert = undo(chat, messageID=prompt)
    assert revert == preview == chat.events.wait("session.revert.staged")["revert"] == chat.get()["revert"]
    assert (revert["messageID"], revert["prompt"]["text"], revert["notes"]) == (prompt, "second", [])
    assert actions(revert) == dict.fromkeys(["a.txt", "b", "c", "first.txt", "new/deep/p.txt"], "restore")
    assert tree(noir.project) == before

    chat.call("DELETE", "revert")
    assert len(chat.events.wait("session.revert.cleared")["files"]) == 5
    assert tree(noir.project) == after
    assert "revert" not in chat.get()

    undo(chat)
    chat.turn("Fine.", text="third")
    assert chat.events.wait("session.revert.committed")["to"] == prompt
    assert [message["text"] for message in chat.messages("user")] == ["first", "third"]
    assert "second" not in str(noir.model.requests[-1]["messages"][1:])
    assert refusal(lambda: chat.post("redo")) == (409, "There is nothing to redo.")
    assert tree(noir.project) == before


def test_undo_repeats_and_the_timeline_picks_any_prompt(noir):
    chat, file = noir.chat(), noir.project / "n"
    assert refusal(lambda: undo(chat)) == (409, "There is nothing to undo.")
    prompts = [work(chat, shell(f"echo {n} >> n"), text=f"add {n}") for n in range(3)]
    undo(chat)
    assert undo(chat)["prompt"]["text"] == "add 1"
    assert file.read_text() == "0\n"
    timeline = [(entry["messageID"], entry["files"], entry["undone"]) for entry in chat.get("timeline")]
    assert timeline == [(prompts[0], 1, False), (prompts[1], 1, True), (prompts[2], 1, True)]
    undo(chat, messageID=prompts[0])
    assert not file.exists()
    undo(chat, messageID=prompts[2])
    assert file.read_text() == "0\n1\n"
    chat.post("redo")
    assert file.read_text() == "0\n1\n2\n"
    assert refusal(lambda: undo(chat, messageID="msg_nope"))[0] == 404
    assert refusal(lambda: undo(chat, files=False, conversation=False))[0] == 400


def test_files_or_conversation_alone(noir):
    chat = noir.chat()
    first, second, third = (work(chat, shell(f"touch {name}")) for name in "abc")
    assert "messageID" not in undo(chat, messageID=third, conversation=False)
    chat.turn("Ok.")
    assert len(chat.messages("user")) == 4
    assert "took back your earlier changes to: c" in str(noir.model.requests[-1]["messages"])

    undo(chat, messageID=second, files=False)
    chat.post("revert", "commit")
    assert (len(chat.messages("user")), sorted(tree(noir.project))) == (1, ["a", "b"])
    assert actions(undo(chat, messageID=first)) == {"a": "restore", "b": "restore"}


def test_work_that_is_not_this_sessions_survives(noir):
    a = noir.project / "a.txt"
    a.write_text("1\n2\n3\n")
    (noir.project / "b.txt").write_text("b\n")
    one, other = noir.chat(), noir.chat()
    work(one, *edit("a.txt", "1", "one"))
    work(other, *edit("b.txt", "b", "B"), shell("echo > c.txt"))
    (noir.project / "mine.txt").write_text("mine")
    a.write_text("one\n2\n3\nmine\n")
    assert actions(undo(one)) == {"a.txt": "merge"}
    assert a.read_text() == "1\n2\n3\nmine\n"
    assert (noir.project / "b.txt").read_text() == "B\n"
    assert sorted(tree(noir.project)) == ["a.txt", "b.txt", "c.txt", "mine.txt"]
    a.write_text("1\n2\nthree\nmine\n")
    assert actions(one.post("redo")) == {"a.txt": "merge"}
    assert a.read_text() == "one\n2\nthree\nmine\n"


def test_a_conflict_is_left_and_named_until_the_user_chooses(noir):
    file, chat = noir.project / "f", noir.chat()
    file.write_text("old\n")
    prompt = work(chat, shell("echo agent > f; touch g"))
    file.write_text("user\n")
    revert = undo(chat)
    assert actions(revert) == {"f": "conflict", "g": "restore"}
    assert "-user\n+old\n" in revert["files"][0]["patch"]
    assert file.read_text() == "user\n"
    assert actions(undo(chat, messageID=prompt, overwrite=["f"])) == {"f": "restore", "g": "restore"}
    assert file.read_text() == "old\n"
    file.write_text("again\n")
    assert actions(chat.post("redo", "preview")) == {"f": "conflict", "g": "restore"}
    chat.post("redo", overwrite=["f"], keep=["g"])
    assert tree(noir.project) == {"f": ("file", 0o644, b"user\n")}


def test_a_save_during_a_long_command_is_listed_and_can_be_kept(noir):
    chat, other = noir.chat(), noir.chat()
    work(chat, shell("touch quick"))
    noir.model.play(shell("touch started; sleep 1; until [ -e saved ]; do sleep 0.02; done"))
    prompt = chat.prompt(options={"auto": True})
    wait_for((noir.project / "started").exists)
    work(other, Call("write", path="theirs/file", content="x"))
    noir.model.play("Done.")
    (noir.project / "saved").write_text("by the user")
    chat.wait(prompt)
    first = chat.get("timeline")[0]["messageID"]
    shared = {file["file"]: "shared" in file for file in chat.post("revert", "preview", messageID=first)["files"]}
    assert (shared["saved"], shared["started"], len(shared)) == (True, True, 3)
    assert actions(undo(chat, keep=["saved"])) == {"saved": "kept", "started": "restore"}
    undo(chat)
    assert sorted(tree(noir.project)) == ["saved", "theirs", "theirs/file"]


def test_a_plain_folder_and_a_repository_inside_it(noir):
    sh(noir.project, f"echo a > top.txt; git init -q lib; cd lib; echo a > f; git add .; {GIT} commit -qm one")
    before, chat = tree(noir.project), noir.chat()
    work(chat, *edit("top.txt", "a", "b"), shell("echo b > lib/f"))
    assert actions(undo(chat)) == {"lib/f": "restore", "top.txt": "restore"}
    assert tree(noir.project) == before


def test_untracked_ignored_and_unignored_files(noir):
    sh(noir.project, "git init -q; mkdir cache; echo k > cache/keep; echo c > cache/conf; echo d > draft.txt")
    sh(noir.project, r"echo x=1 > local.ini; printf 'local.ini\ncache/\n' > .gitignore")
    before, chat = tree(noir.project), noir.chat()
    unignore = shell("echo local.ini > .gitignore")
    work(
        chat, shell("rm draft.txt"), *edit("local.ini", "1", "2"), *edit("cache/conf", "c", "C"), unignore, shell("ls")
    )
    assert actions(undo(chat)) == dict.fromkeys([".gitignore", "cache/conf", "draft.txt", "local.ini"], "restore")
    assert tree(noir.project) == before


def test_commits_stay_and_undo_outlives_the_repository(noir):
    (noir.project / "f.txt").write_bytes(b"mixed\r\nends\n")
    sh(noir.project, f"git init -q; echo '* text eol=crlf' > .gitattributes; git add .; {GIT} commit -qm one")
    chat = noir.chat()
    work(chat, shell(f"git checkout -qb topic; echo new > f.txt; {GIT} commit -qam 'Change f'"))
    repository = tree(noir.project / ".git")
    notes = undo(chat)["notes"]
    assert [("stays on topic" in note, "commit: Change f" in note) for note in notes] == [(True, False), (False, True)]
    assert tree(noir.project / ".git") == repository
    chat.post("redo")
    work(chat, shell("rm -rf .git"))
    assert actions(undo(chat)) == {".git/": "skipped"}
    undo(chat)
    assert (noir.project / "f.txt").read_bytes() == b"mixed\r\nends\n"


def test_only_a_prompt_gives_up_redo(noir):
    chat = noir.chat()
    work(chat, shell("echo made > f"))
    undo(chat)
    chat.post("shell", command="until [ -e go ]; do sleep 0.02; done; ls", id="msg_mine")
    with pytest.raises(ApiError, match="still running"):
        chat.prompt()
    (noir.project / "go").touch()
    chat.wait("msg_mine")
    assert chat.get("message", "msg_mine")["output"]["output"].split() == ["go"]
    with pytest.raises(ApiError, match="then compact"):
        chat.post("compact")
    chat.post("redo")
    assert (noir.project / "f").read_text() == "made\n"
    assert [len(chat.messages(type)) for type in ("user", "shell")] == [1, 1]


def test_the_diff_of_a_session_or_a_turn_and_reverting_one_file(noir):
    (noir.project / "f").write_text("1\n2\n3\n4\n")
    chat = noir.chat()
    first = work(chat, shell(r"sed -i.bak s/1/one/ f; rm f.bak; printf '\0' > bin; touch $'caf\xe9'"))
    sh(noir.project, "echo mine >> f")
    second = work(chat, *edit("f", "3", "three"))

    def summary(**query):
        return {file["file"]: (file["status"], file["additions"]) for file in chat.get("diff", **query)}

    assert summary() == {"bin": ("added", 0), "caf\\xe9": ("added", 0), "f": ("modified", 2)}
    assert summary(**{"from": second}) == {"f": ("modified", 1)}
    assert "-1\n+one\n" in chat.get("diff", file="f", **{"from": first})[0]["patch"]
    assert actions(chat.post("revert", "file", file="f", messageID=first)) == {"f": "merge"}
    assert (noir.project / "f").read_text() == "1\n2\nthree\n4\nmine\n"
    chat.post("revert", "file", file="caf\\xe9")
    assert summary() == {"bin": ("added", 0), "f": ("modified", 1)}
    assert refusal(lambda: chat.post("revert", "file", file="../elsewhere"))[0] == 404
    chat.post("redo")
    assert summary()["f"] == ("modified", 2)
    assert len(tree(noir.project)) == 3


def test_undo_stops_a_running_turn_but_drops_no_waiting_prompt(noir):
    chat = noir.chat()
    noir.model.play(shell("touch made; sleep 60"))
    prompt = chat.prompt(options={"auto": True})
    wait_for((noir.project / "made").exists)
    queued = chat.prompt("next", delivery="queue")
    assert refusal(lambda: undo(chat))[0] == 409
    chat.call("DELETE", "inbox", queued)
    revert = undo(chat)
    assert (actions(revert), revert["notes"]) == ({"made": "restore"}, [])
    assert chat.wait(prompt)["type"] == "session.execution.interrupted"
    assert tree(noir.project) == {}


def test_a_fork_can_undo_what_it_inherited_after_its_source_is_gone(noir):
    chat = noir.chat()
    work(chat, shell("echo a > a"))
    second = work(chat, shell("echo b > b"))
    fork = type(chat)(noir, chat.post("fork", before=second)["id"])
    chat.call("DELETE")
    assert actions(undo(fork)) == {"a": "restore"}
    assert sorted(tree(noir.project)) == ["b"]


def test_undo_reaches_back_past_a_compaction(noir):
    chat = noir.chat()
    first = work(chat, shell("touch a"), text="first words")
    work(chat, shell("touch b"), text="second words")
    noir.model.play("A summary.")
    chat.post("compact")
    chat.events.wait("session.compaction.ended")
    wait_for(lambda: chat.get()["status"] == "idle")
    undo(chat, messageID=first)
    chat.turn("Ok.", text="afresh")
    sent = str(noir.model.requests[-1]["messages"])
    assert (tree(noir.project), "A summary." in sent, "first words" in sent) == ({}, False, False)


def test_a_subagents_work_is_undone_with_the_prompt(noir):
    chat = noir.chat()
    delegate = Call("subagent", agent="general", description="Make files", prompt="Make them")
    work(chat, delegate, shell("touch by-shell"), Call("write", path="by-tool", content="x"), "Made.")
    assert actions(undo(chat)) == {"by-shell": "restore", "by-tool": "restore"}


def test_a_turn_without_tools_writes_no_history(own_noir):
    own_noir.home.start()
    own_noir.chat().turn("Hi")
    assert not (own_noir.home.data / "snapshots/history.db").exists()


def test_a_mistyped_name_to_keep_is_refused_before_anything_changes(noir):
    chat = noir.chat()
    work(chat, shell("mkdir d; touch d/notes a b"))
    status, message = refusal(lambda: undo(chat, keep=["d/ntoes"]))
    assert (status, "d/ntoes" in message, "revert" in chat.get()) == (400, True, False)
    assert actions(undo(chat, keep=["d", "./a"])) == {"a": "kept", "b": "restore", "d/notes": "kept"}
    assert refusal(lambda: chat.post("redo", keep=["c"]))[0] == 400
    assert sorted(tree(noir.project)) == ["a", "d", "d/notes"]


def test_what_redo_cannot_write_stays_redoable(noir):
    chat = noir.chat()
    work(chat, shell("mkdir -m 750 d; echo precious > d/f; echo a > a"))
    done = tree(noir.project)
    undo(chat)
    (noir.project / "d").write_text("in the way")
    assert actions(chat.post("redo")) == {"a": "restore", "d": "conflict", "d/f": "skipped"}
    revert = chat.get()["revert"]
    assert (actions(revert), "messageID" in revert) == ({"d/f": "skipped"}, False)
    (noir.project / "d").unlink()
    assert actions(chat.post("redo")) == {"d/f": "restore"}
    assert (tree(noir.project), "revert" in chat.get()) == (done, False)
    undo(chat)
    assert tree(noir.project) == {}


def with_todos_and_skills(noir):
    """A session, and its second prompt, which changed both."""
    for name in ("first", "typed", "second"):
        (noir.project / ".agents/skills" / name).mkdir(parents=True)
        (noir.project / ".agents/skills" / name / "SKILL.md").write_text(f"---\ndescription: d\n---\nMarker {name}.")
    chat = noir.chat()
    work(chat, Call("todo", items=[{"content": "one"}]), Call("skill", id="first"))
    chat.wait(chat.post("command", name="typed")["id"])
    return chat, work(chat, Call("todo", items=[{"content": "two"}]), Call("skill", id="second"))


def todos_and_skills(session):
    return [todo["content"] for todo in session["metadata"]["todos"]], session["metadata"]["skills"]


def test_a_committed_undo_takes_back_todos_and_skills(noir):
    chat, _ = with_todos_and_skills(noir)
    undo(chat)
    chat.post("redo")
    assert todos_and_skills(chat.get()) == (["two"], ["first", "typed", "second"])
    undo(chat)
    chat.turn("Ok.")
    assert todos_and_skills(chat.get()) == (["one"], ["first", "typed"])
    sent = str(noir.model.requests[-1]["messages"])
    assert ("Marker typed." in sent, "Marker second." in sent) == (True, False)
    undo(chat, messageID=chat.get("timeline")[0]["messageID"])
    chat.post("revert", "commit")
    assert todos_and_skills(chat.get()) == ([], [])


def test_a_fork_has_the_todos_and_skills_of_its_last_message(noir):
    chat, prompt = with_todos_and_skills(noir)
    assert todos_and_skills(chat.post("fork", before=prompt)) == (["one"], ["first", "typed"])
    assert todos_and_skills(chat.post("fork")) == todos_and_skills(chat.get())
