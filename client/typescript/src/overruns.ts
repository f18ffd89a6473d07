/**
 * Tells Counterfoil that a call has outlasted its timeout and is still running.
 *
 * The notices come from one thread, which all guards share. A timer would not fire while a block
 * holds up the event loop, as `execSync` does, and the server could then rule out a running call.
 */

import type * as Threads from "node:worker_threads";

import { warn } from "./errors.js";
import { LONGEST_TIMER } from "./time.js";

// This is text and not a file, so that it survives bundling.
const THREAD = `
const { parentPort } = require("node:worker_threads");
const timers = new Map();

function schedule(watch, ms) {
  timers.set(watch.id, setTimeout(notify, Math.min(Math.max(ms, 0), ${LONGEST_TIMER}), watch));
}

async function notify(watch) {
  let seconds = 1;
  try {
    const reply = await fetch(watch.url, { ...watch.init, signal: AbortSignal.timeout(4000) });
    const next = (await reply.json()).notice_in;
    if (!reply.ok || !(next > 0)) throw new Error("The answer was HTTP " + reply.status + ".");
    seconds = next;
  } catch (error) {
    if (!watch.hasFailed) parentPort.postMessage({ key: watch.key, why: String(error) });
    watch.hasFailed = true;
  }
  if (timers.has(watch.id)) schedule(watch, seconds * 1000);
}

parentPort.on("message", (watch) => {
  clearTimeout(timers.get(watch.id));
  timers.delete(watch.id);
  if (watch.url) schedule(watch, watch.firstAt - Number(process.hrtime.bigint()) / 1e6);
});
`;

export interface Watch {
  id: string;
  key: string;
  url: string;
  init: RequestInit;
  /** When the first notice is due, by the monotonic clock. */
  firstAt: number;
}

let thread: Threads.Worker | undefined;

/** Starts the thread unless it is running. It does not keep the process alive. */
export function prepare(): Threads.Worker {
  if (thread) return thread;
  // `require` fails in a bundle that is an ES module, and Node before 20.16 has nothing else.
  const { Worker }: typeof Threads =
    process.getBuiltinModule?.("node:worker_threads") ?? require("node:worker_threads");
  // The application's own flags could load its hooks again, or make this text a module.
  const env = { ...process.env, NODE_OPTIONS: "" };
  thread = new Worker(THREAD, { eval: true, execArgv: [], env });
  thread.on("message", ({ key, why }: { key: string; why: string }) => {
    warn(`The call under ${key} is still running, and Counterfoil could not be told. ${why}`);
  });
  thread.on("error", (error) => warn(`Overruns cannot be reported. ${String(error)}`));
  thread.on("exit", () => (thread = undefined));
  thread.unref();
  return thread;
}

/** Sends notices until the function that it returns is called. */
export function watch(call: Watch): () => void {
  const watcher = prepare();
  watcher.postMessage(call);
  return () => watcher.postMessage({ id: call.id });
}
