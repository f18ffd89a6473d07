// Makes every call to the server, and tracks the server's clock.

export const here = document.body.dataset;
const TIMEOUT = 15_000;
let clock = { server: Date.parse(here.now), local: Date.now() };

/** The engine's time, which need not be this machine's. */
export const now = () => clock.server + (Date.now() - clock.local);

/** The engine's time at its last answer, and so never ahead of it. */
export const lastServerTime = () => clock.server;

export const runPath = (run) => `/runs/${run}`;
export const stepPath = (run, step) => `/runs/${run}/steps/${step}`;

/** `body` is JSON text. Status 0 means that no answer came from Counterfoil itself. */
export async function call(method, path, body, etag, timeout = TIMEOUT) {
  const headers = { "X-CSRF-Token": here.csrf };
  if (body) headers["Content-Type"] = "application/json";
  if (etag) headers["If-None-Match"] = etag;
  try {
    const signal = AbortSignal.timeout(timeout);
    const reply = await fetch(`${here.root}/api/v1${path}`, { method, headers, body, signal });
    const time = reply.headers.get("Counterfoil-Time");
    if (!time) return { status: 0, json: {} };
    clock = { server: Date.parse(time), local: Date.now() };
    const json = reply.status === 304 ? null : await reply.json();
    return { status: reply.status, json, headers: reply.headers };
  } catch {
    return { status: 0, json: {} };
  }
}

/** Whether a request may or may not have been applied. */
export const isLost = (reply) => reply.status === 0 || reply.status >= 500;

/** Returns the server's message, except for a 401, whose message is about API tokens. */
export const whyRefused = ({ status, json }) =>
  status === 401 ? "Nothing was changed, because you are signed out." : json.detail;

export function newId(prefix, length = 16) {
  // crypto.randomUUID is missing on plain HTTP.
  const bytes = crypto.getRandomValues(new Uint8Array(length));
  return `${prefix}-${[...bytes].map((byte) => byte.toString(16).padStart(2, "0")).join("")}`;
}
