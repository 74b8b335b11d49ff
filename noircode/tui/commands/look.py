"""Help, the palette, the theme and the mouse."""

from noircode.client import figures
from noircode.client.place import short_path
from noircode.protocol.models import model_name
from noircode.tui.commands import Command, command
from noircode.tui.desk import Desk
from noircode.tui.fullscreen import FullScreen
from noircode.tui.interface import Interface
from noircode.tui.options import Option
from noircode.tui.render.lines import BLANK, Line, cells, prose, wrap
from noircode.tui.theme import THEMES, Theme
from noircode.tui.widgets.completion import command_options

_TAB = 7  # Meanings start at a multiple of this, so that sections line up.
_DRAFT = (("@path", "Attach a file; @path#10-20 for some lines"), ("!command", "Run a shell command yourself"))
_EDITING = (("up, down", "Earlier drafts"), ("ctrl+a e w u k y", "As in a shell; ctrl+_ undoes"))


@command("commands", "Search the commands", keys=("ctrl+p",), listed=False, only=Desk)
async def palette(ui: Desk, _: str) -> None:
    if name := await ui.pick("Commands", command_options(ui)):
        chosen = ui.commands[name]
        argument = await ui.ask(f"/{name} {chosen.argument}", about=chosen.summary) if chosen.needs_argument else ""
        if argument is not None:
            ui.attempt(chosen.run, ui, argument)


@command("help", "Show the keys and commands", keys=("f1",))
async def show_help(ui: Interface, _: str) -> None:
    def usage(found: Command) -> str:
        return f"/{found.name} {found.argument}".strip()

    everything, keyed = list(ui.commands.values()), isinstance(ui, Desk)
    keys = [(", ".join(ui.keys_of(c.name)[:2]), c.summary) for c in everything if keyed and ui.keys_of(c.name)]
    sections = {
        "In the draft": [*_DRAFT, *(_EDITING if keyed else ())],
        "Keys": sorted(keys, key=lambda listed: ("+" in listed[0].partition(",")[0], listed[0])),
        "Commands": sorted((usage(found), found.summary) for found in everything if found.listed),
    }
    await ui.page("Help", lambda width: definitions(sections, width))


@command("status", "Show the agent, model, context and cost")
async def status(ui: Interface, _: str) -> None:
    session = ui.conversation.session
    facts = {
        "Folder": short_path(ui.conversation.directory),
        "Branch": ui.branch,
        "Session": session["id"],
        "Agent": ui.agent,
        "Model": model_name(ui.model) if ui.model else "none",
        "Context": f"{figures.tokens(session['context'])} tokens",
        "Cost": figures.session_cost(session).removeprefix("cost "),
    }
    await ui.page("Status", lambda width: definitions({"": [fact for fact in facts.items() if fact[1]]}, width))


def definitions(sections: dict[str, list[tuple[str, str]]], width: int) -> list[Line]:
    """Terms and their meanings in two columns, under headings."""
    lines: list[Line] = []
    for heading, rows in filter(lambda section: section[1], sections.items()):
        stops = max(cells(term) for term, _ in rows) // _TAB + 1
        column = min(stops * _TAB, width // 2)
        lines += [BLANK, *(prose(heading, width, "bright bold") if heading else [])]
        for term, meaning in rows:
            lines += wrap([(meaning, "muted")], width, [(f"{term} ".ljust(column), "accent")])
    return lines[1:]


@command("theme", "Choose the colours", argument="[NAME]", only=Desk)
async def theme(ui: Desk, name: str) -> None:
    options = [Option(key, key, about, current=key == ui.theme.name) for key, about in THEMES.items()]
    if chosen := name if name in THEMES else await ui.pick("Theme", options, name):
        ui.theme = Theme(chosen, ui.theme.paints_page)
        ui.notify(f'To keep it, put theme = "{chosen}" under [tui] in your config.')


@command("mouse", "Give the mouse to the terminal, or take it back", only=FullScreen)
def mouse(ui: FullScreen, _: str) -> None:
    ui.settings.mouse = not ui.settings.mouse
    ui.host.use_mouse(ui.settings.mouse)
    ui.notify("The mouse is on." if ui.settings.mouse else "The mouse is off: your terminal selects text itself.")
