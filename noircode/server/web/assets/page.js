// The server draws everything. This script fetches its fragments when an event says that they have changed,
// appends deltas as text, and sends what the user does. It never makes markup out of anything else.

const $ = (id) => document.getElementById(id);
const sleep = (ms) => new Promise((resolve) => setTimeout(resolve, ms));
const next = (target, type) => new Promise((resolve) => target.addEventListener(type, resolve, { once: true }));
const address = () => Object.fromEntries(new URLSearchParams(location.search));
const newId = (prefix) => `${prefix}_${crypto.randomUUID()}`;
const [messages, scroller, dialog] = ["messages", "scroller", "dialog"].map($);
const [composer, draft, trouble] = ["composer", "draft", "trouble"].map($);

const SILENCE_MS = 40_000; // the server pings every 15 seconds
const MAX_ATTACHED_BYTES = 15e6;
const CHANGES_LIST = /^(session\.(created|renamed|deleted|execution|inbox\.enqueued)|permission|form)/;
const CHANGES_STATUS = /^session\.(agent|model|usage|compaction\.ended)/;
const ASKS = /^(permission|form)/;

// Calls

async function call(method, path, body, signal = AbortSignal.timeout(120_000)) {
  const headers = { "X-NoirCode-Key": localStorage.deviceKey ?? "", "Content-Type": "application/json" };
  const response = await fetch(path, { method, headers, signal, body: body && JSON.stringify(body) }).catch(() => {
    throw new Error("The server cannot be reached. `noircode service start` starts it.");
  });
  if (response.ok) return response;
  const failure = await response.json().catch(() => ({ message: `The server answered ${response.status}.` }));
  throw Object.assign(new Error(failure.message), { tag: failure._tag });
}

async function fragment(path, body, signal) {
  const template = document.createElement("template");
  template.innerHTML = await (await call(body ? "POST" : "GET", path, body, signal)).text();
  return template.content;
}

function complain(error) {
  if (dialog.open) dialog.append(trouble);
  else composer.before(trouble);
  Object.assign(trouble, { textContent: error?.message ?? "", hidden: !error });
}

function closeDialog() {
  dialog.close();
  complain(null);
}

// Drawing

const sources = new WeakMap();

/** Make `fresh` the children of `parent` from `first` on. What has not changed keeps its focus and its input. */
function reconcile(parent, fresh, first) {
  const keyOf = (node) => node.dataset.key ?? sources.get(node);
  const old = new Map();
  const stale = new Set();
  for (let node = first; node; node = node.nextElementSibling) {
    old.set(keyOf(node), node);
    stale.add(node);
  }
  let previous = first ? first.previousElementSibling : parent.lastElementChild;
  let focus;
  const wanted = fresh.map((node) => {
    sources.set(node, node.outerHTML);
    const before = old.get(keyOf(node));
    if (!stale.has(before)) return node;
    if (sources.get(before) === sources.get(node)) {
      stale.delete(before);
      return before;
    }
    const [was, is] = [before, node].map((root) => [root, ...root.querySelectorAll("details, summary")]);
    was.forEach((part, index) => {
      if (part.open && is[index]) is[index].open = true;
      if (part === document.activeElement) focus = is[index];
    });
    return node;
  });
  stale.forEach((node) => node.remove());
  for (const node of wanted) {
    const following = previous ? previous.nextElementSibling : parent.firstElementChild;
    if (following !== node) parent.insertBefore(node, following);
    previous = node;
  }
  focus?.focus({ preventScroll: true });
}

function fill(regions) {
  for (const region of [...regions.children]) {
    const { into, since, undone, title } = region.dataset;
    const first = since
      ? [...messages.children].findLast((node) => node.dataset.key === since)
      : $(into).firstElementChild;
    reconcile($(into), [...region.children], first);
    if (into === "messages") shown = { undone };
    if (into === "heading") heading = region.dataset;
    if (title) document.title = `${title} · NoirCode`;
  }
  paint();
}

let connection = new AbortController(); // ends with the event stream, and takes its fetches along
let shown = null; // null until this address has been drawn
let heading = {};
let listLimit = 60;

/** Calls that arrive while a fetch is under way are met by one more fetch. */
function refresher(path, query) {
  let due = false;
  let busy = false;
  return async () => {
    due = true;
    if (busy) return;
    for (busy = true; due; await sleep(30)) {
      due = false;
      const current = connection;
      try {
        const regions = await fragment(
          `${path}?${new URLSearchParams({ ...address(), ...query() })}`,
          null,
          current.signal,
        );
        if (!current.signal.aborted) fill(regions);
      } catch (error) {
        if (error.tag) complain(error);
        else setTimeout(() => current.abort(), 1000); // Connecting again draws everything again.
      }
    }
    busy = false;
  };
}

const refreshView = refresher("/web/view", () => {
  const since = (messages.querySelector(":scope > [data-open]") ?? messages.lastElementChild)?.dataset.key;
  return shown && since ? { since, undone: shown.undone } : {};
});
const refreshStatus = refresher("/web/status", () => ({}));
const refreshList = refresher("/web/sessions", () => ({ search: $("search").value, limit: listLimit }));

// Text that is still arriving

const live = new Map();

function paint() {
  for (const node of messages.querySelectorAll("[data-live]")) {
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

function hear({ type, data, durable }) {
  if (type === "server.connected") {
    $("offline").hidden = true;
    live.clear(); // The server sends the text so far.
    return [refreshView, refreshStatus, refreshList].forEach((refresh) => refresh());
  }
  if (CHANGES_LIST.test(type)) refreshList();
  if (data.sessionID !== address().session) return ASKS.test(type) && refreshView(); // perhaps a subagent's
  if (type === "session.deleted") return go("/");
  if (CHANGES_STATUS.test(type)) refreshStatus();
  if (type === "session.execution.started") live.clear();
  const key = `${data.assistantMessageID}:${data.ordinal}`;
  if (/^session\.(text|reasoning)\.(started|delta)/.test(type)) {
    if (durable || data.reset || !live.has(key)) live.set(key, { text: "", upTo: 0 });
    live.get(key).text += data.delta ?? "";
  } else if (type === "session.tool.progress") {
    const text = String(data.metadata.output ?? "")
      .trimEnd()
      .split("\n")
      .slice(-6)
      .join("\n");
    live.set(data.id, { text }).set(data.assistantMessageID, { text });
  }
  if (durable) refreshView();
}

/** Every connection begins by drawing the state as it is, so nothing can be lost or doubled. */
async function follow() {
  for (let failures = 0; ;) {
    // Browsers allow six connections to a host, so a hidden tab gives its own up.
    while (document.hidden) await next(document, "visibilitychange");
    const current = (connection = new AbortController());
    let watchdog;
    const watch = () => setTimeout(() => current.abort(), SILENCE_MS);
    try {
      watchdog = watch();
      const response = await call("GET", "/api/event", null, current.signal);
      const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
      for (let rest = "", chunk; !(chunk = await reader.read()).done && !current.signal.aborted;) {
        failures = 0;
        clearTimeout(watchdog);
        watchdog = watch();
        const lines = chunk.value.split("\n");
        lines[0] = rest + lines[0];
        rest = lines.pop();
        for (const line of lines) if (line.startsWith("data: ")) hear(JSON.parse(line.slice(6)));
        paint();
      }
    } catch (error) {
      if (["UnauthorizedError", "ForbiddenError"].includes(error.tag)) {
        current.abort();
        $("unpaired").hidden = false;
        closeDialog();
        document.title = "NoirCode";
        return ["sessions", "heading", "messages", "waiting"].forEach((id) => $(id).replaceChildren());
      }
    } finally {
      clearTimeout(watchdog);
    }
    if (current.signal.aborted) continue;
    $("offline").hidden = ++failures < 2;
    await Promise.race([sleep(Math.min(100 * failures, 3000)), next(current.signal, "abort")]);
    current.abort();
  }
}

function go(url) {
  if (url) history.pushState(null, "", url);
  [shown, heading, pinned] = [null, {}, true];
  const key = `draft:${address().session ?? ""}`;
  if (key !== draftKey) {
    draftKey = key;
    setDraft(localStorage[key] ?? "", drafted.get(key));
  }
  for (const id of ["heading", "messages", "waiting", "choices", "actions"]) $(id).replaceChildren();
  closeDialog();
  document.body.classList.remove("menu");
  if (matchMedia("(pointer: fine)").matches) draft.focus();
  connection.abort();
}

// Scrolling

let pinned = true;
const atEnd = () => scroller.scrollHeight - scroller.scrollTop - scroller.clientHeight < 4;
let lastTop = 0;

function keepPlace() {
  if (pinned) scroller.scrollTop = scroller.scrollHeight;
  $("latest").hidden = pinned = atEnd();
}

scroller.onscroll = () => {
  $("latest").hidden = pinned = atEnd() || (pinned && scroller.scrollTop >= lastTop);
  lastTop = scroller.scrollTop;
  if (lastTop < 600 && !pinned) messages.querySelector(".earlier")?.click();
};
for (const node of [messages, scroller]) new ResizeObserver(keepPlace).observe(node);

// The composer

const drafted = new Map(); // each draft's attachments; its text is in localStorage
let draftKey;
let unsent = {}; // A prompt that failed keeps its ids, in case it did arrive.
let recalled = "";
const attachments = () => drafted.get(draftKey) ?? [];

function setDraft(text, files = []) {
  if (draft.value !== text) draft.value = text;
  drafted.set(draftKey, files);
  const chips = files.map((file) => {
    const onclick = () =>
      setDraft(
        draft.value,
        files.filter((other) => other !== file),
      );
    return Object.assign(document.createElement("button"), {
      type: "button",
      className: "chip",
      title: "Remove",
      textContent: file.name,
      onclick,
    });
  });
  $("attached").replaceChildren(...chips);
  draft.style.height = "auto";
  draft.style.height = `${draft.scrollHeight}px`;
  if (text && text.length < 1e6) localStorage[draftKey] = text;
  else delete localStorage[draftKey];
}

const prependToDraft = (text, files) =>
  setDraft([text, draft.value].filter(Boolean).join("\n"), [...files, ...attachments()]);

function attach(files) {
  for (const file of files) {
    if (file.size > MAX_ATTACHED_BYTES)
      return complain(new Error(`${file.name} is over 15 MB, so it was not attached.`));
    const reader = new FileReader();
    reader.onload = () => setDraft(draft.value, [...attachments(), { name: file.name, uri: reader.result }]);
    reader.onerror = () => complain(new Error(`${file.name} cannot be read.`));
    reader.readAsDataURL(file);
  }
}

let sending = Promise.resolve();

function send(delivery) {
  const [text, files, { create }] = [draft.value, attachments(), heading];
  let { session } = address();
  if (!(text.trim() || files.length) || !(session || create)) return;
  const ids = unsent.text === text ? unsent : { text, session: (heading.made ??= newId("ses")), prompt: newId("msg") };
  unsent = {};
  setDraft("");
  pinned = true;
  sending = sending.then(async () => {
    try {
      if (!session) await call("POST", "/api/session", { ...JSON.parse(create), id: (session = ids.session) });
      await call("POST", `/api/session/${encodeURIComponent(session)}/prompt`, {
        id: ids.prompt,
        text,
        files,
        delivery,
      });
      complain(null);
      if (create && !address().session) {
        const typedSince = [draft.value, attachments()];
        setDraft("");
        go(`/?session=${session}`);
        setDraft(...typedSince);
      }
    } catch (error) {
      unsent = ids;
      prependToDraft(text, files);
      complain(error);
    }
  });
}

draft.oninput = () => setDraft(draft.value, attachments());
draft.onkeydown = (event) => {
  const composing = event.isComposing || event.keyCode === 229; // Safari ends the composition first
  const sends = event.ctrlKey || event.metaKey || !matchMedia("(pointer: coarse)").matches;
  if (event.key !== "Enter" || event.shiftKey || composing || !sends) return;
  event.preventDefault();
  send(event.altKey ? "queue" : "steer");
};
draft.onpaste = ({ clipboardData }) => {
  if (!clipboardData.getData("text/plain")) attach(clipboardData.files);
};
$("files").onchange = ({ target }) => {
  attach(target.files);
  target.value = "";
};
document.ondragover = (event) => {
  if (event.dataTransfer.types.includes("Files")) event.preventDefault();
};
document.ondrop = (event) => {
  if (event.dataTransfer.files.length) event.preventDefault();
  attach(event.dataTransfer.files);
};

// What the user does: `data-do` stays in the page, `data-dialog` and `data-expand` fetch HTML, `data-call` uses the API.

const DO = {
  attach: () => $("files").click(),
  close: () => dialog.close(),
  latest: () => scroller.scrollTo(0, scroller.scrollHeight),
  menu: () => document.body.classList.toggle("menu") && $("side").querySelector("a").focus(),
  more(button) {
    listLimit = button.value;
    refreshList();
  },
  unfold: (button) => button.closest(".call").querySelector("summary").click(),
  theme() {
    const dark =
      (localStorage.theme ?? (matchMedia("(prefers-color-scheme: light)").matches ? "light" : "dark")) === "dark";
    document.documentElement.className = localStorage.theme = dark ? "light" : "dark";
  },
};

const THEN = {
  open: ({ id }) => go(`/?session=${id}`),
  leave: () => go("/"),
  recall({ prompt }) {
    if (draft.value === recalled) setDraft("");
    if (!prompt) return;
    prependToDraft(
      prompt.text,
      prompt.files.map(({ name, mime, data }) => ({ name, uri: `data:${mime};base64,${data}` })),
    );
    recalled = prompt.text;
  },
};

/** A name that ends in [] is a list. Otherwise the last field that is filled in wins. */
function fieldsOf(form) {
  const fields = {};
  for (const [name, value] of new FormData(form)) {
    if (value && name.endsWith("[]")) (fields[name.slice(0, -2)] ??= []).push(value);
    else if (value) fields[name] = value;
  }
  return form.dataset.under ? { [form.dataset.under]: fields } : fields;
}

async function act(node, fields) {
  const data = node.dataset;
  if (data.do) return DO[data.do](node);
  if (node.ariaBusy) return;
  node.ariaBusy = "true";
  try {
    if (data.dialog) {
      const content = await fragment(data.dialog + (fields ? `?${new URLSearchParams(fields)}` : ""));
      closeDialog();
      dialog.replaceChildren(content);
      dialog.showModal();
    } else if (data.expand) {
      const content = await fragment(data.expand);
      const fromEnd = scroller.scrollHeight - scroller.scrollTop;
      node.replaceWith(content);
      scroller.scrollTop = scroller.scrollHeight - fromEnd;
    } else {
      const response = await call(...data.call.split(" "), { ...JSON.parse(data.body ?? "{}"), ...fields });
      closeDialog();
      if (data.then) THEN[data.then](response.status === 204 ? {} : (await response.json()).data);
      if (matchMedia("(pointer: fine)").matches) draft.focus();
    }
  } catch (error) {
    complain(error);
  }
  node.ariaBusy = null;
}

async function loadDetail({ target }) {
  if (!(target.open && target.dataset.load)) return;
  target.lastElementChild.replaceChildren((await fragment(target.dataset.load).catch(complain)) ?? "");
  paint();
}

document.onclick = (event) => {
  const { target } = event;
  const link = target.closest("a[href^='/']");
  if (link && !(event.ctrlKey || event.metaKey || event.shiftKey)) {
    event.preventDefault();
    go(link.href);
  }
  if (target === dialog) dialog.close();
  if (target.closest("#messages summary")) pinned = false;
  const node = target.closest("[data-do], button:is([data-call], [data-dialog], [data-expand])");
  if (node) act(node);
};
document.onsubmit = (event) => {
  event.preventDefault();
  if (event.target === composer) send(event.submitter?.value || "steer");
  else act(event.target, fieldsOf(event.target));
};
document.oninput = ({ target }) => {
  if (target.id === "search") refreshList();
  if (!("filter" in target.dataset)) return;
  for (const item of dialog.querySelectorAll(".item"))
    item.hidden = !item.textContent.toLowerCase().includes(target.value.toLowerCase());
};
document.onkeydown = (event) => {
  if (event.key === "Escape") document.body.classList.remove("menu");
  if (event.key === "k" && (event.ctrlKey || event.metaKey)) {
    event.preventDefault();
    document.body.classList.add("menu");
    $("search").select();
  }
  const list = event.target.closest("#side, dialog .list");
  const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
  if (!list || !step) return;
  const stops = [...list.querySelectorAll("input, .session, .item:not([hidden])")];
  event.preventDefault();
  stops[stops.indexOf(event.target) + step]?.focus();
};
document.addEventListener("toggle", loadDetail, true);
document.addEventListener("visibilitychange", () => connection.abort());
addEventListener("online", () => connection.abort());
addEventListener("popstate", () => go());
setInterval(() => connection.signal.aborted || refreshList(), 60_000); // for the ages

const { content: key } = document.querySelector("meta[name=key]");
if (key) localStorage.deviceKey = key;
history.replaceState(null, "", `/${location.search}`);
document.documentElement.className = localStorage.theme ?? "";
go();
follow();
