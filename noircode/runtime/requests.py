"""What a turn asks of people: approvals and questions."""

import hashlib
from collections.abc import Iterable
from dataclasses import replace

from noircode.protocol.messages import Json
from noircode.runtime.errors import Parked
from noircode.runtime.journal import Journal
from noircode.store.contract import Approval, ApprovalKind, Job


class Requests:
    def __init__(self, job: Job, journal: Journal, stored: Iterable[Approval]) -> None:
        self._job, self._journal = job, journal
        self._known = {approval.id: approval for approval in stored}

    @property
    def pending(self) -> list[Approval]:
        return [approval for approval in self._known.values() if approval.status == "pending"]

    def ask(self, kind: ApprovalKind, request: Json, key: str, expires_ms: int | None = None) -> Approval:
        """The settled approval for `key`, which is the same on every replay. Parks until there is one."""
        id = self._id(kind, key)
        if id not in self._known:
            self._raise(id, kind, {**request, "id": id, "sessionID": self._job.conversation}, expires_ms)
        approval = self._known[id]
        if approval.status == "pending":
            raise Parked
        return approval

    def answered(self, kind: ApprovalKind, key: str) -> Approval | None:
        """The decision on `key`, if one was asked for and given."""
        approval = self._known.get(self._id(kind, key)) if self._known else None
        return approval if approval and approval.status == "decided" else None

    def _id(self, kind: ApprovalKind, key: str) -> str:
        digest = hashlib.sha256(f"{self._job.execution_id}:{key}".encode(errors="replace")).hexdigest()
        return f"{'per' if kind == 'permission' else 'frm'}_{digest[:24]}"

    def close(self, call_id: str | None = None) -> None:
        """Take back the unanswered requests of one call, or all of them."""
        for approval in list(self._known.values()):
            meant = call_id is None or approval.request.get("source", {}).get("id") == call_id
            if meant and approval.status in ("pending", "expired"):
                self._close(approval)

    def close_expired(self) -> None:
        """Left open, they would wake a parked job at once, again and again."""
        for approval in [approval for approval in self._known.values() if approval.status == "expired"]:
            self._close(approval)

    def _close(self, approval: Approval) -> None:
        self._known[approval.id] = replace(approval, status="cancelled")
        self._journal.changes.closed_approvals.append(approval.id)
        if approval.id not in self._journal.transcript.session["waiting"]:
            return
        if approval.kind == "permission":
            self._journal.emit("permission.replied", requestID=approval.id, reply="reject")
        else:
            self._journal.emit("form.cancelled", id=approval.id)

    def _raise(self, id: str, kind: ApprovalKind, request: Json, expires_ms: int | None) -> None:
        approval = Approval(id, kind, self._job.conversation, self._job.id, request, expires_ms=expires_ms)
        self._known[id] = approval
        self._journal.changes.approvals.append(approval)
        if kind == "permission":
            self._journal.emit("permission.asked", **request)
        else:
            self._journal.emit("form.created", form=request)
