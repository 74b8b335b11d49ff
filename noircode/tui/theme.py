"""What each role looks like."""

from rich.style import Style

_SHARED = {
    **{name: name for name in ("bold", "italic", "strike")},
    "link": "underline",
    "cursor": "reverse",
    "selected": "reverse",
    "match": "reverse bold",
    "button": "reverse bold",
}
_COLOURS = {
    # role: noir, light, terminal
    "page": ("#d9d4c7 on #0e0e10", "#2e2b26 on #faf7f0", "default on default"),
    "bright": ("#f5f0e3", "#14120f", "bold"),
    "muted": ("#aea99d", "#524d44", "none"),
    "faint": ("#8c877e", "#6a6457", "dim"),
    "edge": ("#36353a", "#d3ccbc", "dim"),
    "shaded": ("not bold #3d3c3f", "not bold #cfc9bb", "not bold dim"),
    "accent": ("#e9b455", "#915500", "yellow"),
    "good": ("#93b884", "#356c2b", "green"),
    "bad": ("#e5806f", "#b3382a", "red"),
    "warn": ("#e9b455", "#915500", "yellow"),
    "code": ("#e2bf80", "#874f08", "cyan"),
    "surface": ("on #161619", "on #f2eee3", "none"),
    "raised": ("on #1e1d21", "on #ece6d8", "none"),
    "chosen": ("on #2b271f", "on #f0e2c2", "bold"),
    "added": ("on #152219", "on #e0eed6", "none"),
    "removed": ("on #2a1717", "on #f8e0d9", "none"),
    "selected": ("#f5f0e3 on #4d4126", "#14120f on #edd49d", "reverse"),
    "match": ("#0e0e10 on #e9b455", "#14120f on #f3c969", "reverse yellow"),
    "button": ("bold #0e0e10 on #e9b455", "bold #faf7f0 on #915500", "reverse bold yellow"),
    "keyword": ("#d9a066", "#99470f", "magenta"),
    "string": ("#a9bd8f", "#406b29", "green"),
    "number": ("#cf9f9a", "#96405a", "cyan"),
    "function": ("#f0e4c4", "#24507a", "blue"),
    "type": ("#92b4b8", "#1d6a70", "cyan"),
    "comment": ("italic #8c877e", "italic #6a6457", "italic dim"),
}
_MONO = dict.fromkeys(("faint", "edge", "shaded", "comment"), "dim") | dict.fromkeys(
    ("bright", "chosen", "code"), "bold"
)
THEMES = {
    "noir": "Warm white and amber on near-black",
    "light": "Ink on paper",
    "terminal": "Your terminal's own colours",
    "mono": "No colour, as with NO_COLOR",
}
_BACKGROUNDS = frozenset({"surface", "raised", "chosen", "added", "removed"})


class Theme:
    """With `paints_page` off, plain text keeps the terminal's own colours."""

    def __init__(self, name: str, paints_page: bool = True) -> None:
        self.name, self.paints_page = name, paints_page
        column = list(THEMES).index(name)
        self._looks = _SHARED | (_MONO if name == "mono" else {role: looks[column] for role, looks in _COLOURS.items()})
        self._styles: dict[str, Style] = {}

    def style(self, roles: str) -> Style:
        """Later roles win. `outside` cancels the backgrounds before it."""
        if (style := self._styles.get(roles)) is None:
            names = roles.split()
            if "outside" in names:
                names = [name for name in names if name not in _BACKGROUNDS]
            looks = [self._looks.get(name, "none") for name in ["page" if self.paints_page else "", *names]]
            style = self._styles[roles] = Style.combine(map(Style.parse, looks))
        return style
