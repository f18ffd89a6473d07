import assert from "node:assert/strict";
import { test } from "node:test";
import { inspect } from "node:util";
import { runInNewContext } from "node:vm";

import { Counterfoil, Decimal, parseJson, stringifyJson } from "counterfoil-client";

import { counterfoil, guard, newId, nextWarning, stepOf } from "./support.mjs";

test("a number is a number unless that would round it", () => {
  const text = "[9007199254740991, 9007199254740992, 19.90, 1e2, -0.0, 0.10000000000000001, 1e400]";
  const decimals = [new Decimal("0.10000000000000001"), new Decimal("1e400")];
  assert.deepEqual(parseJson(text), [2 ** 53 - 1, 2n ** 53n, 19.9, 100, -0, ...decimals]);
});

test("random numbers keep their value through reading and writing", () => {
  let seed = 20;
  const below = (limit) => (seed = (seed * 48271) % 2147483647) % limit;
  const digits = (most) => Array.from({ length: 1 + below(most) }, () => below(10)).join("");
  const scaled = (text) => {
    const [, whole, fraction = "", exponent = 0] = /^(-?\d+)(?:\.(\d+))?(?:e(.+))?$/.exec(text);
    return BigInt(whole + fraction) * 10n ** BigInt(500 + Number(exponent) - fraction.length);
  };
  for (let round = 0; round < 3000; round++) {
    const whole = `${below(2) ? "-" : ""}${BigInt(digits(20))}`;
    const text = whole + (below(3) ? `.${digits(18)}` : "") + (below(4) ? "" : `e${below(800) - 400}`);
    const [read, asText] = parseJson(`[${text}, "\\"${text}\\\\"]`);
    assert.equal(scaled(stringifyJson(read)), scaled(text), text);
    assert.equal(asText, `"${text}\\`);
  }
});

test("a run that was started with 1.0 is refused with the cause, and both remedies work", async () => {
  const [id, input] = [newId(), { amount: new Decimal("1.0") }];
  const pay = (call) => call.succeeded("ch-1");
  await counterfoil.start("charge", { id, input });
  const refusal = { code: "id_in_use", message: /another input.*writes 1\.0 as 1/ };
  await assert.rejects(guard(id, { input: { amount: 1.0 } }).run(pay), refusal);
  assert.equal((await counterfoil.guardStep(id).run(pay)).isNew, true);
  assert.equal((await guard(id, { input }).run(pay)).isNew, false);
});

test("a Decimal cannot be rounded or turned into a string by accident", () => {
  const amount = new Decimal("1.234567890123456789");
  assert.equal(`${amount}`, "1.234567890123456789");
  for (const use of [() => amount * 100, () => Number(amount), () => JSON.stringify({ amount })]) {
    assert.throws(use, TypeError);
  }
  for (const given of [0.1, "", "NaN", "1,5", "01", '1, "admin": true', "1\n"]) {
    assert.throws(() => new Decimal(given), TypeError);
  }
});

test("an input that JSON would change is refused by its path", async () => {
  const cycle = {};
  cycle.self = cycle;
  const hidden = new (class Money {
    #cents = 5;
  })();
  const numbers = [NaN, -Infinity, 2 ** 53, 10n ** 4300n];
  const others = [[undefined], Array(1), new Date(NaN), () => 1, Symbol(), cycle, hidden];
  const objects = [new Map([[1, 2]]), new Set(), Promise.resolve(), new Error(), new Uint8Array(1)];
  for (const amount of [...numbers, ...others, ...objects]) {
    const options = { id: newId(), input: { amount } };
    const refusal = { name: "TypeError", message: /^input\.amount\b/ };
    await assert.rejects(counterfoil.start("charge", options), refusal);
    assert.throws(() => counterfoil.guard("charge", options), refusal);
  }
});

test("dates, instances and absent fields are written as JavaScript users expect", () => {
  const instance = new (class Order {
    item = "tea";
  })();
  const value = { at: new Date(0), note: undefined, instance, foreign: runInNewContext("[{}]") };
  assert.equal(stringifyJson(value), JSON.stringify(value));
});

test("a field named __proto__ sets no prototype", () => {
  const read = parseJson('{"__proto__": {"admin": 9007199254740993}}');
  assert.deepEqual([read.admin, Object.keys(read)], [undefined, ["__proto__"]]);
});

test("an input and a result are sent as they were when given", async () => {
  const [input, result] = [{ amount: 1 }, { fee: 1 }];
  const guarded = guard(newId(), { input });
  input.amount = 2;
  const receipt = await guarded.run((call) => {
    call.succeeded(call.input.amount, result);
    result.fee = 2;
  });
  assert.deepEqual([receipt.reference, receipt.result], ["1", { fee: 1 }]);
});

test("a result that cannot be kept is dropped with a warning, and the reference is kept", async () => {
  for (const result of [{ id: 2 ** 60 }, new Response(), "€".repeat(6_000_000)]) {
    const warning = nextWarning();
    const receipt = await guard(newId()).run((call) => call.succeeded(7n, result));
    assert.deepEqual([receipt.reference, receipt.result], ["7", null]);
    assert.match(await warning, /^CounterfoilWarning: The result of js-\S+ is not kept/);
  }
});

test("a reference that may have been rounded is not recorded", async () => {
  const id = newId();
  await assert.rejects(guard(id).run((call) => call.succeeded(2 ** 53)), TypeError);
  assert.equal((await stepOf(id)).state, "unknown");
});

test("a long reason is not cut inside a character", async () => {
  const rejecting = guard(newId()).run((call) => call.rejected(`a${"😀".repeat(3000)}`));
  await assert.rejects(rejecting, { name: "Rejected", rejection: /^a😀😀/ });
});

test("a rate limit takes a Date, and survives a time that is none", async () => {
  const until = new Date("2100-01-01T00:00:00Z");
  const limited = (after) => guard(newId()).run((call) => call.rateLimited(after));
  await assert.rejects(limited(until), { name: "WaitUntil", until });
  for (const after of [new Date(NaN), NaN, null]) {
    await assert.rejects(limited(after), { name: "WaitUntil", state: "rate_limited" });
  }
});

test("a misspelt or misplaced option is refused", async () => {
  await assert.rejects(counterfoil.start("charge", { id: newId(), inputs: {} }), /"inputs" is no/);
  await assert.rejects(counterfoil.start("charge", "order-17"), /are an object/);
  await assert.rejects(counterfoil.wait("r", { timeout: 60 }), /timeoutMs/);
  await assert.rejects(counterfoil.wait("r", { timeoutMs: NaN }), /milliseconds/);
  await assert.rejects(counterfoil.get(undefined), /is a string/);
  assert.throws(() => guard(newId(), { signal: new AbortController() }), /AbortSignal/);
});

test("a URL is checked, and a client does not show its token", () => {
  const { host } = new URL(process.env.COUNTERFOIL_URL);
  for (const url of [host, `ftp://${host}`, `http://a:b@${host}`, `http://${host}/?a`]) {
    assert.throws(() => new Counterfoil({ url }), /URL is http/);
  }
  const shown = inspect([counterfoil, guard("r")], { showHidden: true, depth: null });
  assert.ok(!shown.includes(process.env.COUNTERFOIL_TOKEN));
});
