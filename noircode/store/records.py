"""Write a conversation's records: messages, steps, approvals, events and its summary."""

import json
from dataclasses import dataclass
from itertools import count

from noircode.protocol.messages import Json
from noircode.store.contract import Approval, Changes, ToolStep
from noircode.store.driver import Row, Sql, encode
from noircode.store.jobs import OUTBOUND

APPROVAL_COLUMNS = """id, kind, conversation, job_id, request, decision,
    CASE WHEN status = 'pending' AND expires_at <= clock_ms() THEN 'expired' ELSE status END"""

FIRST_RESULT_STAYS = """ON CONFLICT (job_id, key) DO UPDATE SET
    done = CASE WHEN tool_steps.done = 0 THEN excluded.done ELSE 1 END,
    output = CASE WHEN tool_steps.done = 0 THEN excluded.output ELSE tool_steps.output END"""


def step_values(job_id: str, step: ToolStep) -> Json:
    return {"id": job_id, "key": step.key, "done": int(step.done), "output": encode(step.output)}


def read_approval(row: Row) -> Approval:
    id, kind, conversation, job_id, request, decision, status = row
    return Approval(id, kind, conversation, job_id, json.loads(request), status, decision and json.loads(decision))


def read_step(row: Row) -> ToolStep:
    return ToolStep(row[0], bool(row[1]), json.loads(row[2]))


@dataclass
class Locked:
    """A conversation that this transaction holds, with numbers set aside for its changes."""

    positions: count[int]
    first_seq: int
    data: str | None


async def lock(sql: Sql, changes: Changes) -> Locked:
    positions = 1 + len(changes.messages) + len(changes.outbound) + len(changes.approvals)
    [(last_position, last_seq, data)] = await sql.rows(
        """INSERT INTO conversations (id, last_position, last_seq) VALUES (:id, :positions, :events)
        ON CONFLICT (id) DO UPDATE SET last_position = conversations.last_position + excluded.last_position,
            last_seq = conversations.last_seq + excluded.last_seq
        RETURNING last_position, last_seq, data""",
        id=changes.conversation,
        positions=positions,
        events=len(changes.events),
    )
    return Locked(count(last_position - positions), last_seq - len(changes.events), data)


async def write(sql: Sql, changes: Changes, locked: Locked, job_id: str | None) -> None:
    if changes.revise:
        await _save_summary(sql, changes.conversation, changes.revise(json.loads(locked.data or "{}")))
    await _save_messages(sql, changes, locked)
    await _save_approvals(sql, changes, locked)
    await _save_events(sql, changes, locked)
    if job_id:
        await save_steps(sql, job_id, changes.steps)
    for output in changes.outbound:
        await OUTBOUND.insert(sql, output, next(locked.positions))


async def save_steps(sql: Sql, job_id: str, steps: list[ToolStep]) -> None:
    query = f"INSERT INTO tool_steps VALUES (:id, :key, :done, :output) {FIRST_RESULT_STAYS}"
    await sql.each(query, [step_values(job_id, step) for step in steps])


async def _save_summary(sql: Sql, conversation: str, summary: Json) -> None:
    await sql.rows(
        """UPDATE conversations SET data = :data, parent = :parent, directory = :directory, updated_at = :updated
        WHERE id = :id""",
        id=conversation,
        data=encode(summary),
        parent=summary.get("parentID"),
        directory=summary.get("location", {}).get("directory") or None,
        updated=summary.get("time", {}).get("updated"),
    )


async def _save_messages(sql: Sql, changes: Changes, locked: Locked) -> None:
    if changes.drop_from:
        await sql.rows(
            """DELETE FROM messages WHERE conversation = :conversation AND position >= (
                SELECT position FROM messages WHERE conversation = :conversation AND id = :id)""",
            conversation=changes.conversation,
            id=changes.drop_from,
        )
    await sql.each(
        """INSERT INTO messages (conversation, id, position, data) VALUES (:conversation, :id, :position, :data)
        ON CONFLICT (conversation, id) DO UPDATE SET data = excluded.data""",
        [
            {"conversation": changes.conversation, "id": id, "position": next(locked.positions), "data": data}
            for id, data in changes.messages.items()
        ],
    )


async def _save_approvals(sql: Sql, changes: Changes, locked: Locked) -> None:
    await sql.each(
        """INSERT INTO approvals (id, kind, conversation, job_id, position, request, expires_at)
        VALUES (:id, :kind, :conversation, :job_id, :position, :request, clock_ms() + CAST(:expires_ms AS BIGINT))
        ON CONFLICT (id) DO NOTHING""",
        [
            vars(approval) | {"request": encode(approval.request), "position": next(locked.positions)}
            for approval in changes.approvals
        ],
    )
    await sql.each(
        """UPDATE approvals SET status = CASE WHEN expires_at <= clock_ms() THEN 'expired' ELSE 'cancelled' END
        WHERE id = :id AND status = 'pending'""",
        [{"id": id} for id in changes.closed_approvals],
    )


async def _save_events(sql: Sql, changes: Changes, locked: Locked) -> None:
    """Also stamps each event with its place in the conversation."""
    rows = []
    for seq, (stream, number, event) in enumerate(changes.events, locked.first_seq):
        event["durable"] = {"aggregateID": changes.conversation, "seq": seq, "version": 1}
        place = {"stream": stream, "number": number, "conversation": changes.conversation}
        rows.append({**place, "type": event["type"], "created": event["created"], "data": encode(event)})
    await sql.each("INSERT INTO events VALUES (:stream, :number, :conversation, :type, :created, :data)", rows)
