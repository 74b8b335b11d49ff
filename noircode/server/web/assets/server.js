// Calls to the server, and its event stream.

const SILENCE_MS = 40_000; // the server pings every 15 seconds

export const sleep = (ms) => new Promise((resolve) => setTimeout(resolve, ms));
const next = (target, type) => new Promise((resolve) => target.addEventListener(type, resolve, { once: true }));

export async function call(method, path, body, signal = AbortSignal.timeout(120_000)) {
  const headers = { "X-NoirCode-Key": localStorage.deviceKey ?? "", "Content-Type": "application/json" };
  const response = await fetch(path, { method, headers, signal, body: body && JSON.stringify(body) }).catch(() => {
    throw new Error("The server cannot be reached. `noircode service start` starts it.");
  });
  if (response.ok) return response;
  const failure = await response.json().catch(() => ({ message: `The server answered ${response.status}.` }));
  throw Object.assign(new Error(failure.message), { tag: failure._tag });
}

/** The only way by which markup enters the page. */
export async function fragment(path, body, signal) {
  const template = document.createElement("template");
  template.innerHTML = await (await call(body ? "POST" : "GET", path, body, signal)).text();
  return template.content;
}

/** Aborting it ends the event stream and its fetches. The next one draws everything again. */
export let connection = new AbortController();

/** Pass on batches of events, through any outage, until this device is no longer paired. */
export async function follow(hear, setOffline) {
  for (let failures = 0; ; ) {
    // Browsers allow six connections to a host, so a hidden tab gives its own up.
    while (document.hidden) await next(document, "visibilitychange");
    const current = (connection = new AbortController());
    const watch = () => setTimeout(() => current.abort(), SILENCE_MS);
    let watchdog = watch();
    try {
      const response = await call("GET", "/api/event", null, current.signal);
      const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
      for (let rest = "", chunk; !(chunk = await reader.read()).done && !current.signal.aborted; ) {
        failures = 0;
        setOffline(false);
        clearTimeout(watchdog);
        watchdog = watch();
        const lines = chunk.value.split("\n");
        lines[0] = rest + lines[0];
        rest = lines.pop();
        hear(lines.filter((line) => line.startsWith("data: ")).map((line) => JSON.parse(line.slice(6))));
      }
    } catch (error) {
      if (["UnauthorizedError", "ForbiddenError"].includes(error.tag)) return current.abort();
    } finally {
      clearTimeout(watchdog);
    }
    if (current.signal.aborted) continue;
    setOffline(++failures > 1);
    await Promise.race([sleep(Math.min(100 * failures, 3000)), next(current.signal, "abort")]);
    current.abort();
  }
}

document.addEventListener("visibilitychange", () => connection.abort());
addEventListener("online", () => connection.abort());
