"""Time how soon a session of 2,000 messages is usable in Chromium: python -m tests.bench.web

Usable means that its last answer has been painted and the composer has a send button. The clock is the page's own,
from the start of navigation, and nothing is cached.
"""

import tempfile
from pathlib import Path
from statistics import median

from noircode.testing import ScriptedModel
from tests.browser import chromium, long_session, paired_page
from tests.harness import Home, Noir

MESSAGES, ROUNDS = 2000, 5
LABELS = ("a server's first page, from a link", "later pages", "a server's first page, from a bookmark")
STOPWATCH = f"""window.usable = new Promise((resolve) => new MutationObserver((_, observer) => {{
    const needed = ["[data-key=msg_{MESSAGES - 2}] h2", "#actions button"];
    if (!needed.every((selector) => document.querySelector(selector))) return;
    observer.disconnect();
    requestAnimationFrame(() => setTimeout(() => resolve(performance.now())));
}}).observe(document, {{childList: true, subtree: true}}))"""


def openings(browser, noir, session):
    """Milliseconds from a new server's first link, from a second link, and from a bookmark after a restart."""

    def restart():
        noir.home.stop()
        noir.home.start()

    restart()
    for last in (False, True):
        with browser.new_context(viewport={"width": 1440, "height": 900}) as context:
            context.add_init_script(STOPWATCH)
            page = paired_page(context, noir, f"session={session}")
            yield page.evaluate("usable")
            if last:
                bookmark = page.url
                page.close()
                restart()
                (page := context.new_page()).goto(bookmark)
                yield page.evaluate("usable")


def main():
    with tempfile.TemporaryDirectory() as folder, ScriptedModel() as model, chromium() as browser:
        (project := Path(folder, "project")).mkdir()
        noir = Noir(Home(Path(folder, "home")), project, model)
        try:
            noir.home.start()
            session = long_session(noir, MESSAGES)
            rounds = [list(openings(browser, noir, session)) for _ in range(ROUNDS)]
        finally:
            noir.home.stop()
    for label, *times in zip(LABELS, *rounds, strict=True):
        print(f"| {MESSAGES:,} messages, {label} | {median(times):.0f} ms (worst {max(times):.0f}) |")


if __name__ == "__main__":
    main()
