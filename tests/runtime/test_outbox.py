import asyncio

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from noircode.runtime import DeliveryError, Limits
from noircode.runtime.wording import describe_request, read_command, split_text
from noircode.store import Approval
from tests.runtime.kit import Room, eventually, running

pytestmark = pytest.mark.anyio


def raising(error):
    async def trouble():
        raise error

    return trouble


async def echo(noir):
    return noir.text


async def test_delivery_is_retried_in_order_under_one_key_and_reruns_no_turn():
    turns, room = [], Room()
    room.troubles = [raising(DeliveryError("down")), raising(KeyError("a bug")), lambda: asyncio.sleep(600)]

    async def handle(noir):
        turns.append(noir.text)
        return noir.text

    async with running(room, handler=handle, limits=Limits(delivery_timeout_ms=30)):
        await room.say("one")
        await room.say("two")
        assert await room.heard(2) == turns == ["one", "two"]
    assert [(a.key == room.outputs[0].key, a.retried) for a in room.attempts] == [
        (True, False),
        *[(True, True)] * 3,
        (False, False),
    ]


@pytest.mark.parametrize(("retry", "attempts"), [(False, 1), (True, 3)])
async def test_a_dead_reply_lets_later_ones_pass_and_can_be_retried(retry, attempts):
    room = Room()
    room.troubles = [raising(DeliveryError("archived", retry=retry))] * attempts
    async with running(room, handler=echo, limits=Limits(delivery_attempts=3)):
        await room.say("one")
        await room.say("two")
        assert await room.heard() == ["two"]
        [dead] = await room.agent.dead_jobs()
        assert (dead.error, dead.attempts) == ("archived", attempts)
        await room.agent.retry(dead.id)
        assert await room.heard(2) == ["two", "one"] and room.outputs[1].key == room.attempts[0].key


async def test_a_provider_s_wait_is_kept():
    room = Room()
    room.troubles = [raising(DeliveryError("slow down", retry_after_ms=3_600_000))]
    async with running(room, handler=echo):
        await room.say()
        waiting = "SELECT due_at - active_at FROM outbound_jobs WHERE error = 'slow down'"
        [(wait,)] = await eventually(lambda: room.agent.store.driver.read(waiting))
    assert wait > 3_500_000 and not room.outputs


async def test_a_delivery_cut_off_by_closing_goes_out_at_the_next_start(tmp_path):
    room = Room()
    room.troubles = [lambda: asyncio.sleep(600)]
    async with running(room, tmp_path / "db", handler=echo):
        await room.say("kept")
        await eventually(lambda: room.attempts)
    async with running(room, tmp_path / "db", handler=echo):
        assert await room.heard() == ["kept"]


@settings(derandomize=True, database=None, deadline=None)
@given(st.text("ab \né"), st.integers(1, 20))
def test_splitting_loses_nothing_and_keeps_the_limit(text, limit):
    parts = list(split_text(text, limit))
    assert "".join(parts) == text and all(len(part) <= limit for part in parts)


def test_a_command_cannot_hide_in_a_request_or_break_out_of_it():
    request = {"action": "shell", "resources": [], "metadata": {"command": "ls\n```\nsafe\u202e\rrm"}}
    text = describe_request(Approval("per_1", "permission", "c", "j", request), "say `{}`")
    assert "````\nls\n```\nsafe\\u202e\\rrm\n````" in text


def test_answers_to_questions():
    id, fields = "frm_" + "0" * 24, [{"key": "a", "type": "string"}, {"key": "b", "type": "multiselect"}]
    form = Approval(id, "form", "c", "j", {"fields": fields})
    answered = read_command(f"Answer {id}\r\nblue\r\n\r\nx, y").decision(form)
    assert answered == {"answer": {"a": "blue", "b": ["x", "y"]}}
    assert read_command(f"answer {id} blue").decision(form) is None
    assert read_command(f"approve {id}").decision(form) is None
    assert read_command("approve the budget for me") is None and read_command(f"do not approve {id}") is None
