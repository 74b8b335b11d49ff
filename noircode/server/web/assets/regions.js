// Swap in what the server has drawn.

import { connection, fragment, sleep } from "./server.js";
import { paint } from "./live.js";

export const $ = (id) => document.getElementById(id);
export const address = () => Object.fromEntries(new URLSearchParams(location.search));

/** The data attributes that each region last came with, by its id. */
export const drawn = new Map();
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
    const { into, since, title } = region.dataset;
    const old = [...$(into).children];
    reconcile($(into), [...region.children], since ? old.findLast((node) => node.dataset.key === since) : old[0]);
    drawn.set(into, region.dataset);
    if (title) document.title = `${title} · NoirCode`;
  }
  paint();
}

/** Calls that arrive while a fetch is under way are met by one more fetch. */
export function refresher(path, query, refused) {
  let due = false;
  let busy = false;
  return async () => {
    due = true;
    if (busy) return;
    for (busy = true; due; await sleep(30)) {
      due = false;
      const current = connection;
      try {
        const url = `${path}?${new URLSearchParams({ ...address(), ...query() })}`;
        const regions = await fragment(url, null, current.signal);
        if (!current.signal.aborted) fill(regions);
      } catch (error) {
        if (current.signal.aborted) continue;
        if (error.tag) refused?.(error);
        else setTimeout(() => current.abort(), 1000);
      }
    }
    busy = false;
  };
}

/** Show a line above the composer, or in the open dialog. Without text, take it away. */
export function tell(text, className = "note") {
  const line = $("trouble");
  if ($("dialog").open) $("dialog").append(line);
  else $("composer").before(line);
  Object.assign(line, { textContent: text ?? "", className, hidden: !text });
}

export const complain = (error) => tell(error.message, "failure");
