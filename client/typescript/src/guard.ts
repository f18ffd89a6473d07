/** The guard: it records the attempt, runs the block and reports the result. The server decides. */

import { type Answer, answerOf, type Receipt, receiptOf } from "./answers.js";
import { Attempt, type Call, type Ending, inWords, type Report } from "./call.js";
import { errorOf, NotRecorded, Refused, warn } from "./errors.js";
import type { Json, Written } from "./exact-json.js";
import type { Link } from "./link.js";
import * as overruns from "./overruns.js";
import { now } from "./time.js";

const WITHHELD: Report = { outcome: "not_sent", withheld: true };

/** Guards one delivery of a job. It is used once. */
export interface Guard<Input = Json> {
  /**
   * Calls `block` if that is safe. If an earlier delivery did, this returns the stored receipt.
   *
   * The block's own error passes through. Without one, this throws unless the effect exists.
   */
  run(block: (call: Call<Input>) => unknown): Promise<Receipt>;
}

/** @internal */
export interface GuardRequest {
  run?: string | undefined;
  step?: string | undefined;
  workflow?: string;
  input?: Written;
  test?: boolean;
}

/** @internal */
export class Delivery<Input> implements Guard<Input> {
  readonly #id = crypto.randomUUID();
  readonly #link: Link;
  readonly #request: GuardRequest;
  readonly #traceparent: string | undefined;
  readonly #signal: AbortSignal | undefined;
  #ofRun: object;
  #isUsed = false;

  constructor(link: Link, request: GuardRequest, traceparent?: string, signal?: AbortSignal) {
    this.#link = link;
    this.#request = request;
    this.#traceparent = traceparent;
    this.#signal = signal;
    // Until an answer gives the id that the workflow made, the run is known only by its input.
    const { run, workflow, input } = request;
    this.#ofRun = run === undefined ? { workflow, input } : { run };
  }

  async run(block: (call: Call<Input>) => unknown): Promise<Receipt> {
    if (typeof block !== "function") throw new TypeError("The block must be a function.");
    if (this.#isUsed) throw new Error("A guard is used once. Ask for another.");
    this.#isUsed = true;
    this.#signal?.throwIfAborted();
    overruns.prepare(); // Where threads are forbidden, this throws before an attempt exists.

    // Counted from before the request, so that a slow answer can only shorten the time left.
    const askedAt = now();
    const answer = await this.#ask();
    if (answer.verdict !== "send" && answer.verdict !== "spent") return conclude(answer, false);
    if (this.#signal?.aborted) {
      await this.#handBack();
      throw this.#signal.reason;
    }
    // Nothing is awaited between this check and the block, so other work cannot make it stale.
    if (answer.verdict === "spent" || now() - askedAt >= answer.call.send_within * 1000) {
      return conclude(await this.#report(WITHHELD), false);
    }
    const stopNotices = overruns.watch({
      ...this.#link.request("POST", `/guards/${this.#id}/overruns`, this.#ofRun),
      id: this.#id,
      key: answer.key,
      firstAt: askedAt + answer.call.notice_in * 1000,
    });
    const ending = await new Attempt<Input>(answer, this.#signal).run(block).finally(stopNotices);
    return this.#close(answer.key, ending);
  }

  async #ask(): Promise<Answer> {
    try {
      const answer = await this.#link.ask({
        method: "PUT",
        path: `/guards/${this.#id}`,
        body: this.#request,
        read: answerOf,
        traceparent: this.#traceparent,
        signal: this.#signal,
        finishesRequest: true, // Or the report that hands the attempt back could overtake it.
      });
      this.#ofRun = { run: answer.run };
      return answer;
    } catch (error) {
      const wasTurnedDown = error instanceof Refused && error.status >= 400 && error.status < 500;
      if (!wasTurnedDown) await this.#handBack(); // The request may have arrived anyway.
      throw error;
    }
  }

  /** Tries once to report that the block never ran, so that the step is not left in doubt. */
  async #handBack(): Promise<void> {
    await this.#report(WITHHELD, 0).catch(() => undefined);
  }

  async #close(key: string, { report, thrown }: Ending): Promise<Receipt> {
    let answer: Answer;
    try {
      answer = await this.#report(report);
    } catch (cause) {
      const lost = `The call under ${key} ${inWords(report)}, which may not be recorded.`;
      const message = `${lost} ${(cause as Error).message}`;
      if (!thrown) throw new NotRecorded(message, report.reference ?? null, { cause });
      warn(message);
      throw thrown.error;
    }
    if (thrown) throw thrown.error;
    return conclude(answer, report.outcome === "succeeded");
  }

  /** Sends a report. No signal aborts one, since it is the only record of the call. */
  #report(report: Report, patienceMs?: number): Promise<Answer> {
    const path = `/guards/${this.#id}/report`;
    const body = { ...this.#ofRun, ...report };
    return this.#link.ask({ method: "PUT", path, body, read: answerOf, patienceMs });
  }
}

function conclude(answer: Answer, isNew: boolean): Receipt {
  if (answer.verdict !== "done") throw errorOf(answer);
  return receiptOf(answer, isNew);
}
