/** The one call that a guard has allowed, and the job's report of it. */

import type { Answer } from "./answers.js";
import { warn } from "./errors.js";
import { isDate, type Json, typeName, Written } from "./exact-json.js";
import { aborted, type Deadline, deadline } from "./time.js";

const REFERENCE_LENGTH = 512;
const REASON_LENGTH = 2000;
// The server keeps 1 MiB, measured in its own spelling. This only keeps the report within a body.
const RESULT_BYTES = 6 * 1024 * 1024;

/** Make one request, with `input`, under `key`, with `signal`. Then say how it went. */
export interface Call<Input = Json> {
  readonly key: string;
  readonly keyUuid: string;
  readonly input: Input;
  readonly attempt: number;
  readonly timeoutMs: number;
  /** Aborted after `timeoutMs`, when the guard's own signal is, and when the block has ended. */
  readonly signal: AbortSignal;

  /** Reports success. `reference` is the destination's name for the effect. `result` is kept. */
  succeeded(reference: string | number | bigint, result?: unknown): void;
  /** Reports that the destination refused for good and made nothing. Throws, to end the block. */
  rejected(reason: string): never;
  /**
   * Reports a rate limit, under which nothing was made. Throws, to end the block.
   *
   * `retryAfter` is seconds, a time or the value of a Retry-After header.
   */
  rateLimited(retryAfter?: number | string | Date | null): never;
  /** Reports that no byte was sent, which a timeout does not show. Throws, to end the block. */
  notSent(reason: string): never;
  /** Reports that the effect may exist. Throws, to end the block. */
  unknown(reason: string): never;
}

/** @internal */
export interface Report {
  outcome: "succeeded" | "rejected" | "rate_limited" | "not_sent" | "unclear";
  reference?: string;
  result?: Written | null;
  reason?: string;
  retry_after?: string | null;
  withheld?: true;
}

/** @internal How a block ended. `thrown` is the job's own error, which can be any value. */
export interface Ending {
  report: Report;
  thrown?: { error: unknown };
}

/** Ends a guarded block, so that no request can follow a report that there is no effect. */
class BlockEnded extends Error {
  override name = "BlockEnded";
}

/** @internal Runs one block, and collects what it says. */
export class Attempt<Input> {
  readonly #call: Call<Input>;
  readonly #limit: Deadline;
  #report: Report | undefined;
  #second: Report | undefined;
  #ended: BlockEnded | undefined;
  #hasReturned = false;
  #isOver = false;

  constructor({ key, call }: Answer, signal: AbortSignal | undefined) {
    const timeoutMs = Math.ceil(call.timeout * 1000);
    this.#limit = deadline(timeoutMs, signal);
    this.#call = {
      key,
      keyUuid: call.key_uuid,
      input: call.input as Input,
      attempt: call.attempt,
      timeoutMs,
      signal: this.#limit.signal,
      succeeded: (reference, result) => {
        const report = { reference: referenceOf(reference), result: resultOf(result, key) };
        this.#say({ outcome: "succeeded", ...report });
        if (this.#hasReturned) this.#limit.end();
      },
      rejected: (reason) => this.#leave({ outcome: "rejected", reason: text(reason) }),
      rateLimited: (after) => this.#leave({ outcome: "rate_limited", retry_after: timeOf(after) }),
      notSent: (reason) => this.#leave({ outcome: "not_sent", reason: text(reason) }),
      unknown: (reason) => this.#leave({ outcome: "unclear", reason: text(reason) }),
    };
  }

  /** Calls the block at once, and never rejects. */
  async run(block: (call: Call<Input>) => unknown): Promise<Ending> {
    let thrown: Ending["thrown"];
    try {
      await block(this.#call);
      this.#hasReturned = true;
      if (!this.#report) {
        // Its request may still be under way. The server takes a report as the end of the sending,
        // and a lookup could then show the effect absent just before it appears.
        warn(`The block for ${this.#call.key} returned without a report. Is an await missing?`);
        await aborted(this.#limit.signal);
      }
    } catch (error) {
      thrown = { error };
    }
    this.#isOver = true;
    this.#limit.end();
    const hasLeft = this.#ended !== undefined && thrown?.error === this.#ended;
    const report = this.#trustedReport(hasLeft, thrown);
    return thrown && !hasLeft ? { report, thrown } : { report };
  }

  #trustedReport(hasLeft: boolean, thrown: Ending["thrown"]): Report {
    if (!this.#report) {
      // This names only the error's type, since its text can hold a secret.
      const cause = thrown ? `raised ${typeName(thrown.error)}` : "ended without saying";
      return { outcome: "unclear", reason: text(`The block ${cause}.`) };
    }
    if (!this.#ended || (hasLeft && !this.#second)) return this.#report;
    // Every `catch` catches BlockEnded. A block that went on may have made a second request.
    const then = this.#second ? `, and then ${inWords(this.#second)}` : "";
    const reason = `The block ${inWords(this.#report)}${then}, but that did not end it.`;
    warn(`${reason} So ${this.#call.key} is in doubt. Report outside any try, and await it.`);
    return { outcome: "unclear", reason };
  }

  #say(report: Report): void {
    if (this.#report || this.#isOver) {
      if (!this.#second?.reference) this.#second = report;
      const rule = "A guard covers one call. Report it once, inside the block.";
      throw new Error(`${rule} This block also ${inWords(report)}.`);
    }
    this.#report = report;
  }

  #leave(report: Report): never {
    this.#say(report);
    this.#ended = new BlockEnded(`The block ${inWords(report)}. Let this error end it.`);
    this.#limit.end(this.#ended);
    throw this.#ended;
  }
}

/** @internal */
export function inWords({ outcome, reference }: Report): string {
  return reference ? `succeeded as ${reference}` : `reported \`${outcome}\``;
}

function referenceOf(given: unknown): string {
  const isName = ["string", "bigint"].includes(typeof given) || Number.isSafeInteger(given);
  const name = isName ? text(String(given).trim()) : "";
  if (name && [...name].length <= REFERENCE_LENGTH) return name;
  throw new TypeError("A reference is a safe integer, a bigint, or text of 1 to 512 characters.");
}

/** Returns the result as JSON. Drops one that cannot be kept, so that the reference still is. */
function resultOf(result: unknown, key: string): Written | null {
  try {
    const written = new Written(result ?? null, "result");
    if (Buffer.byteLength(written.text) > RESULT_BYTES) throw new RangeError("It is over 1 MiB.");
    return written;
  } catch (error) {
    warn(`The result of ${key} is not kept. ${text(error)}`);
    return null;
  }
}

function timeOf(given: unknown): string | null {
  if (isDate(given)) return Number.isNaN(given.getTime()) ? null : given.toISOString();
  if (typeof given === "number") return Number.isFinite(given) ? given.toFixed(3) : null;
  return given == null ? null : text(given, 100);
}

/** Returns text that the server can store: no NUL, and no half of a surrogate pair. */
function text(value: unknown, most = REASON_LENGTH): string {
  const escaped = String(value)
    .slice(0, 2 * most)
    .replaceAll("\0", "\\x00")
    .replace(/\p{Surrogate}/gu, (half) => `\\u${half.charCodeAt(0).toString(16)}`);
  return [...escaped].slice(0, most).join("");
}
