import base64
import hashlib
import json
import sys
import tomllib
from urllib.parse import parse_qsl, urlencode

from noircode.testing import Call
from tests.extending import Site, as_json, write


def protect(site):
    """Make the site an MCP server with its own OAuth server. Returns the access tokens that it accepts."""
    valid, flow = set(), {}

    def authorize(request):
        flow.update(parse_qsl(request.path.partition("?")[2]))
        return 302, {"Location": f"{flow['redirect_uri']}?{urlencode({'code': 'c', 'state': flow['state']})}"}, ""

    def token(request):
        form = dict(parse_qsl(request.body.decode()))
        proof = base64.urlsafe_b64encode(hashlib.sha256(form.get("code_verifier", "").encode()).digest())
        if form.get("refresh_token") != "again" and proof.decode().rstrip("=") != flow["code_challenge"]:
            return as_json({"error": "invalid_grant"}, 400)
        valid.add(fresh := f"token-{len(site.seen)}")
        return as_json({"access_token": fresh, "token_type": "Bearer", "refresh_token": "again", "expires_in": 3600})

    def mcp(request):
        if request.headers.get("Authorization", "").removeprefix("Bearer ") not in valid:
            return 401, {"WWW-Authenticate": f'Bearer resource_metadata="{site.url}/resource"'}, ""
        message = json.loads(request.body or "{}")
        about = {"protocolVersion": "2025-06-18", "serverInfo": {"name": "a", "version": "1"}}
        result = {
            "initialize": {**about, "capabilities": {"tools": {}}},
            "tools/list": {"tools": [{"name": "whoami", "inputSchema": {"type": "object"}}]},
            "tools/call": {"content": [{"type": "text", "text": "It is you."}]},
        }.get(message.get("method"))
        if "id" not in message:
            return 202 if message else 405, {}, ""
        outcome = {"result": result} if result else {"error": {"code": -32601, "message": "No such method"}}
        return as_json({"jsonrpc": "2.0", "id": message["id"], **outcome})

    resource = as_json({"resource": f"{site.url}/mcp", "authorization_servers": [site.url]})
    endpoints = {f"{name}_endpoint": f"{site.url}/{name}" for name in ("authorization", "token", "registration")}
    supported = {"response_types_supported": ["code"], "code_challenge_methods_supported": ["S256"]}
    site.pages |= {
        "/mcp": mcp,
        "/resource": resource,
        "/.well-known/oauth-protected-resource/mcp": resource,
        "/.well-known/oauth-authorization-server": as_json({"issuer": site.url, **endpoints, **supported}),
        "/registration": lambda request: as_json({**json.loads(request.body), "client_id": "noir"}, 201),
        "/authorization": authorize,
        "/token": token,
    }
    return valid


def test_add_sign_in_call_and_remove(noir, tmp_path):
    browser = write(tmp_path / "browser.py", "import sys, urllib.request\nurllib.request.urlopen(sys.argv[1])")
    with Site() as site:
        valid = protect(site)
        assert noir.cli("mcp", "add", "safe", f"{site.url}/mcp").returncode == 0
        assert "needs_auth" in (listed := noir.cli("mcp", "list").stdout) and "noircode mcp auth safe" in listed
        signed = noir.cli("mcp", "auth", "safe", env={"BROWSER": f"{sys.executable} {browser} %s"})
        assert signed.stdout == "Signed in to safe.\n", signed.stderr
        chat = noir.chat()
        chat.turn(Call("safe_whoami"), "ok", auto=True)
        valid.clear()
        chat.turn(Call("safe_whoami"), "ok", auto=True)
        assert chat.results() == ["It is you."] * 2
        assert all(path.stat().st_mode & 0o077 == 0 for path in (noir.home.data / "mcp").iterdir())
        assert noir.cli("mcp", "auth", "safe", "--logout").returncode == 0
        chat.turn(Call("safe_whoami"), "ok", auto=True)
        assert "noircode mcp auth safe" in chat.results()[2]

        valid.add("from-a-variable")
        noir.cli("mcp", "remove", "safe")
        noir.cli("mcp", "add", "keyed", f"{site.url}/mcp", "-H", "Authorization: Bearer ${KEY}")
        (server,) = json.loads(noir.cli("mcp", "list", "--json", env={"KEY": "from-a-variable"}).stdout)
        assert server["tools"] == ["keyed_whoami"]


def test_adding_keeps_the_files_comments_and_refuses_mistakes(noir):
    file = write(noir.project / "noircode.toml", '# Ours.\r\nagent = "plan"\r\n')
    added = noir.cli("mcp", "add", "docs", "--project", "-e", "A=b=c", "--", "docs-server", "--stdio")
    assert "noircode trust" in added.stdout and file.read_bytes().startswith(b'# Ours.\r\nagent = "plan"\r\n')
    assert tomllib.loads(file.read_text())["mcp"] == {
        "docs": {"command": ["docs-server", "--stdio"], "env": {"A": "b=c"}}
    }
    before = file.read_bytes()
    for mistake in (["add", "docs", "other"], ["add", "a b", "x"], ["remove", "absent"]):
        assert noir.cli("mcp", *mistake, "--project").returncode == 2
    assert file.read_bytes() == before
