// What this tab keeps across a reload or a new sign-in. It is gone when the tab is closed.

import { here } from "./server.js";

const OWN = `counterfoil ${here.root} ${here.actor} `;

// Storage may be full or forbidden. A draft then lasts as long as the page.
function attempt(use, otherwise = null) {
  try {
    return use(sessionStorage);
  } catch {
    return otherwise;
  }
}

export const read = (name) => attempt((store) => JSON.parse(store.getItem(OWN + name)));
export const keep = (name, value) =>
  attempt((store) => store.setItem(OWN + name, JSON.stringify(value)));
export const drop = (name) => attempt((store) => store.removeItem(OWN + name));

/** A preference outlasts the tab. */
export const prefers = (name) => attempt(() => localStorage.getItem(OWN + name) === "true", false);
export const prefer = (name, isOn) => attempt(() => localStorage.setItem(OWN + name, isOn));

export const names = (start = "") =>
  attempt((store) => Object.keys(store), [])
    .filter((key) => key.startsWith(OWN + start))
    .map((key) => key.slice(OWN.length));

export function take(name) {
  const value = read(name);
  drop(name);
  return value;
}
