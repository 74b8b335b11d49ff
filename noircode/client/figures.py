"""Numbers as interfaces show them."""

from typing import TYPE_CHECKING

from noircode.protocol.ids import now_ms

if TYPE_CHECKING:
    from noircode.protocol.sessions import Session


def counted(count: int, one: str, many: str = "") -> str:
    return f"{count:,} {one if count == 1 else many or one + 's'}"


def tokens(count: int) -> str:
    if count < 1000:
        return str(count)
    scaled, unit = (count / 1e3, "k") if count < 999_500 else (count / 1e6, "M")
    return f"{scaled:.{1 if scaled < 10 else 0}f}".removesuffix(".0") + unit


def dollars(amount: float) -> str:
    return "<$0.01" if 0 < amount < 0.005 else f"${amount:,.2f}"


def session_cost(session: Session) -> str:
    if not session["unpriced"]:
        return dollars(session["cost"])
    return f"{dollars(session['cost'])} + unknown" if session["cost"] else "cost unknown"


def duration(seconds: float) -> str:
    minutes, rest = divmod(max(int(seconds), 0), 60)
    if minutes >= 60:
        return f"{minutes // 60}h {minutes % 60:02}m"
    return f"{minutes}m {rest:02}s" if minutes else f"{rest}s"


def age(time: int) -> str:
    minutes = (now_ms() - time) // 60_000
    for unit, size in (("d", 1440), ("h", 60), ("m", 1)):
        if minutes >= size:
            return f"{minutes // size}{unit} ago"
    return "just now"
