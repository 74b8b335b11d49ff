import gzip
import re
import ssl
from types import SimpleNamespace

import pytest
import trustme

from noircode.config.load import Settings
from noircode.config.schema import Config
from noircode.runtime.errors import ToolError
from noircode.testing import Call
from noircode.tools import web_fetch
from noircode.tools.guard import Guard
from noircode.tools.web_fetch import host_of, parse_url, private_addresses
from tests.extending import Site, as_json

HTML = {"Content-Type": "text/html"}


@pytest.fixture
def site():
    with Site() as site:
        yield site


def test_a_page_comes_as_markdown_after_its_host_is_approved(noir, site):
    page = "<meta charset=latin1><nav>Menu</nav><h1>Crème</h1><script>x()</script><a href='b?c'>link</a><pre>a_b</pre>"
    site.pages["/a/"] = 200, HTML | {"Content-Encoding": "gzip"}, gzip.compress(page.encode("latin-1"))
    chat = noir.chat()
    noir.model.play(Call("web", url=f"{site.url}/a/"), Call("web", url=f"{site.url}/absent"))
    prompt = chat.prompt()
    assert (chat.asked()["action"], chat.asked()["resources"], site.seen) == ("web", ["127.0.0.1"], [])
    chat.reply(chat.asked(), "always")
    chat.wait(prompt)
    assert chat.results()[0] == f"{site.url}/a/\n\n# Crème\n\n[link]({site.url}/a/b?c)\n\n```\na_b\n```"
    assert "404 Not Found" in chat.results()[1] and len(chat.events.of("permission.asked")) == 1


def test_a_redirect_is_judged_again(noir, site):
    site.pages["/go"] = 302, {"Location": f"http://localhost:{site.port}/there"}, ""
    site.pages["/there"] = 200, {}, "Arrived."
    noir.configure('permissions = [{ action = "web", resource = "127.0.0.1", effect = "allow" }]')
    chat = noir.chat()
    noir.model.play(Call("web", url=f"{site.url}/go"))
    prompt = chat.prompt()
    assert chat.asked()["resources"] == ["localhost"] and [request.path for request in site.seen] == ["/go"]
    chat.reply(chat.asked())
    chat.wait(prompt)
    assert chat.results()[0].endswith("Arrived.") and site.seen[-1].headers["Host"] == f"localhost:{site.port}"


def test_a_long_page_is_paged_without_loss(noir, site):
    text = "".join(f"line {number} é\n" for number in range(5000))
    site.pages["/long"] = 200, {"Content-Type": "text/plain; charset=utf-8"}, text

    def go_on(request):
        more = re.search(r"offset=(\d+)", request["messages"][-1]["content"])
        return Call("web", url=f"{site.url}/long", offset=int(more[1])) if more else "ok"

    noir.model.fallback = go_on
    chat = noir.chat()
    chat.turn(Call("web", url=f"{site.url}/long"), auto=True)
    parts = [result.partition("\n\n")[2].partition("\n[Characters")[0] for result in chat.results()]
    assert len(parts) == 3 and "".join(parts) == text and len(site.seen) == 1


def test_awkward_answers_are_bounded_and_explained(noir, site):
    site.pages |= {
        "/packed": (200, {"Content-Encoding": "gzip"}, gzip.compress(b"a" * 20_000_000, 1)),
        "/loop": (302, {"Location": "/loop"}, ""),
        "/file": (302, {"Location": f"file://{noir.project}/a"}, ""),
        "/pdf": (200, {"Content-Type": "application/pdf"}, "%PDF-1.7"),
        "/deep": (200, HTML, "<div>" * 3000 + "bottom"),
        "/short": (200, {"Content-Length": 99}, "cut"),
    }
    chat = noir.chat()
    chat.turn([Call("web", url=site.url + path) for path in site.pages] + [Call("web")], "ok", auto=True)
    expected = ["of 50000", "more than 10 times", "only http", "not text", "bottom", "failed", "either url or query"]
    for words, result in zip(expected, chat.results(), strict=True):
        assert words in result


def test_pages_read_as_they_do_in_a_browser(noir, site):
    def typed(kind, body):
        return 200, {"Content-Type": kind}, body

    cases = [
        (typed("text/html", '<base href="/v2/"><a href="x.html">x</a>'), f"[x]({site.url}/v2/x.html)"),
        (typed("text/html", "<pre>import a\n\n\ndef b(): ...</pre>"), "```\nimport a\n\n\ndef b(): ...\n```"),
        (typed("text/html", "<div>\n\n\n<p>a</p>\n\n<div></div>\n\n<p>b</div>"), "a\n\nb"),
        (typed("text/html", "<ul><li>a<li>b<ul><li>c</ul><li>d</ul>"), "- a\n- b\n  - c\n- d"),
        (typed("text/html", "<table><tr><th>a<th>b<tr><td>1<td>2</table>"), "| a | b |\n| --- | --- |\n| 1 | 2 |"),
        (typed("text/html; charset=ISO-8859-1", b"\x93caf\xe9\x94"), "“café”"),
        (typed("text/html", '<meta charset="shift_jis">雪山'.encode("shift_jis")), "雪山"),
        (typed("application/json; charset=utf-8", '\ufeff"é"'), '"é"'),
    ]
    site.pages |= {f"/{number}": page for number, (page, _) in enumerate(cases)}
    site.pages["/zip"] = typed("application/zip; charset=UTF-8", b"PK\3\4\0\0")
    chat = noir.chat()
    chat.turn([Call("web", url=site.url + path) for path in site.pages], "ok", auto=True)
    *pages, archive = chat.results()
    assert [page.partition("\n\n")[2] for page in pages] == [text for _, text in cases]
    assert "is not text" in archive


def test_search_goes_through_the_configured_service(noir, site):
    site.pages["/search"] = as_json({"results": [{"title": "Quince", "url": "u1", "content": "A fruit."}]})
    site.pages["/brave"] = as_json(
        {"web": {"results": [{"title": "A&amp;B", "url": "u2", "description": "<strong>C"}]}}
    )
    chat = noir.chat()
    for table in ("", f'search = "searxng"\nurl = "{site.url}"', f'search = "brave"\nurl = "{site.url}/brave"'):
        noir.configure(f"[web]\n{table}")
        noir.model.play(Call("web", query="a&b c"), "ok")
        chat.wait(chat.prompt(options={"auto": True}, environment={"BRAVE_API_KEY": "brave-key-1"}))
    assert "No search service" in chat.results()[0]
    assert chat.results()[1:] == ["Quince\nu1\nA fruit.", "A&B\nu2\nC"]
    sent = [(request.path, request.headers["X-Subscription-Token"]) for request in site.seen]
    assert sent == [("/search?q=a%26b+c&format=json", None), ("/brave?q=a%26b+c", "brave-key-1")]


@pytest.mark.parametrize(
    ("url", "addresses", "private"),
    [
        ("Example.COM.", ["93.184.216.34", "2606:2800:220:1::1"], {}),
        ("http://0x7f.1", ["127.0.0.1"], {"127.0.0.1": False}),
        ("http://[::ffff:7f00:1]", ["::ffff:127.0.0.1"], {"127.0.0.1": False}),
        ("http://localhost", ["::1", "127.0.0.1"], {"localhost": False}),
        ("http://169.254.0.7", ["169.254.0.7"], {"169.254.0.7": True}),
        ("a.example", ["93.184.216.34", "127.0.0.1", "100.64.0.1"], {"127.0.0.1": True, "100.64.0.1": True}),
        ("a.example", ["64:ff9b::a00:1", "fd00::1"], {"64:ff9b::a00:1": True, "fd00::1": True}),
    ],
)
def test_private_addresses_are_known_in_any_spelling(url, addresses, private):
    assert private_addresses(host_of(parse_url(url)), addresses) == private


def context_with(tmp_path, allowed, **options):
    rules = [{"action": "web", "resource": resource, "effect": "allow"} for resource in allowed]
    settings, options = Settings(Config(permissions=rules)), {"unattended": True, **options}
    guard = Guard(tmp_path, tmp_path, tmp_path, settings, {}, options, (), (), False, False, {})
    return SimpleNamespace(call_id="call", answered=lambda *_: None, deps=SimpleNamespace(guard=guard, environment={}))


@pytest.mark.anyio
async def test_a_name_that_leads_to_this_machine_needs_a_rule_for_the_address(tmp_path, monkeypatch):
    authority, lookups = trustme.CA(), []
    serving, trusting = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH), ssl.create_default_context()
    authority.issue_cert("docs.test").configure_cert(serving)
    authority.configure_trust(trusting)

    async def resolve(host):
        lookups.append(host)
        return ["127.0.0.1"]

    async def fetch(host, *allowed, **options):
        context = context_with(tmp_path, allowed, **options)
        return await web_fetch.fetch(f"https://{host}:{site.port}/", context, lambda *_: (None, trusting))

    monkeypatch.setattr(web_fetch, "resolve", resolve)
    monkeypatch.setenv("XDG_DATA_HOME", str(tmp_path))
    site = Site()
    site.socket = serving.wrap_socket(site.socket, server_side=True)
    site.pages["/"] = 200, {}, "Inside."
    with site:
        with pytest.raises(ToolError, match=r"web:docs\.test"):
            await fetch("docs.test")
        assert not lookups
        with pytest.raises(ToolError, match="leads to a private address"):
            await fetch("docs.test", "*", auto=True)
        with pytest.raises(ToolError, match="CERTIFICATE_VERIFY_FAILED"):
            await fetch("other.test", "*", "127.0.0.1")
        assert not site.seen
        assert (await fetch("docs.test", "docs.test", "127.0.0.1")).body == b"Inside."
