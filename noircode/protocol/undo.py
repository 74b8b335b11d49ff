"""What undo tells its clients. See docs/undo.md."""

from typing import Literal, NotRequired, TypedDict

from noircode.protocol.messages import Attachment

FileAction = Literal["restore", "merge", "conflict", "kept", "skipped"]


class ChangedFile(TypedDict):
    file: str  # from the project's root, or absolute if outside it; a folder ends in "/"
    patch: str
    additions: int
    deletions: int
    status: Literal["added", "deleted", "modified"]
    more: NotRequired[Literal[True]]  # the patch was left out to keep the reply small
    reason: NotRequired[str]  # why it cannot be, or was not, restored
    shared: NotRequired[Literal[True]]  # changed during a long command, so perhaps saved by the user


class RevertFile(ChangedFile):
    """The patch goes from the file as it is to what a restore, or an overwrite, makes of it."""

    action: FileAction


class Preview(TypedDict):
    files: list[RevertFile]
    notes: list[str]  # what stays as it is, such as a commit


class PromptDraft(TypedDict):
    text: str
    files: list[Attachment]


class Revert(Preview):
    """A staged undo. It has no `messageID` or `prompt` when only files were rewound."""

    messageID: NotRequired[str]
    prompt: NotRequired[PromptDraft]
    keep: list[str]


class TimelineEntry(TypedDict):
    messageID: str
    text: str
    created: int
    files: int  # that its turn changed
    undone: bool  # hidden by the staged undo
