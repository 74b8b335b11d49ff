// The composer's text and attachments. Each session has a draft of its own.

import { $, complain, refresher } from "./regions.js";

const MAX_ATTACHED_BYTES = 15e6;
const draft = $("draft");
const attachments = new Map(); // by draft; the text is in localStorage
let key;

const halfTyped = () => draft.value.match(/^\/[^\s/]{0,100}$/)?.[0] ?? "";
const refreshCompletions = refresher("/web/completions", () => ({ typed: halfTyped() }));
let completing = "";

export const getDraft = () => ({ text: draft.value, files: attachments.get(key) ?? [] });

export function setDraft({ text = draft.value, files = getDraft().files }) {
  if (draft.value !== text) draft.value = text;
  $("sizer").textContent = `${text.slice(0, 10_000)}\n`;
  attachments.set(key, files);
  $("attached").replaceChildren(...files.map(chip));
  if (completing !== (completing = halfTyped())) refreshCompletions();
  if (text && text.length < 1e6) localStorage[key] = text;
  else delete localStorage[key];
}

export function takeDraft() {
  const taken = getDraft();
  setDraft({ text: "", files: [] });
  return taken;
}

export function prependToDraft({ text, files }) {
  setDraft({ text: [text, draft.value].filter(Boolean).join("\n"), files: [...files, ...getDraft().files] });
}

export function openDraft(session = "") {
  if (key !== (key = `draft:${session}`)) setDraft({ text: localStorage[key] ?? "" });
}

function chip(file) {
  const onclick = () => setDraft({ files: getDraft().files.filter((other) => other !== file) });
  const look = { type: "button", className: "chip", title: "Remove", textContent: file.name };
  return Object.assign(document.createElement("button"), look, { onclick });
}

function attach(file) {
  if (file.size > MAX_ATTACHED_BYTES) return complain({ message: `${file.name} is over 15 MB, so it was not attached.` });
  const reader = new FileReader();
  reader.onload = () => setDraft({ files: [...getDraft().files, { name: file.name, uri: reader.result }] });
  reader.onerror = () => complain({ message: `${file.name} cannot be read.` });
  reader.readAsDataURL(file);
}

draft.oninput = () => setDraft({});
draft.onpaste = ({ clipboardData }) => {
  if (!clipboardData.getData("text/plain")) [...clipboardData.files].forEach(attach);
};
$("files").onchange = ({ target }) => {
  [...target.files].forEach(attach);
  target.value = "";
};
document.ondragover = (event) => {
  if (event.dataTransfer.types.includes("Files")) event.preventDefault();
};
document.ondrop = (event) => {
  if (event.dataTransfer.files.length) event.preventDefault();
  [...event.dataTransfer.files].forEach(attach);
};
