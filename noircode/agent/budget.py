"""The cap on what a session may spend."""

from collections.abc import Sequence

from noircode.config.schema import Config
from noircode.protocol.sessions import Session, TurnOptions
from noircode.runtime.errors import TurnFailed


def budget_of(root: Session, config: Config, options: TurnOptions) -> float | None:
    """The prompt's cap, or else the session's, or else the config's. A session's 0 means none."""
    cap: float | None = options.get("budget") or root["metadata"].get("budget", config.budget)
    return cap or None


def check_budget(lineage: Sequence[Session], config: Config, options: TurnOptions, unpriced: bool) -> None:
    """Checked between steps, so the last one can pass the cap. `unpriced` speaks of the step just taken."""
    cap, spent = budget_of(lineage[0], config, options), max(session["cost"] for session in lineage)
    if cap and spent >= cap:
        places = 2 if cap >= 0.01 else 4
        message = f"This session has spent ${spent:.{places}f} of its ${cap:.{places}f} cap."
        message += " Raise it with /budget or --budget."
        raise TurnFailed(message, "limit.budget")
    if cap and unpriced:
        message = "The spending cap cannot be kept: this model's price is unknown. Set its `cost`, or lift the cap."
        raise TurnFailed(message, "limit.budget")
