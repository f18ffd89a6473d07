// What the tests of JavaScript's own traps share. The server's URL and token are in the environment.

import { randomUUID } from "node:crypto";
import { once } from "node:events";

import { Counterfoil } from "counterfoil-client";

export const counterfoil = new Counterfoil();
export const newId = () => `js-${randomUUID()}`;
export const never = () => process.exit(9);
export const guard = (id, options) => counterfoil.guard("charge", { id, ...options });

export async function stepOf(id) {
  const headers = { Authorization: `Bearer ${process.env.COUNTERFOIL_TOKEN}` };
  const url = `${process.env.COUNTERFOIL_URL}/api/v1/runs/${id}/steps/pay`;
  return (await fetch(url, { headers })).json();
}

export async function nextWarning() {
  const [warning] = await once(process, "warning");
  return `${warning.name}: ${warning.message}`;
}

/** Replaces `fetch` for one test. `around` is given a function that sends the real request. */
export function aroundFetch(context, around) {
  const real = fetch;
  context.mock.method(globalThis, "fetch", (url, init) => around(() => real(url, init), url, init));
}
