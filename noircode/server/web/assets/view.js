// Which session is shown, and what each event makes stale.

import { connection, follow } from "./server.js";
import { $, address, complain, drawn, refresher, tell } from "./regions.js";
import { paint, takeIn } from "./live.js";
import { pin } from "./scroll.js";
import { openDraft, prependToDraft, takeDraft } from "./draft.js";

const CHANGES_LIST = /^(session\.(created|renamed|deleted|execution|inbox\.enqueued)|permission|form)/;
const CHANGES_STATUS = /^session\.(agent|model|usage|compaction\.ended)/;
const ASKS = /^(permission|form)/;

function stillToChange() {
  const since = ($("messages").querySelector(":scope > [data-open]") ?? $("messages").lastElementChild)?.dataset.key;
  return since ? { since, undone: drawn.get("messages").undone } : {};
}

function refused(error) {
  if (error.tag !== "NotFoundError" || !address().session) return complain(error);
  history.replaceState(null, "", "/");
  goWithDraft();
  tell("That session has been deleted.");
}

const refreshView = refresher("/web/view", stillToChange, refused);
const refreshStatus = refresher("/web/status", () => ({}));
export const listing = { limit: 60 };
export const refreshList = refresher("/web/sessions", () => ({ search: $("search").value, ...listing }), complain);

function hear(event) {
  const { type, data, durable } = event;
  const connected = type === "server.connected";
  if (connected || CHANGES_LIST.test(type)) refreshList();
  if (!connected && data.sessionID !== address().session) return ASKS.test(type) && refreshView(); // a subagent's?
  takeIn(event);
  if (connected || CHANGES_STATUS.test(type)) refreshStatus();
  if (connected || durable || type === "session.deleted") refreshView();
}

export function closeDialog() {
  $("dialog").close();
  tell();
}

/** On a touch screen that would bring up the keyboard. */
export const focusDraft = () => matchMedia("(pointer: fine)").matches && $("draft").focus();

function clear() {
  for (const id of drawn.keys()) if (id !== "sessions") $(id).replaceChildren();
  drawn.clear();
  closeDialog();
}

export function go(url) {
  if (url) history.pushState(null, "", url);
  clear();
  openDraft(address().session);
  pin();
  document.body.classList.remove("menu");
  focusDraft();
  connection.abort();
}

export function goWithDraft(url) {
  const draft = takeDraft();
  go(url);
  prependToDraft(draft);
}

/** Every connection begins by drawing the state as it is, so nothing can be lost or doubled. */
export async function start() {
  addEventListener("popstate", () => go());
  setInterval(() => connection.signal.aborted || refreshList(), 60_000); // for the ages
  go();
  const hearAll = (events) => {
    events.forEach(hear);
    paint();
  };
  await follow(hearAll, (offline) => ($("offline").hidden = !offline));
  clear();
  $("sessions").replaceChildren();
  $("unpaired").hidden = false;
  document.title = "NoirCode";
}
