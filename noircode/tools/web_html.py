"""Turn a web page into Markdown."""

import re
from contextlib import suppress
from typing import Any
from urllib.parse import urljoin

from bs4 import BeautifulSoup, Tag
from markdownify import MarkdownConverter

_NOT_CONTENT = "script, style, noscript, template, svg, iframe, nav, [hidden], img[src^='data:']"
_ENDS = {
    "p": ("p",),
    "li": ("p", "li"),
    **dict.fromkeys(("dt", "dd"), ("p", "dt", "dd")),
    **dict.fromkeys(("td", "th"), ("p", "td", "th")),
    "tr": ("p", "td", "th", "tr"),
    "tbody": ("p", "td", "th", "tr", "thead", "tbody"),
}


class _Page(BeautifulSoup):
    """HTML lets the start of an item or a cell end the one before. Python's parser would nest them."""

    def handle_starttag(self, name: str, *arguments: Any, **options: Any) -> Tag | None:
        while self.currentTag and self.currentTag.name in _ENDS.get(name, ()):
            self.handle_endtag(self.currentTag.name)
        return super().handle_starttag(name, *arguments, **options)


def markdown(html: bytes, url: str, charset: str | None = None) -> str:
    page = _Page(html, "html.parser", from_encoding=charset)
    for element in page.select(_NOT_CONTENT):
        element.extract()
    _make_links_absolute(page, url)
    converter = MarkdownConverter(heading_style="atx", bullets="-", escape_underscores=False, escape_asterisks=False)
    try:
        text: str = converter.convert_soup(page)
    except RecursionError:  # Tags that are never closed nest without end.
        text = re.sub(r"\n{3,}", "\n\n", page.get_text(" "))
    return text.strip()


def _make_links_absolute(page: BeautifulSoup, url: str) -> None:
    if base := page.select_one("base[href]"):
        with suppress(ValueError):
            url = urljoin(url, str(base["href"]))
    for name, attribute in (("a", "href"), ("img", "src")):
        for element in page.select(f"{name}[{attribute}]"):
            with suppress(ValueError):
                element[attribute] = urljoin(url, str(element[attribute]))
