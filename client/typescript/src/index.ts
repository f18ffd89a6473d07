/** Starts Counterfoil runs, and guards a call that your own job makes. */

export type { Receipt, Run } from "./answers.js";
export type { Call } from "./call.js";
export { Counterfoil } from "./client.js";
export type {
  ClientOptions,
  GetOptions,
  GuardOptions,
  GuardStepOptions,
  SignalOptions,
  StartOptions,
  WaitOptions,
} from "./client.js";
export {
  Blocked,
  CounterfoilError,
  Ended,
  NotRecorded,
  OutcomeUnknown,
  Refused,
  Rejected,
  StillMoving,
  Unreachable,
  Verdict,
  WaitUntil,
} from "./errors.js";
export { Decimal, parseJson, stringifyJson } from "./exact-json.js";
export type { Json, JsonObject } from "./exact-json.js";
export type { Guard } from "./guard.js";
