"""Plan and carry out an undo or redo of one session's files. It all runs on undo's thread.

A restore is written down, with the event that will announce it, before any file is touched.
"""

import os
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from noircode.agent.undo.report import Report
from noircode.protocol.messages import Json
from noircode.protocol.undo import ChangedFile, Preview
from noircode.workspace.snapshots.history import History, Step
from noircode.workspace.snapshots.plan import Move, plan
from noircode.workspace.snapshots.restore import restore
from noircode.workspace.snapshots.state import MB, Change, Doubt, Uncaptured, is_under, read_path

LONG_COMMAND_NS = 1_000_000_000  # long enough for the user to save a file meanwhile
PREVIEW_PATCHES, DIFF_PATCHES, STAGED_PATCHES = 4 * MB, 16 * MB, MB // 16


@dataclass
class Choices:
    keep: list[str] = field(default_factory=list)
    overwrite: list[str] = field(default_factory=list)


@dataclass
class Plan:
    moves: list[Move] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    prompt: str = ""  # files go back to before this one
    reversed: list[Step] = field(default_factory=list)  # staged restores that it cancels


class Rewind:
    def __init__(self, history: History, journal: Path, session_id: str, project: str) -> None:
        self.history, self.journal, self.session_id = history, journal, session_id
        self.root = os.path.realpath(project)

    def restores(self) -> list[Step]:
        return [step for step in self.history.steps(self.session_id) if step.kind == "restore"]

    def _steps(self, prompts: list[str] | None) -> list[Step]:
        chosen = set(prompts or ())
        steps = (step for step in self.history.steps(self.session_id) if step.kind != "restore")
        return [step for step in steps if prompts is None or step.prompt in chosen]

    def _changes(self, steps: list[Step], reviving: Sequence[Step] = ()) -> list[Change]:
        """In the order in which they were recorded, since parallel calls interleave."""
        changes, revived = [], [restore.id for restore in reviving]
        for step in steps:
            long = step.kind == "command" and (step.ended or 0) - step.started > LONG_COMMAND_NS
            for change in self.history.changes(step.id, revived):
                changes.append(change._replace(doubt=change.doubt or Doubt.SHARED) if long else change)
        return sorted(changes, key=lambda change: change.id)

    def _report(self, budget: int = 0) -> Report:
        return Report(self.history, self.root, budget)

    def _only(self, changes: list[Change], file: str) -> list[Change]:
        paths = self._report().paths([file], changes)
        return [change for change in changes if is_under(change.path, paths)]

    def _moves(self, changes: list[Change], choices: Choices) -> list[Move]:
        keep, overwrite = (self._report().paths(names, changes) for names in (choices.keep, choices.overwrite))
        return plan(self.history, changes, keep, overwrite)

    def plan_undo(self, prompts: list[str], calls: set[str], choices: Choices) -> Plan:
        """Take back `prompts`, the last of the session. Whatever is staged from before them comes back."""
        steps, restores = self._steps(prompts), self.restores()
        cancelled = restores if any(step.prompt and step.prompt not in prompts for step in restores) else []
        changes = self._changes(steps, cancelled) + self._changes(cancelled)
        return Plan(self._moves(changes, choices), self._report().notes(steps, calls), prompts[0], cancelled)

    def plan_file(self, prompts: list[str] | None, file: str, choices: Choices) -> Plan:
        return Plan(self._moves(self._only(self._changes(self._steps(prompts)), file), choices))

    def plan_redo(self, choices: Choices) -> Plan:
        restores = self.restores()
        return Plan(self._moves(self._changes(restores), choices), reversed=restores)

    def outside(self, plan: Plan, names: Iterable[str]) -> list[str]:
        """Those of a client's names that stand for no file or folder of the plan."""
        covered, report = _with_folders(move.path for move in plan.moves), self._report()
        shown = {report.name(path) for path in covered}
        return sorted(n for n in names if n.rstrip("/") not in shown and covered.isdisjoint(report.paths([n], ())))

    def preview(self, plan: Plan, budget: int = PREVIEW_PATCHES) -> Preview:
        return {"files": self._report(budget).moves(plan.moves), "notes": plan.notes}

    def diff(self, prompts: list[str] | None, file: str | None) -> list[ChangedFile]:
        changes = self._changes(self._steps(prompts))
        return self._report(DIFF_PATCHES).changes(self._only(changes, file) if file else changes)

    def counts(self) -> dict[str, int]:
        """How many files each prompt's turn changed, whether or not that is staged to be undone."""
        paths: dict[str, set[str]] = {}
        staged = [restore.id for restore in self.restores()]
        for step in self._steps(None):
            changes = self.history.changes(step.id, staged)
            paths.setdefault(step.prompt, set()).update(c.path for c in changes if c.of_file)
        return {prompt: len(changed) for prompt, changed in paths.items()}

    def write_down(self, plan: Plan, event: Json) -> int:
        """Keep the files as they are, for redo, and note what is to become of them."""
        history = self.history
        with history.transaction(durable=True):
            step = history.begin(self.session_id, plan.prompt, "", "restore", event)
            own = {change.id for change in self._changes(plan.reversed)}
            for cancelled in plan.reversed:
                history.revive(self.session_id, cancelled.id)
            history.move_steps(plan.reversed, plan.prompt)
            for move in plan.moves:
                if move.writes:
                    self._keep(move)
                    history.add(step, Change(move.path, move.now, move.target))
                if move.writes or move.action == "none":
                    history.mark_undone((change for change in move.changes if change.id not in own), step)
        return step

    def _keep(self, move: Move) -> None:
        """If the file has changed since the plan, the restore finds it so and leaves it."""
        try:
            state, content = read_path(move.path)
        except Uncaptured:
            return
        self.history.keep(state.mode, content)
        if move.merged is not None:
            self.history.keep(move.target.mode, move.merged)

    def carry_out(self, step_id: int) -> Json:
        """Returns the event, amended to name each file that could not be restored."""
        step = next(step for step in self.restores() if step.id == step_id)
        event: Json = step.detail
        if step.ended is None:
            changes = self.history.changes(step.id)
            failures = restore(self.history, changes, self.journal)
            report = event["data"].get("revert", event["data"])
            listed = {file["file"].rstrip("/"): file for file in report["files"]}
            with self.history.transaction(durable=True):
                for path, reason in failures.items():
                    self.history.revive(self.session_id, step.id, path)
                    if file := listed.get(name := self._report().name(path)):
                        file.update(action="skipped", reason=reason)
                    else:
                        report["notes"].append(f"The folder {name} was not restored: {reason}.")
                self.history.drop_changes(change for change in changes if change.path in failures)
                self.history.end(step.id, detail=event)
        return event

    def announced(self, step_id: int) -> None:
        self.history.end(step_id)

    def keep_redo_for(self, names: list[str], redo_step: int) -> None:
        """After a redo that could not write these files, give it up for the others alone."""
        changes = self._changes(self.restores())
        left = _with_folders(self._report().paths(names, changes))
        with self.history.transaction():
            self.history.drop_changes(change for change in changes if change.path not in left)
            self.announced(redo_step)

    def give_up_redo(self) -> None:
        with self.history.transaction():
            self.history.drop_steps(self.restores())

    def restored_unseen(self, dropped: list[str]) -> list[str]:
        """The files of whose restoring the conversation knows nothing, once it has lost the `dropped` prompts."""
        unseen = [step for step in self.restores() if step.prompt not in dropped]
        return sorted({self._report().name(change.path) for change in self._changes(unseen) if change.of_file})

    def commit(self, dropped: list[str], heir: str) -> None:
        """Give up redo. Changes of `dropped` prompts that were not rewound pass to `heir`, the last that stays."""
        restores = self.restores()
        starts = (dropped.index(step.prompt) if step.prompt in dropped else 0 for step in restores if step.prompt)
        rewound = min(starts, default=len(dropped))
        with self.history.transaction():
            self.history.move_steps(self._steps(dropped[:rewound]), heir)
            self.history.drop_steps([*restores, *self._steps(dropped[rewound:])])


def _with_folders(paths: Iterable[str]) -> set[str]:
    """The paths and every folder above them."""
    found = set()
    for path in paths:
        while path not in found:
            found.add(path)
            path = os.path.dirname(path)
    return found
