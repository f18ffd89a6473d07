// Stores drafts across a reload or a new sign-in. They are gone when the tab is closed.

import { here } from "./server.js";

const PREFIX = `counterfoil ${here.root} ${here.actor} `;

// Storage may be full or forbidden. A draft then lasts as long as the page.
function attempt(use, otherwise = null) {
  try {
    return use(sessionStorage);
  } catch {
    return otherwise;
  }
}

export const read = (name) => attempt((store) => JSON.parse(store.getItem(PREFIX + name)));
export const write = (name, value) =>
  attempt((store) => store.setItem(PREFIX + name, JSON.stringify(value)));
export const remove = (name) => attempt((store) => store.removeItem(PREFIX + name));

/** Preferences are kept after the tab is closed. */
export const readPreference = (name) =>
  attempt(() => localStorage.getItem(PREFIX + name) === "true", false);
export const writePreference = (name, isOn) =>
  attempt(() => localStorage.setItem(PREFIX + name, isOn));

export const names = (start = "") =>
  attempt((store) => Object.keys(store), [])
    .filter((key) => key.startsWith(PREFIX + start))
    .map((key) => key.slice(PREFIX.length));

export function take(name) {
  const value = read(name);
  remove(name);
  return value;
}
