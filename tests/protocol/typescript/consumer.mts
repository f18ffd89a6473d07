// An application's use of the client as an ES module. It is type-checked, and then run.

import assert from "node:assert/strict";

import { Blocked, Counterfoil, Decimal, Ended, OutcomeUnknown, WaitUntil } from "counterfoil-client";
import type { Call, Json, Receipt, Run } from "counterfoil-client";

import { isDoubt, makeDoubt } from "./consumer.cjs";

const counterfoil = new Counterfoil({ patienceMs: 60_000, url: process.env.COUNTERFOIL_URL });

function charge(call: Call<{ amount: bigint }>): void {
  const made = call.input.amount > 0 ? { id: "ch-1" } : undefined;
  if (!made) call.rejected("Nothing to pay."); // The type `never` narrows `made`.
  call.succeeded(made.id, { rate: new Decimal("1.234567890123456789") });
}

function advice(error: unknown): string {
  if (error instanceof WaitUntil) return `${error.until.toISOString()} ${error.delayMs.toFixed()}`;
  if (!(error instanceof Blocked || error instanceof Ended)) return "other";
  return error instanceof Blocked ? error.step : error.run;
}

export function mistakes(call: Call, run: Run): void {
  // @ts-expect-error An input is not typed unless the caller says what it expects.
  call.input.amount;
  // @ts-expect-error A success needs a reference.
  call.succeeded(undefined);
  // @ts-expect-error The id is an option.
  void counterfoil.start("charge", "order-17");
  // @ts-expect-error A run is read-only.
  run.fulfilled = true;
}

const options = { id: "consumer", input: { amount: 2n ** 60n }, signal: AbortSignal.timeout(90_000) };
const receipt: Receipt = await counterfoil.guard<{ amount: bigint }>("charge", options).run(charge);
const result: Json = receipt.result;
assert.deepEqual(result, { rate: new Decimal("1.234567890123456789") });

// An error from the CommonJS side is an instance of the class that this side imported.
const error = await makeDoubt().catch((thrown: unknown) => thrown);
assert.deepEqual([error instanceof OutcomeUnknown, isDoubt(error), advice(error)], [true, true, "other"]);
console.log(receipt.reference);
