// What every page has: links, times, copy buttons, and Alpine's start.

import Alpine from "../vendor/alpine-csp.js";
import { closeDialogsOfOtherPages } from "./drafts.js";
import { outages } from "./outages.js";
import { ignoreSecondPresses, postAsCurrentSignIn } from "./presses.js";
import { here, runPath, stepPath } from "./server.js";
import * as storage from "./storage.js";
import { ago, differ, moment } from "./times.js";
import { runStyle, stepStyle } from "./status_styles.js";
import { capital, count } from "./words.js";

const UNSEEN = /[\0-\x08\x0b-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069]/g;
const escaped = (found) => `\\u${found.charCodeAt(0).toString(16).padStart(4, "0")}`;

function directive(name, show) {
  Alpine.directive(name, (element, { expression, modifiers }, { evaluateLater, effect }) => {
    const evaluate = evaluateLater(expression);
    effect(() => evaluate((value) => show(element, value ?? "", modifiers)));
  });
}

directive("time", (element, iso, modifiers) => {
  element.dateTime = iso;
  element.textContent = iso && moment(iso, !modifiers.includes("minute"));
  // A screen reader would read a title after every time, so it is there only under the pointer.
  element.onpointerenter = () => (element.title = iso && new Date(iso).toString());
  element.onpointerleave = () => element.removeAttribute("title");
});

// Shows users' text. A character that could hide or reorder its neighbours is escaped.
directive("plain", (element, text) => {
  element.textContent = String(text).replaceAll("\r\n", "\n").replace(UNSEEN, escaped);
});

async function copy(text, button) {
  try {
    await navigator.clipboard.writeText(text);
  } catch {
    // Plain HTTP has no clipboard API.
    getSelection().selectAllChildren(button.previousElementSibling);
    if (!document.execCommand("copy")) return;
  }
  if (button.classList.contains("copied")) return;
  const label = button.ariaLabel;
  button.classList.add("copied");
  button.ariaLabel = "Copied";
  setTimeout(() => {
    button.classList.remove("copied");
    button.ariaLabel = label;
  }, 2000);
}

const common = {
  ago,
  capital,
  copy,
  count,
  differ,
  runStyle,
  stepStyle,
  short: (digest) => digest.replace(/^(sha256:[0-9a-f]{12})[0-9a-f]{52}$/, "$1…"),
  isLong: (text) => text?.length > 1500 || text?.split("\n").length > 25,
  hereUrl: () => location.pathname + location.search,
  runUrl: (run) => here.root + runPath(run),
  stepUrl: (run, step) => here.root + stepPath(run, step),
  requestUrl: (run) => `${here.root}/requests/${run}`,
  worklistUrl: () => `${here.root}/worklist${storage.read("worklist") ?? ""}`,
  signOut(form) {
    storage.names().forEach(storage.remove);
    return postAsCurrentSignIn(form);
  },
};

export function page(...parts) {
  closeDialogsOfOtherPages();
  addEventListener("pageshow", closeDialogsOfOtherPages);
  ignoreSecondPresses();
  Alpine.data("page", () => Object.assign({}, common, outages(), ...parts));
  Alpine.start();
}
