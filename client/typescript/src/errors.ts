/**
 * The client's errors.
 *
 * Each `name` is spelled out, since a minifier renames classes. It is also a literal type, or
 * TypeScript would take two classes with the same fields for one when it narrows by `instanceof`.
 */

import type { Answer } from "./answers.js";

export class CounterfoilError extends Error {
  override name = "CounterfoilError";
}

/** No answer came. A guard did not run its block, and a start is safe to repeat. */
export class Unreachable extends CounterfoilError {
  override name = "Unreachable" as const;
}

/** Counterfoil would not take the request, or the reply was not Counterfoil's. */
export class Refused extends CounterfoilError {
  override name = "Refused" as const;

  constructor(
    message: string,
    readonly status: number,
    /** A stable code, such as `id_in_use`. It is empty if the reply was not Counterfoil's. */
    readonly code = "",
    /** What is wrong with each field. */
    readonly errors: Readonly<Record<string, readonly string[]>> = {},
  ) {
    super(message);
  }
}

/** The wait timed out. The run continues. */
export class StillMoving extends CounterfoilError {
  override name = "StillMoving" as const;
}

/** The block ran, and its report was not acknowledged. The step may now be `unknown`. */
export class NotRecorded extends CounterfoilError {
  override name = "NotRecorded" as const;

  constructor(
    message: string,
    /** The reference that the block reported, for a manual receipt. */
    readonly reference: string | null,
    options?: { cause: unknown },
  ) {
    super(message, options);
  }
}

/** The guard produced no new effect. Each subclass gives a reason. */
export class Verdict extends CounterfoilError {
  override name = "Verdict";
  readonly run: string;
  readonly step: string;
  readonly key: string;
  readonly state: string;
  /** A stable code, such as `needs_approval`. */
  readonly reason: string | null;
  /** Whether an effect may exist that nobody has a reference for. */
  readonly inDoubt: boolean;

  /** @internal */
  constructor(answer: Answer) {
    super(`${answer.run}/${answer.step}: ${answer.message}`);
    this.run = answer.run;
    this.step = answer.step;
    this.key = answer.key;
    this.state = answer.state;
    this.reason = answer.reason;
    this.inDoubt = answer.in_doubt;
  }
}

/** Try again at `until`, after a rate limit, a backoff, another delivery or a lookup. */
export class WaitUntil extends Verdict {
  override name = "WaitUntil" as const;
  /** By the server's clock. */
  readonly until: Date;
  /** How long that is from the answer, in whole milliseconds. */
  readonly delayMs: number;

  /** @internal */
  constructor(answer: Answer) {
    super(answer);
    this.until = new Date(answer.until);
    this.delayMs = Math.ceil(answer.wait * 1000);
  }
}

/** The effect may exist, and nothing automatic can find out. Do not treat it as a failure. */
export class OutcomeUnknown extends Verdict {
  override name = "OutcomeUnknown" as const;
}

/** The destination refused for good. No effect exists. */
export class Rejected extends Verdict {
  override name = "Rejected" as const;
  readonly rejection: string | null;

  /** @internal */
  constructor(answer: Answer) {
    super(answer);
    this.rejection = answer.rejection;
  }
}

/** No effect exists, and a person must act before the call is allowed. */
export class Blocked extends Verdict {
  override name = "Blocked" as const;
}

/** The step was stopped, waived or withdrawn. The call will not be allowed again. */
export class Ended extends Verdict {
  override name = "Ended" as const;
}

const VERDICTS = new Map<string, typeof Verdict>([
  ["wait", WaitUntil],
  ["unknown", OutcomeUnknown],
  ["rejected", Rejected],
  ["blocked", Blocked],
  ["ended", Ended],
]);

/** @internal */
export function errorOf(answer: Answer): Verdict {
  return new (VERDICTS.get(answer.verdict) ?? Verdict)(answer);
}

/** @internal Tells the application of a problem that must not become the job's error. */
export function warn(message: string): void {
  process.emitWarning(message, "CounterfoilWarning");
}
