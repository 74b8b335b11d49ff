"""Headless Chromium, which reaches nothing but loopback."""

import shutil
from contextlib import contextmanager

from playwright.sync_api import expect, sync_playwright

QUIET = [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-gpu",
    "--no-proxy-server",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
]


@contextmanager
def chromium():
    """The one on PATH, or else the one that `playwright install chromium` fetched."""
    expect.set_options(timeout=30_000)
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=QUIET)
        yield browser
        browser.close()


def paired_page(context, noir, query="", **pairing):
    page = context.new_page()
    page.goto(f"{noir.api.post('/api/pair', pairing)['url']}?{query}")
    return page


def long_session(noir, messages):
    """The id of a session with a prompt, an edit, an answer and an ending in each turn."""
    time = {"created": 1, "completed": 2}
    step = {"type": "assistant", "agent": "build", "model": {"providerID": "local", "id": "scripted"}, "finish": "stop"}
    history = []
    for turn in range(messages // 4):
        patch = "@@ -1,10 +1,10 @@\n" + "".join(f"{sign}value{n} = load({turn})\n" for sign in "-+" for n in range(10))
        files = [{"file": "app.py", "patch": patch, "additions": 10, "deletions": 10, "status": "modified"}]
        state = {"status": "completed", "input": {"path": "app.py"}, "content": [], "metadata": {"files": files}}
        answer = f"## Done {turn}\n\n{'It **now** loads `value` once. ' * 12}\n\n```python\n{'load(1); ' * 20}\n```"
        history += [
            {"type": "user", "text": f"Task {turn}"},
            {**step, "content": [{"type": "tool", "id": f"c{turn}", "name": "edit", "state": state, "time": time}]},
            {**step, "content": [{"type": "text", "text": answer}]},
            {"type": "idle", "outcome": "succeeded"},
        ]
    numbered = [{**message, "id": f"msg_{number}", "time": time} for number, message in enumerate(history)]
    body = {"location": {"directory": str(noir.project)}, "info": {"title": "Long"}, "messages": numbered}
    return noir.api.post("/api/session/import", body)["id"]
