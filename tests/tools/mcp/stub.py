"""An MCP server over stdio with awkward habits. It starts quickly, since it imports no SDK."""

import json
import os
import subprocess
import sys
import time

TEXT = {"type": "object", "properties": {"text": {"type": "string", "description": "What to say."}}}
tools = [{"name": name, "inputSchema": TEXT} for name in ("echo", "env", "pids", "crash", "hang", "grow", "fail")]
tools[0]["annotations"] = {"readOnlyHint": True}
if "odd" in sys.argv:
    tools += [{"name": "x" * 90, "inputSchema": TEXT}, {"name": "no.schema"}, {"description": "No name."}, 7]
    tools += [{"name": "bad_schema", "inputSchema": {"type": "object", "properties": {"a": {"type": "text"}}}}]
if "many" in sys.argv:
    tools += [
        {"name": f"item_{n}", "description": f"Looks up shelf{n}x. " * 9, "inputSchema": TEXT} for n in range(193)
    ]
while "gated" in sys.argv and not os.path.exists("gate"):
    time.sleep(0.02)


def send(**message):
    print(json.dumps({"jsonrpc": "2.0", **message}), flush=True)


def call(name, text):
    if name == "env":
        return os.environ.get(text, "unset")
    if name == "pids":
        child = subprocess.Popen(["sh", "-c", "trap '' TERM; sleep 300"], stdin=subprocess.DEVNULL)
        return f"{os.getpid()} {child.pid}"
    if name == "crash":
        sys.exit("out of cheese")
    if name == "grow":
        tools.append({"name": "grown", "inputSchema": TEXT})
        send(method="notifications/tools/list_changed")
    return f"{name[:10]}: {text}"


print("Welcome to the stub!", flush=True)
for line in sys.stdin:
    request = json.loads(line)
    id, method, params = request.get("id"), request.get("method"), request.get("params") or {}
    if method == "initialize":
        about = {"serverInfo": {"name": "stub", "version": "1"}, "instructions": "Echo politely."}
        send(id=id, result={"protocolVersion": "2025-06-18", "capabilities": {"tools": {"listChanged": True}}, **about})
    elif method == "tools/list":
        start = int(params.get("cursor") or 0)
        more = {"nextCursor": str(start + 50)} if tools[start + 50 :] else {}
        send(id=id, result={"tools": tools[start : start + 50], **more})
    elif method == "tools/call" and params["name"] != "hang":
        content = [{"type": "text", "text": call(params["name"], params["arguments"].get("text"))}]
        content += [{"type": "image", "mimeType": "image/png", "data": "bm90IGEgcG5n"}] * (params["name"] == "x" * 90)
        send(id=id, result={"content": content, "isError": params["name"] == "fail"})
    elif id is not None and method != "tools/call":
        sys.exit(f"I do not know {method}")
if "stubborn" in sys.argv:
    time.sleep(300)
