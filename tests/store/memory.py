"""A `RuntimeStore` in dictionaries, which shares no code with the SQL. No method yields, so each is atomic."""

import json
from dataclasses import dataclass, replace

from noircode.protocol.ids import now_ms
from noircode.store import Job, StoreError

NEVER = float("inf")


@dataclass
class Row:
    job: Job
    due: float = 0  # or the end of the lease
    woken: bool = False

    def set(self, **fields):
        self.job = replace(self.job, **fields)


class MemoryStore:
    def __init__(self):
        self._rows = {"inbound": {}, "outbound": {}}
        self._messages, self._steps, self._approvals, self._expiry = {}, {}, {}, {}

    async def enqueue_inbound(self, job, changes=None):
        return self._insert("inbound", job) and self._write(changes)

    async def claim_inbound(self, worker_id, lease_ms, queue="default", now=None):
        return self._claim("inbound", worker_id, lease_ms, queue, now)

    async def renew_inbound(self, job, lease_ms):
        return self._move("inbound", job, lease_ms)

    async def complete_inbound(self, job, changes=None, error=None):
        return self._move("inbound", job, 0, changes, status="dead" if error else "done", error=error)

    async def retry_inbound(self, job, delay_ms, error, changes=None):
        row = self._owned("inbound", job)
        delay_ms = 0 if row and row.job.interrupted else delay_ms
        return self._move("inbound", job, delay_ms, changes, status="pending", error=error)

    async def park_inbound(self, job, wait_ms=None, changes=None):
        row = self._owned("inbound", job)
        wait_ms = NEVER if wait_ms is None else wait_ms
        if not self._move("inbound", job, wait_ms, changes, status="parked", attempts=job.attempts - 1):
            return False
        ends = [self._expiry[a.id] for a in await self.load_approvals(job.id) if a.status == "pending"]
        row.due = 0 if row.woken else min([row.due, *ends])
        return True

    async def wake_inbound(self, conversation, interrupt=None):
        for job in await self.unfinished_inbound(conversation):
            row = self._wake(job.id)
            row.set(interrupted=job.interrupted or interrupt)
            return row.job
        return None

    async def withdraw_inbound(self, job_id, changes, owner=None):
        row = self._table("inbound").get(job_id)
        if not row or row.job.epoch or row.job.status != "pending" or not await self.commit(changes, owner):
            return False
        row.set(status="done")
        return True

    async def unfinished_inbound(self, conversation):
        return [row.job for row in self._unfinished("inbound") if row.job.conversation == conversation]

    async def commit(self, changes, owner=None):
        return bool(not owner or self._owned("inbound", owner)) and self._write(changes, owner)

    async def load_conversation(self, conversation):
        return None

    async def load_messages(self, conversation, limit, before=None):
        texts = self._messages.get(conversation, {})
        ids = list(texts)[: list(texts).index(before) if before else None]
        return [json.loads(texts[id]) for id in ids[-limit:]]

    async def save_tool_step(self, job, step):
        return self._save(job, step) if self._owned("inbound", job) else None

    async def load_tool_steps(self, job_id):
        return list(self._steps.get(job_id, {}).values())

    async def load_approvals(self, job_id):
        return [self._approval(id) for id, approval in self._approvals.items() if approval.job_id == job_id]

    async def get_approval(self, approval_id):
        return self._approval(approval_id)

    async def pending_approvals(self, queue="default"):
        jobs = {row.job.id for row in self._unfinished("inbound") if row.job.queue == queue}
        return [a for a in map(self._approval, self._approvals) if a.status == "pending" and a.job_id in jobs]

    async def decide_approval(self, approval_id, decision, changes=None):
        approval = self._approval(approval_id)
        if not approval or approval.status != "pending":
            return False
        self._approvals[approval_id] = replace(approval, status="decided", decision=decision)
        self._wake(approval.job_id)
        return self._write(changes)

    async def claim_outbound(self, worker_id, lease_ms, queue="default", now=None):
        return self._claim("outbound", worker_id, lease_ms, queue, now)

    async def renew_outbound(self, job, lease_ms):
        return self._move("outbound", job, lease_ms)

    async def complete_outbound(self, job, error=None):
        return self._move("outbound", job, 0, status="dead" if error else "done", error=error)

    async def retry_outbound(self, job, delay_ms, error):
        return self._move("outbound", job, delay_ms, status="pending", error=error)

    async def dead_jobs(self, direction, queue="default", limit=100):
        jobs = [row.job for row in reversed(self._table(direction).values())]
        return [job for job in jobs if (job.status, job.queue) == ("dead", queue)][:limit]

    async def revive_job(self, direction, job_id):
        table = self._table(direction)
        if job_id not in table or table[job_id].job.status != "dead":
            return False
        table[job_id] = Row(replace(table.pop(job_id).job, status="pending", attempts=0, progress={"revived": True}))
        return True

    def watch(self, wake):
        pass

    async def close(self):
        self._rows = None

    def _table(self, direction):
        if self._rows is None:
            raise StoreError("The store is closed.")
        return self._rows[direction]

    def _unfinished(self, direction):
        return [row for row in self._table(direction).values() if row.job.status not in ("done", "dead")]

    def _insert(self, direction, new):
        unset = dict.fromkeys(("worker_id", "interrupted", "error"))
        job = Job(**vars(new), **unset, status="pending", attempts=0, epoch=0, progress={}, active_at=now_ms())
        return self._table(direction).setdefault(new.id, Row(job)).job is job

    def _claim(self, direction, worker_id, lease_ms, queue, now):
        now, oldest = now or now_ms(), {}
        for row in self._unfinished(direction):
            if oldest.setdefault(row.job.conversation, row) is row and row.job.queue == queue and row.due <= now:
                row.set(status="running", worker_id=worker_id, epoch=row.job.epoch + 1, attempts=row.job.attempts + 1)
                row.due, row.woken = now + lease_ms, False
                return row.job
        return None

    def _owned(self, direction, job):
        row = self._table(direction).get(job.id)
        if row and (row.job.status, row.job.worker_id, row.job.epoch) == ("running", job.worker_id, job.epoch):
            return row
        return None

    def _move(self, direction, job, due_in, changes=None, **fields):
        if not (row := self._owned(direction, job)):
            return False
        row.set(active_at=now_ms(), **fields)
        row.due = now_ms() + due_in
        return self._write(changes, job)

    def _wake(self, job_id):
        row = self._table("inbound")[job_id]
        row.woken = True
        if row.job.status != "running":
            row.due = 0
        return row

    def _save(self, job, step):
        steps = self._steps.setdefault(job.id, {})
        if step.key not in steps or not steps[step.key].done:
            steps[step.key] = step
        return steps[step.key]

    def _approval(self, id):
        approval = self._approvals.get(id)
        if approval and approval.status == "pending" and self._expiry[id] <= now_ms():
            return replace(approval, status="expired")
        return approval

    def _write(self, changes, owner=None):
        if changes:
            self._messages.setdefault(changes.conversation, {}).update(changes.messages)
            for step in changes.steps:
                self._save(owner, step)
            for approval in changes.approvals:
                self._approvals.setdefault(approval.id, approval)
                self._expiry.setdefault(approval.id, now_ms() + (approval.expires_ms or NEVER))
            for id in changes.closed_approvals:
                if self._approval(id).status == "pending":
                    self._approvals[id] = replace(self._approvals[id], status="cancelled")
            for job in changes.outbound:
                self._insert("outbound", job)
            if changes.progress is not None:
                self._table("inbound")[owner.id].set(progress=changes.progress)
        return True
