// Keep the transcript at its end, until the user scrolls away.

import { $ } from "./regions.js";

const scroller = $("scroller");
const atEnd = () => scroller.scrollHeight - scroller.scrollTop - scroller.clientHeight < 4;
let pinned = true;
let last = { top: 0 };

function settle(stay) {
  $("latest").hidden = pinned = stay || atEnd();
  last = { top: scroller.scrollTop, height: scroller.clientHeight };
}

export function pin(wanted = true) {
  if (wanted) scroller.scrollTop = scroller.scrollHeight;
  pinned = wanted;
}

/** Make a change above what is in view, without moving that. */
export function keepingPlace(change) {
  const fromEnd = scroller.scrollHeight - scroller.scrollTop;
  change();
  scroller.scrollTop = scroller.scrollHeight - fromEnd;
}

scroller.onscroll = () => {
  const resized = scroller.clientHeight !== last.height; // which scrolls too, but not at the user's wish
  settle(pinned && (resized || scroller.scrollTop >= last.top));
  if (last.top < 600 && !pinned) scroller.querySelector(".earlier")?.click();
};

const observer = new ResizeObserver(() => {
  pin(pinned);
  settle(pinned);
});
for (const node of [scroller, $("messages")]) observer.observe(node);
