import assert from "node:assert/strict";
import { getEventListeners, once } from "node:events";
import { test } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";

import { Counterfoil } from "counterfoil-client";

import { aroundFetch, counterfoil, guard, never, newId, nextWarning, stepOf } from "./support.mjs";

const REASON = new Error("The service is shutting down.");
const isReason = (error) => error === REASON;

test("a block that forgets to await is waited for, and its success is recorded", async () => {
  const warning = nextWarning();
  const receipt = await guard(newId()).run((call) => {
    sleep(100).then(() => call.succeeded("ch-1"));
  });
  assert.equal(receipt.reference, "ch-1");
  assert.match(await warning, /Is an await missing/);
});

test("a refusal from outside the block's own flow is not believed", async () => {
  const running = guard(newId()).run((call) => {
    sleep(10).then(() => call.notSent("Refused.")).catch(() => {});
  });
  await assert.rejects(running, { name: "OutcomeUnknown" });
});

test("a block that catches its ending finds its signal aborted", async () => {
  const running = guard(newId()).run(async (call) => {
    try {
      call.rateLimited(1);
    } catch {
      await fetch(process.env.COUNTERFOIL_URL, { signal: call.signal }).then(never, () => {});
    }
  });
  await assert.rejects(running, { name: "OutcomeUnknown" });
});

test("a retry helper that calls the block again leaves a doubt, whichever error it throws", async () => {
  const running = guard(newId()).run(async (call) => {
    const once = async () => call.notSent("Refused.");
    throw (await Promise.allSettled([once(), once()]))[0].reason;
  });
  await assert.rejects(running, { name: "OutcomeUnknown" });
});

test("a block that throws its ending again is believed", async () => {
  const running = guard(newId()).run(async (call) => {
    try {
      call.rejected("card_declined");
    } catch (error) {
      await sleep(1);
      throw error;
    }
  });
  await assert.rejects(running, { name: "Rejected" });
});

test("whatever a block throws passes through", async () => {
  for (const thrown of [undefined, "sesame", Object.freeze(new RangeError("sesame"))]) {
    const id = newId();
    const running = guard(id).run(() => Promise.reject(thrown));
    assert.deepEqual(await running.then(never, (error) => [error === thrown]), [true]);
    const step = await stepOf(id);
    assert.deepEqual([step.state, JSON.stringify(step).includes("sesame")], ["unknown", false]);
  }
});

test("an unrecorded success is a warning where the job's own error passes through", async (t) => {
  aroundFetch(t, (send, url) => (url.endsWith("/report") ? Promise.reject(REASON) : send()));
  const warning = nextWarning();
  const running = new Counterfoil({ patienceMs: 0 }).guard("charge", { id: newId() }).run((call) => {
    call.succeeded("ch-1");
    throw REASON;
  });
  await assert.rejects(running, isReason);
  assert.match(await warning, /succeeded as ch-1, which may not be recorded/);
});

test("a guard is used once, and a call cannot report after its block", async () => {
  const guarded = guard(newId());
  let kept;
  await assert.rejects(guarded.run(), TypeError);
  const first = guarded.run((call) => (kept = call).succeeded("ch-1"));
  await assert.rejects(guarded.run(never), /used once/);
  await first;
  assert.throws(() => kept.succeeded("ch-2"), /Report it once.*succeeded as ch-2/);
  assert.ok(kept.signal.aborted);
});

test("of many deliveries at once, one makes the call", async () => {
  const id = newId();
  let calls = 0;
  const deliver = () => guard(id).run((call) => call.succeeded(`ch-${++calls}`));
  const ends = await Promise.allSettled(Array.from({ length: 8 }, deliver));
  assert.equal(calls, 1);
  for (const { value, reason } of ends) assert.match(value?.reference ?? reason.name, /ch-1|WaitU/);
});

test("the call's signal is aborted at its timeout", async () => {
  const running = counterfoil.guard("brief", { id: newId() }).run(async (call) => {
    await once(call.signal, "abort");
    call.signal.throwIfAborted();
  });
  await assert.rejects(running, { name: "TimeoutError" });
});

test("an event loop that is blocked past send_within runs no block", async (t) => {
  aroundFetch(t, async (send, url) => {
    const answer = await (await send()).json();
    if (answer.call) {
      answer.call.send_within = 0.2;
      Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 250);
    }
    return Response.json(answer);
  });
  const id = newId();
  await assert.rejects(guard(id).run(never), { name: "WaitUntil" });
  assert.equal((await stepOf(id)).error, "withheld");
});

test("a signal that is already aborted sends nothing", async (t) => {
  aroundFetch(t, never);
  const signal = AbortSignal.abort(REASON);
  await assert.rejects(guard(newId(), { signal }).run(never), isReason);
  await assert.rejects(counterfoil.start("charge", { id: newId(), signal }), isReason);
  await assert.rejects(counterfoil.signal("r", "approved", { signal }), isReason);
  await assert.rejects(counterfoil.wait("r", { signal }), isReason);
});

for (const answer of ["arrives", "is lost"]) {
  test(`a guard that is aborted while asking leaves no doubt if the answer ${answer}`, async (t) => {
    const [id, controller] = [newId(), new AbortController()];
    aroundFetch(t, async (send, url) => {
      if (!/guards\/[^/]+$/.test(url)) return send();
      controller.abort(REASON);
      const reply = await send();
      return answer === "arrives" ? reply : Promise.reject(new TypeError("fetch failed"));
    });
    await assert.rejects(guard(id, { signal: controller.signal }).run(never), isReason);
    assert.equal((await stepOf(id)).error, "withheld");
  });
}

test("an abort reaches the block, and does not stop its report", async () => {
  const controller = new AbortController();
  const receipt = await guard(newId(), { signal: controller.signal }).run((call) => {
    controller.abort(REASON);
    assert.equal(call.signal.reason, REASON);
    call.succeeded("ch-1");
  });
  assert.equal(receipt.state, "resolved");
});

test("an abort ends a wait, and a request that is under way", async (t) => {
  const { id } = await counterfoil.start("delayed", { id: newId() });
  const waiting = counterfoil.wait(id, { signal: AbortSignal.timeout(120), timeoutMs: 2 ** 40 });
  await assert.rejects(waiting, { name: "TimeoutError" });
  const controller = new AbortController();
  aroundFetch(t, (send) => [send(), controller.abort(REASON)][0]);
  await assert.rejects(counterfoil.get(id, { signal: controller.signal }), isReason);
});

test("a signal that lives long gathers no listeners", async () => {
  const [id, { signal }] = [newId(), new AbortController()];
  await guard(id, { signal }).run((call) => call.succeeded("ch-1"));
  await counterfoil.wait(id, { signal });
  assert.deepEqual(getEventListeners(signal, "abort"), []);
});
