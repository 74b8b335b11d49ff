import random
from html.parser import HTMLParser

from markupsafe import Markup

from noircode.server.web import markup
from noircode.server.web.render import draw

PIECES = [
    *("<script>", "</code>", "<img src=x onerror=1>", '"', "'", "&lt;", "\n", "\n\n", " ", "```", "```html\n", "`"),
    *("[", "](", ")", "![", "<", ">", "javascript:x", "JaVa&#115;cript:x", "data:text/html,x", "https://a.example/"),
    *("//a.example", "/api/info", "|", "|-|:-:|\n", "# ", "- ", "> ", "**", "~~", "    ", "\\", "\x1b[2J", "\ud800"),
    *('[a](https://a.example "t\\" onclick=\\"1")', "![a](https://a.example/i.png)", "[a](/pair/x)", "<vbscript:x>"),
]
TAGS = {
    *("p", "br", "hr", "a", "em", "strong", "s", "code", "pre", "span", "blockquote", "ul", "ol", "li"),
    *("h1", "h2", "h3", "h4", "h5", "h6", "table", "thead", "tbody", "tr", "th", "td"),
}


class Inspector(HTMLParser):
    links = 0

    def handle_starttag(self, tag, attrs):
        given = dict(attrs)
        assert tag in TAGS
        assert given.keys() <= {"class", "href", "title", "target", "rel", "start"}
        assert given.get("href", "https://").startswith("https://")
        self.links += "href" in given


def test_no_markdown_becomes_a_script_an_image_or_a_local_link():
    chance, inspector = random.Random(9), Inspector()
    for _ in range(1500):
        inspector.feed(markup.markdown("".join(chance.choices(PIECES, k=14))))
    assert inspector.links > 100


def test_a_request_says_that_it_leaves_the_sandbox_and_hides_no_character():
    request = {"id": "per_1", "action": "shell.full", "metadata": {"command": "ls x\u202e"}, "message": "why\x07"}
    text = Markup(
        draw("session", "permission", api="/api", request=request, from_child=False).body.decode()
    ).striptags()
    assert "outside the sandbox" in text and "ls x\\u202e" in text and "why\\x07" in text


def test_a_long_diff_is_cut_and_counted():
    [hunk], hidden = markup.diff("@@ -0,0 +1,50 @@\n" + "+x = '<b>'\n" * 50, "a.py", 12)
    assert (len(hunk.rows), hidden) == (12, 38)
    assert hunk.rows[0][2].striptags() == "x = '<b>'"
