// Text that is still arriving. It is appended as text, and its finished lines are drawn by the server.

import { fragment, sleep } from "./server.js";

const live = new Map();

export function takeIn({ type, data, durable }) {
  if (["server.connected", "session.execution.started"].includes(type)) {
    live.clear(); // A new connection is sent the text so far.
  } else if (/^session\.(text|reasoning)\.(started|delta)/.test(type)) {
    const key = `${data.assistantMessageID}:${data.ordinal}`;
    if (durable || data.reset || !live.has(key)) live.set(key, { text: "", upTo: 0 });
    live.get(key).text += data.delta ?? "";
  } else if (type === "session.tool.progress") {
    const text = `${data.metadata.output ?? ""}`.trimEnd().split("\n").slice(-6).join("\n");
    live.set(data.id, { text }).set(data.assistantMessageID, { text });
  }
}

export function paint() {
  for (const node of document.querySelectorAll("[data-live]")) {
    const stream = live.get(node.dataset.live);
    if (!stream) continue;
    if (!node.matches(".prose")) {
      node.textContent = stream.text;
      continue;
    }
    if (stream.drawn && node.firstChild !== stream.drawn) node.firstChild.replaceWith(stream.drawn);
    node.lastChild.textContent = stream.text.slice(stream.upTo).trimStart();
    drawFinishedLines(stream);
  }
}

async function drawFinishedLines(stream) {
  const upTo = stream.text.lastIndexOf("\n") + 1;
  if (stream.busy || upTo <= stream.upTo) return;
  stream.busy = true;
  const html = await fragment("/web/markdown", { text: stream.text.slice(0, upTo) }).catch(() => null);
  if (!html) return; // It stays plain text until it ends.
  Object.assign(stream, { upTo, drawn: document.createElement("div") }).drawn.append(html);
  paint();
  await sleep(120 + upTo / 40); // A long text is drawn less often.
  stream.busy = false;
  paint();
}
