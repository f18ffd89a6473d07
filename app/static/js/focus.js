// Moves the focus, and announces changes through the page's one status region.

import Alpine from "../vendor/alpine-csp.js";

let queued = [];

/** Announces a sentence. Those that come together are joined, so that none cuts another off. */
export function announce(sentence, { alone = false } = {}) {
  const region = document.getElementById("status");
  const isFirst = !queued.length;
  queued = alone ? [sentence] : [...new Set([...queued, sentence])];
  if (!isFirst) return;
  region.textContent = "";
  setTimeout(() => {
    region.textContent = queued.join(" ");
    queued = [];
  }, 150);
}

export async function focus(id) {
  await Alpine.nextTick();
  document.getElementById(id)?.focus();
}

/** Applies a change, and moves the focus only if the change removed the focused element. */
export async function keepingFocus(change, near = "state") {
  const focused = document.activeElement;
  change();
  await Alpine.nextTick();
  if (focused.isConnected || document.activeElement !== document.body) return;
  const fallback = document.getElementById(near) ?? document.getElementById("main");
  fallback.focus({ preventScroll: true });
}
