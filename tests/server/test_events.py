import asyncio
import threading

import pytest

from noircode.protocol.events import new_event
from noircode.protocol.transcript import Transcript
from noircode.server.hub import MAX_BACKLOG_BYTES, Hub
from noircode.store import sqlite_store
from noircode.store.catalog import Catalog
from noircode.testing import Call, Say


def stored(events):
    return [event for event in events if "durable" in event]


def test_last_event_id_replays_exactly_what_was_missed(noir):
    chat, other = noir.chat(), noir.chat()
    chat.turn("one")
    seen, cursor = len(stored(chat.events)), chat.get("state")["eventID"]
    other.turn("elsewhere")
    noir.model.play(Call("shell", command="touch x"))
    chat.prompt()
    chat.asked()
    late = noir.follow(chat.id, after=cursor)
    late.wait("permission.asked")
    assert late[0]["type"] == "server.connected"
    assert stored(late) == stored(chat.events)[seen:]


def test_a_client_that_joins_mid_sentence_ends_with_what_is_stored(noir):
    chat, gate = noir.chat(), threading.Event()
    noir.model.play(Say(["Line\u2028one ", gate, "and two."], calls=[Call("glob", pattern="*")]), "End.")
    prompt = chat.prompt()
    chat.events.wait("session.text.delta")
    state = chat.get("state")
    late = noir.follow(chat.id, after=state["eventID"])
    assert late.wait("session.text.delta")["delta"] == "Line\u2028one "
    gate.set()
    chat.wait(prompt)
    late.wait("session.execution.succeeded")
    transcript = Transcript.from_state(state)
    for event in late:
        transcript.apply(event)
    assert (transcript.messages, transcript.session) == (chat.messages(), chat.get())


def test_storage_grows_with_the_final_text_and_not_with_its_deltas(noir):
    chat = noir.chat()
    chat.turn(Say(["twenty bytes of text"] * 50_000))
    replay = noir.follow(chat.id, after="0")
    replay.wait("session.execution.succeeded")
    assert len(replay) < 20
    assert len(str(replay)) < 1_100_000
    assert "".join(delta["delta"] for delta in chat.events.of("session.text.delta")) == "twenty bytes of text" * 50_000


@pytest.mark.anyio
async def test_a_subscriber_that_never_reads_is_dropped():
    store = sqlite_store(":memory:")
    hub = Hub("test", Catalog(store.driver))
    stream = hub.follow(None, None)
    await anext(stream)
    [subscriber] = hub.subscribers
    event = new_event("session.renamed", "ses_a", title="x" * 100)
    hub.publish([(number, event) for number in range(1, MAX_BACKLOG_BYTES // 100)])
    assert subscriber.dropped
    assert await asyncio.wait_for(anext(stream, None), 30) is None
    assert not hub.subscribers
    await store.close()
