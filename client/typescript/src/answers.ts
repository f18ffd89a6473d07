/** The server's answers, and the checks that a reply is one. */

import type { Json, JsonObject } from "./exact-json.js";

export interface Run {
  readonly id: string;
  readonly workflow: string;
  readonly state: string;
  /** It has closed, with every effect complete and not withdrawn. */
  readonly fulfilled: boolean;
  /** It goes on by itself. If not, it has closed, or awaits a signal or a person. */
  readonly moving: boolean;
  readonly text: string;
  /** The names of the signals that it waits for now. */
  readonly awaitedSignals: readonly string[];
  /** The API's whole response. */
  readonly document: JsonObject;
}

export interface Receipt {
  readonly run: string;
  readonly step: string;
  readonly reference: string;
  /** More than one is a duplicate. */
  readonly references: readonly string[];
  readonly result: Json;
  /** `accepted` means only queued. */
  readonly state: string;
  /** False if an earlier delivery made the call. */
  readonly isNew: boolean;
}

/** @internal What the verdict `send` allows. The times are in seconds. */
export interface Grant {
  key_uuid: string;
  attempt: number;
  input: Json;
  timeout: number;
  send_within: number;
  notice_in: number;
}

/** @internal The answer to a guard's request or report. The last six depend on the verdict. */
export interface Answer {
  verdict: string;
  run: string;
  step: string;
  key: string;
  state: string;
  reason: string | null;
  in_doubt: boolean;
  message: string;
  call: Grant;
  references: [string, ...string[]];
  result: Json;
  until: string;
  wait: number;
  rejection: string | null;
}

/** @internal Returns the run that a reply describes, or undefined if it describes none. */
export function runOf(document: JsonObject): Run | undefined {
  const { id, workflow, state, fulfilled, moving, plain, waits } = document;
  const text = isObject(plain) ? plain.text : undefined;
  if (!(isText(id) && isText(workflow) && isText(state) && isText(text))) return undefined;
  if (typeof fulfilled !== "boolean" || typeof moving !== "boolean") return undefined;
  const signals = Array.isArray(waits) ? waits.filter(isObject).map((wait) => wait.signal) : [];
  const awaitedSignals = signals.filter(isText);
  return { id, workflow, state, fulfilled, moving, text, awaitedSignals, document };
}

/** @internal Returns a reply as an answer, or undefined if it lacks what its verdict needs. */
export function answerOf(document: JsonObject): Answer | undefined {
  const { verdict, run, step, key, state, message, in_doubt } = document;
  const isWhole =
    [verdict, run, step, key, state, message].every(isText) &&
    typeof in_doubt === "boolean" &&
    hasFieldsOfVerdict(document);
  return isWhole ? (document as unknown as Answer) : undefined;
}

function hasFieldsOfVerdict({ verdict, call, references, until, wait }: JsonObject): boolean {
  switch (verdict) {
    case "send":
      return (
        isObject(call) &&
        isText(call.key_uuid) &&
        call.input !== undefined &&
        [call.attempt, call.timeout, call.send_within, call.notice_in].every(Number.isFinite)
      );
    case "done":
      return Array.isArray(references) && references.length > 0 && references.every(isText);
    case "wait":
      return isText(until) && Number.isFinite(wait);
    default:
      return true;
  }
}

/** @internal */
export function receiptOf(answer: Answer, isNew: boolean): Receipt {
  const { run, step, references, result, state } = answer;
  return { run, step, reference: references[0], references, result, state, isNew };
}

/** @internal */
export function isObject(value: Json | undefined): value is JsonObject {
  return value != null && Object.getPrototypeOf(Object.getPrototypeOf(value)) === null;
}

/** @internal */
export function isText(value: unknown): value is string {
  return typeof value === "string";
}
