// Makes each call of a protocol case with the TypeScript client. ../README.md has the format.

import { readSync, writeSync } from "node:fs";

import * as client from "counterfoil-client";

class JobError extends Error {}

const camel = (name) => name.replace(/_(.)/g, (_, letter) => letter.toUpperCase());
const snake = (name) => name.replace(/[A-Z]/g, (letter) => `_${letter.toLowerCase()}`);
const renamed = (fields, rename) =>
  Object.fromEntries(Object.entries(fields).map(([name, value]) => [rename(name), value]));

const CALLS = {
  start: (counterfoil, { workflow, ...options }) => counterfoil.start(workflow, options),
  get: (counterfoil, { id }) => counterfoil.get(id),
  wait: (counterfoil, { id, timeout }) =>
    counterfoil.wait(id, { timeoutMs: timeout && timeout * 1000 }),
  signal: (counterfoil, { id, name, ...options }) => counterfoil.signal(id, name, options),
  guard: (counterfoil, { workflow, ...options }, block) =>
    counterfoil.guard(workflow, options).run(block),
  guard_step: (counterfoil, { id, ...options }, block) =>
    counterfoil.guardStep(id, options).run(block),
};

// This blocks the event loop, so a block that holds also shows that notices do not need the loop.
function readLine() {
  let line = Buffer.alloc(0);
  while (line.at(-1) !== 0x0a) {
    const chunk = Buffer.alloc(65536);
    const length = readSync(0, chunk);
    if (length === 0) process.exit();
    line = Buffer.concat([line, chunk.subarray(0, length)]);
  }
  return line.toString();
}

async function serve() {
  for (let command; (command = client.parseJson(readLine())).call !== "resume"; ) {
    writeSync(1, `${client.stringifyJson(await perform(command))}\n`);
  }
}

async function perform({ call, arguments: given, block, client: { url, token, patience } }) {
  const ran = [];
  async function play(made) {
    const { key, keyUuid, input, timeoutMs, attempt } = made;
    ran.push({ key, key_uuid: keyUuid, input, timeout: timeoutMs / 1000, attempt });
    for (const [action, ...values] of block) {
      if (action === "raise") {
        throw new JobError(...values);
      } else if (action === "echo") {
        made.succeeded(...values, input);
      } else if (action === "swallow") {
        try {
          made[camel(values[0])](...values.slice(1));
        } catch {}
      } else if (action === "hold") {
        writeSync(1, '{"is_holding": true}\n');
        await serve();
      } else {
        made[camel(action)](...values);
      }
    }
  }

  let outcome;
  try {
    const counterfoil = new client.Counterfoil({ url, token, patienceMs: patience * 1000 });
    outcome = { gives: renamed(await CALLS[call](counterfoil, renamed(given, camel), play), snake) };
  } catch (error) {
    outcome = { raises: describe(error) };
  }
  return { ...outcome, blocks_run: ran.length, ran: ran[0] ?? null };
}

function describe(error) {
  const { message, constructor } = error;
  if (error instanceof client.CounterfoilError && constructor === client[error.name]) {
    const seconds = error.delayMs && error.delayMs / 1000;
    return { ...renamed(error, snake), message, seconds, type: error.name };
  }
  return { message, type: [TypeError, Error].includes(constructor) ? "misuse" : constructor.name };
}

await serve();
