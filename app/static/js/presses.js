// Makes a double click count as one click, and lets an older tab sign out.

import { here } from "./server.js";

// A person who stopped a slow page from loading can send its form again after this long.
const PATIENCE = 10_000;
const sentAt = new WeakMap();

// The first click may change the page, so the second could land on another button or link.
function ignoreSecondClick(event) {
  if (event.detail < 2 || !event.target.closest("a, button:not(.add)")) return;
  event.preventDefault();
  event.stopPropagation();
}

/** Records that a form is being sent, and returns whether it was already. */
function isSecondPost(form) {
  if (Date.now() - sentAt.get(form) < PATIENCE) return true;
  sentAt.set(form, Date.now());
  return false;
}

// The browser would drop the first answer, which may hold the only sign-in that a link gives.
function ignoreSecondPost(event) {
  const leavesThePage = event.target.method === "post" && !event.defaultPrevented;
  if (leavesThePage && isSecondPost(event.target)) event.preventDefault();
}

export function ignoreSecondPresses() {
  addEventListener("click", ignoreSecondClick, { capture: true });
  addEventListener("submit", ignoreSecondPost);
  addEventListener("pagehide", () => [...document.forms].forEach((form) => sentAt.delete(form)));
}

/** Posts a form with the current sign-in's CSRF token, which may be newer than this page. */
export async function postAsCurrentSignIn(form) {
  if (isSecondPost(form)) return;
  try {
    const reply = await fetch(`${here.root}/sign-in`, { signal: AbortSignal.timeout(PATIENCE) });
    const fresh = new DOMParser().parseFromString(await reply.text(), "text/html");
    form.elements.csrf_token.value = fresh.querySelector("[name=csrf_token]").value;
  } catch {
    // The page's own token is usually right, and the answer to the form says if it is not.
  }
  form.submit();
}
