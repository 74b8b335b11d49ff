"""Record what a session does to files, and take it back."""

from noircode.agent.undo.metadata import rewound
from noircode.agent.undo.recording import Recording
from noircode.agent.undo.reverts import Reverts
from noircode.agent.undo.service import Undo

__all__ = ["Recording", "Reverts", "Undo", "rewound"]
