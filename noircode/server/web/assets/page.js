// What the user does. `data-do` stays in the page; `data-dialog`, `data-expand` and `data-load` fetch HTML;
// `data-call` names a route, whose reply may be an outcome (see outcome.py).

import { call, fragment } from "./server.js";
import { $, address, complain, drawn, tell } from "./regions.js";
import { paint } from "./live.js";
import { keepingPlace, pin } from "./scroll.js";
import { getDraft, prependToDraft, setDraft, takeDraft } from "./draft.js";
import { closeDialog, focusDraft, go, goWithDraft, listing, refreshList, start } from "./view.js";

const dialog = $("dialog");
const newId = (prefix) => `${prefix}_${crypto.randomUUID()}`;

async function openDialog(url) {
  const content = await fragment(url);
  closeDialog();
  dialog.replaceChildren(content);
  dialog.showModal();
}

async function obey(outcome, navigate = go) {
  if (outcome.go) navigate(outcome.go);
  if (outcome.withdraw && outcome.withdraw === getDraft().text) takeDraft();
  if (outcome.draft) prependToDraft(outcome.draft);
  tell(outcome.notice);
  if (outcome.dialog) await openDialog(outcome.dialog).catch(complain);
}

let sending = Promise.resolve();
let unsent = {}; // A prompt that failed keeps its ids, in case it did arrive.

function send(delivery) {
  const [{ text, files }, heading, from] = [getDraft(), drawn.get("heading"), location.search];
  if (!(text.trim() || files.length) || !(heading || address().session)) return;
  const newSession = heading?.directory && (heading.newSession ??= newId("ses"));
  const ids = unsent.text === text ? unsent : { text, id: newId("msg"), newSession };
  const body = { ...ids, files, delivery, address: { ...address(), directory: heading?.directory } };
  unsent = {};
  takeDraft();
  pin();
  sending = sending.then(async () => {
    try {
      const outcome = await (await call("POST", "/web/send", body)).json();
      await obey(outcome, (url) => location.search === from && goWithDraft(url));
    } catch (error) {
      unsent = ids;
      prependToDraft({ text, files });
      complain(error);
    }
  });
}

const DO = {
  attach: () => $("files").click(),
  close: closeDialog,
  complete(button) {
    setDraft({ text: button.value });
    $("draft").focus();
  },
  latest: () => pin(),
  menu: () => document.body.classList.toggle("menu") && $("side").querySelector("a").focus(),
  more(button) {
    listing.limit = button.value;
    refreshList();
  },
  async openFolder() {
    const directory = dialog.querySelector("input").value;
    const exists = fragment(`/web/folders?${new URLSearchParams({ "location[directory]": directory })}`);
    await exists.then(() => go(`/?${new URLSearchParams({ directory })}`), complain);
  },
  unfold: (button) => button.closest(".call").querySelector("summary").click(),
  theme() {
    const now = localStorage.theme ?? (matchMedia("(prefers-color-scheme: light)").matches ? "light" : "dark");
    document.documentElement.className = localStorage.theme = now === "dark" ? "light" : "dark";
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
      await openDialog(data.dialog + (fields ? `?${new URLSearchParams(fields)}` : ""));
    } else if (data.expand) {
      const content = await fragment(data.expand);
      keepingPlace(() => node.replaceWith(content));
    } else {
      const response = await call(...data.call.split(" "), { ...JSON.parse(data.body ?? "{}"), ...fields });
      const outcome = response.status === 204 ? null : await response.json();
      dialog.close();
      focusDraft();
      if (outcome) await obey(outcome);
      else if ($("trouble").matches(".failure")) tell();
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

document.addEventListener("toggle", loadDetail, true);
document.onclick = (event) => {
  const { target } = event;
  const link = target.closest("a[href^='/']");
  if (link && !(event.ctrlKey || event.metaKey || event.shiftKey)) {
    event.preventDefault();
    return go(link.href);
  }
  if (target === dialog) closeDialog();
  if (target.closest("#messages summary")) pin(false);
  const node = target.closest("[data-do], button:is([data-call], [data-dialog], [data-expand])");
  if (node) act(node);
};
document.onsubmit = (event) => {
  event.preventDefault();
  if (event.target.id === "composer") send(event.submitter?.value || "steer");
  else act(event.target, fieldsOf(event.target));
};
document.oninput = ({ target }) => {
  if (target.id === "search") refreshList();
  if (!("filter" in target.dataset)) return;
  for (const item of dialog.querySelectorAll(".item"))
    item.hidden = !item.textContent.toLowerCase().includes(target.value.toLowerCase());
};
$("draft").onkeydown = (event) => {
  if (event.shiftKey || event.isComposing || event.keyCode === 229) return; // Safari ends a composition first
  const typed = getDraft().text.toLowerCase(); // The list may be a key behind.
  const offered = typed && [...$("completions").children].find(({ value }) => value.startsWith(typed));
  const sends = event.ctrlKey || event.metaKey || !matchMedia("(pointer: coarse)").matches;
  if (event.key === "Enter" && sends) send(event.altKey ? "queue" : "steer");
  else if (event.key === "Escape" && !typed) document.querySelector("button.stop")?.click();
  else if (event.key === "Escape") $("completions").replaceChildren();
  else if (event.key === "Tab" && offered) offered.click();
  else if (event.key === "ArrowDown" && offered) offered.focus();
  else return;
  event.preventDefault();
};
document.onkeydown = (event) => {
  if (event.key === "Escape") document.body.classList.remove("menu");
  if (event.key === "k" && (event.ctrlKey || event.metaKey)) {
    event.preventDefault();
    document.body.classList.add("menu");
    $("search").select();
  }
  const list = event.target.closest("#side, #completions, dialog .list");
  const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
  if (!list || !step) return;
  const stops = [...list.querySelectorAll("input, .session, .item:not([hidden])")];
  event.preventDefault();
  stops[stops.indexOf(event.target) + step]?.focus();
};

const { content: key } = document.querySelector("meta[name=key]");
if (key) localStorage.deviceKey = key;
history.replaceState(null, "", `/${location.search}`);
document.documentElement.className = localStorage.theme ?? "";
start();
