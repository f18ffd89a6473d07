// Moves the focus, and announces changes through the page's one status region.

import Alpine from "../vendor/alpine-csp.js";

const region = document.getElementById("status");
let queued = [];

// Orca does not speak a move of focus if the element that had it is gone, or is on the other side
// of a modal dialog. So focus first goes to this empty element, and moves on a few frames later.
const waypoint = document.createElement("span");
waypoint.style.outline = "none";
region.after(waypoint);
let waypointNoticed = null;
let releases = 0;

const nextFrame = () => new Promise(requestAnimationFrame);
const isOnWaypoint = () => document.activeElement === waypoint;

/** Announces a sentence. Those that come together are joined, so that none cuts another off. */
export function announce(sentence, { alone = false } = {}) {
  const isFirst = !queued.length;
  queued = alone ? [sentence] : [...new Set([...queued, sentence])];
  if (!isFirst) return;
  region.textContent = "";
  speakSoon();
}

function speakSoon() {
  setTimeout(() => {
    // The focus is about to move, which would cut the announcement off.
    if (isOnWaypoint()) return waypoint.addEventListener("blur", speakSoon, { once: true });
    region.textContent = queued.join(" ");
    queued = [];
  }, 150);
}

// Orca reads an element with a `tabindex` as "clickable", so text has one only while it has focus.
function putFocusOn(element, options) {
  if (element.tabIndex < 0 && !element.hasAttribute("tabindex")) {
    element.tabIndex = -1;
    element.onblur = () => {
      // It keeps the focus if only the window has lost it.
      if (element !== document.activeElement) element.removeAttribute("tabindex");
    };
  }
  element.focus(options);
}

function goToWaypoint() {
  putFocusOn(waypoint, { preventScroll: true });
  waypointNoticed = nextFrame().then(nextFrame).then(nextFrame);
}

/** Focuses what `find` returns once the page has rendered, unless `releaseFocus` comes first. */
async function moveFocus(find) {
  const release = releases;
  await Alpine.nextTick();
  if (isOnWaypoint()) await waypointNoticed;
  if (release !== releases) return;
  const target = find();
  if (target) putFocusOn(target);
  if (isOnWaypoint()) document.getElementById("main").focus({ preventScroll: true });
}

export const focus = (id) => moveFocus(() => document.getElementById(id));

/**
 * Takes the focus off a control before the page shows its outcome, so that a screen reader reads
 * neither the old state nor another control. Announcements wait for the `focus` that must follow.
 */
export function releaseFocus() {
  releases += 1;
  region.textContent = "";
  goToWaypoint();
}

/** Applies a change, and moves the focus only if the change removed the focused element. */
export async function keepingFocus(change, near = "state") {
  const focused = document.activeElement;
  change();
  await Alpine.nextTick();
  if (focused.isConnected || document.activeElement !== document.body) return;
  const fallback = document.getElementById(near) ?? document.getElementById("main");
  putFocusOn(fallback, { preventScroll: true });
}

// The browser has already given the focus back to the dialog's opener, which Orca does not speak.
function refocusOpener({ target: dialog }) {
  const opener = document.activeElement;
  if (opener === document.body || isOnWaypoint() || dialog.contains(opener)) return;
  goToWaypoint();
  moveFocus(() => (isOnWaypoint() ? opener : null));
}
document.addEventListener("close", refocusOpener, { capture: true });

// When a modal dialog closes, Orca reads whatever the region holds as if it were new.
document.addEventListener("focusin", ({ target }) => {
  if (target.matches("dialog")) region.textContent = "";
});
