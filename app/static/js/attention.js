// Where focus goes, and what the page's one status region says.

import Alpine from "../vendor/alpine-csp.js";

let waiting = [];

/** Sentences that come together are said together, so that none cuts another off. */
export function announce(sentence, { alone = false } = {}) {
  const region = document.getElementById("status");
  const isFirst = !waiting.length;
  waiting = alone ? [sentence] : [...new Set([...waiting, sentence])];
  if (!isFirst) return;
  region.textContent = "";
  setTimeout(() => {
    region.textContent = waiting.join(" ");
    waiting = [];
  }, 150);
}

export async function focus(id) {
  await Alpine.nextTick();
  document.getElementById(id)?.focus();
}

/** Focus stays where it is, unless the change removes the very element that has it. */
export async function keepingFocus(change, near = "state") {
  const held = document.activeElement;
  change();
  await Alpine.nextTick();
  if (held.isConnected || document.activeElement !== document.body) return;
  const fallback = document.getElementById(near) ?? document.getElementById("main");
  fallback.focus({ preventScroll: true });
}
