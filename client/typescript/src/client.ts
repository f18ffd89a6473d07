/** The client, which starts runs, waits for them and creates guards. */

import { type Run, runOf } from "./answers.js";
import { Refused, StillMoving } from "./errors.js";
import { type Json, Written } from "./exact-json.js";
import { Delivery, type Guard } from "./guard.js";
import { Link } from "./link.js";
import { now, sleep } from "./time.js";

const FIRST_PAUSE = 50;
const LONGEST_PAUSE = 2000;

export interface ClientOptions {
  /** By default, the variable COUNTERFOIL_URL. */
  url?: string | undefined;
  /** By default, the variable COUNTERFOIL_TOKEN. */
  token?: string | undefined;
  /** How long to keep resending a request that gets no answer. By default, 30,000. */
  patienceMs?: number | undefined;
}

export interface GetOptions {
  signal?: AbortSignal | undefined;
}

export interface WaitOptions extends GetOptions {
  /** How long to wait before throwing `StillMoving`. By default, there is no limit. */
  timeoutMs?: number | undefined;
}

export interface SignalOptions extends GetOptions {
  data?: unknown;
  /** It is kept as the step's reference, and may name a ticket, for example. */
  signalId?: string | undefined;
}

interface IntentOptions extends GetOptions {
  /** Names the intent, such as an order. Leave it out if the workflow makes its own ids. */
  id?: string | undefined;
  input?: unknown;
  test?: boolean | undefined;
  /** The W3C trace context that the run belongs to. */
  traceparent?: string | undefined;
}

export interface StartOptions extends IntentOptions {
  /** Labels a new run. A run that already exists keeps the label that it has. */
  batch?: string | undefined;
}

export interface GuardStepOptions extends GetOptions {
  /** Names one of several external steps. */
  step?: string | undefined;
  /** The W3C trace context that the call belongs to. */
  traceparent?: string | undefined;
}

export interface GuardOptions extends IntentOptions, GuardStepOptions {}

/** A client. One serves a whole process, and it needs no closing. */
export class Counterfoil {
  readonly #link: Link;

  constructor(options: ClientOptions = {}) {
    const { url, token, patienceMs = 30_000 } = only(options, "url", "token", "patienceMs");
    this.#link = new Link(
      url || setting("URL"),
      (token || setting("TOKEN")).trim(),
      duration(patienceMs, "patienceMs"),
    );
  }

  /** Starts a run. The same id starts nothing new. An aborted start may have taken effect. */
  async start(workflow: string, options: StartOptions = {}): Promise<Run> {
    only(options, "id", "input", "test", "batch", "traceparent", "signal");
    const { id, batch, traceparent, signal } = options;
    const body = { id, batch, ...intent(workflow, options) };
    const path = "/runs";
    return this.#link.ask({ method: "POST", path, body, read: runOf, traceparent, signal });
  }

  async get(id: string, options: GetOptions = {}): Promise<Run> {
    const { signal } = only(options, "signal");
    return this.#link.ask({ method: "GET", path: `/runs/${segment(id)}`, read: runOf, signal });
  }

  /** Sends a run the signal `name`. Sending the same data again changes nothing. */
  async signal(id: string, name: string, options: SignalOptions = {}): Promise<Run> {
    const { data, signalId, signal } = only(options, "data", "signalId", "signal");
    const body = { id: signalId || crypto.randomUUID(), data: new Written(data ?? {}, "data") };
    const path = `/runs/${segment(id)}/signals/${segment(name)}`;
    return this.#link.ask({ method: "POST", path, body, read: runOf, signal });
  }

  /** Returns the run once it has closed or awaits a signal or a person. See `Run.fulfilled`. */
  async wait(id: string, options: WaitOptions = {}): Promise<Run> {
    const { timeoutMs = Infinity, signal } = only(options, "timeoutMs", "signal");
    const giveUpAt = now() + duration(timeoutMs, "timeoutMs");
    for (let pause = FIRST_PAUSE; ; pause = Math.min(pause * 1.5, LONGEST_PAUSE)) {
      const run = await this.get(id, { signal });
      if (!run.moving) return run;
      const left = giveUpAt - now();
      if (left <= 0) throw new StillMoving(`Run ${id} is still in progress. ${run.text}`);
      await sleep(Math.min(pause, left), signal);
    }
  }

  /**
   * Guards the workflow's external step. The job's first delivery starts the run.
   *
   * `Input` is the type that you expect of `call.input`. It is not checked.
   */
  guard<Input = Json>(workflow: string, options: GuardOptions = {}): Guard<Input> {
    only(options, "id", "input", "test", "step", "traceparent", "signal");
    const { id, step, traceparent, signal } = options;
    const request = { run: id, step, ...intent(workflow, options) };
    return new Delivery(this.#link, request, traceparent, signal);
  }

  /** Guards an external step of a run that has already been started. */
  guardStep<Input = Json>(id: string, options: GuardStepOptions = {}): Guard<Input> {
    const { step, traceparent, signal } = only(options, "step", "traceparent", "signal");
    return new Delivery(this.#link, { run: id, step }, traceparent, signal);
  }
}

function intent(workflow: string, { input, test = false }: IntentOptions) {
  return { workflow, input: new Written(input ?? {}, "input"), test };
}

/** Checks the options, since a misspelt `input` or `test` would otherwise start the wrong run. */
function only<T extends GetOptions | ClientOptions>(options: T, ...names: (keyof T)[]): T {
  const known = `The options are an object with any of: ${names.join(", ")}.`;
  if (Object.prototype.toString.call(options) !== "[object Object]") throw new TypeError(known);
  const stray = Object.keys(options).find((name) => !names.includes(name as keyof T));
  if (stray !== undefined) throw new TypeError(`${JSON.stringify(stray)} is no option. ${known}`);
  if ("signal" in options && options.signal && !("throwIfAborted" in Object(options.signal))) {
    throw new TypeError("The option signal must be an AbortSignal.");
  }
  return options;
}

/** Returns a name as one segment of a path. */
function segment(name: string): string {
  if (typeof name !== "string") throw new TypeError("A run's id or a signal's name is a string.");
  // No escape keeps these in their segment: `fetch` resolves dots, and the server decodes slashes.
  if (/^\.{0,2}$|\/|\p{Surrogate}/u.test(name)) {
    throw new Refused(`No run or signal is named ${JSON.stringify(name)}.`, 404, "not_found");
  }
  return encodeURIComponent(name);
}

function duration(ms: number, name: string): number {
  if (typeof ms === "number" && !Number.isNaN(ms)) return ms;
  throw new TypeError(`The option ${name} must be a number of milliseconds.`);
}

function setting(name: string): string {
  const value = process.env[`COUNTERFOIL_${name}`];
  if (value) return value;
  throw new TypeError(`Give the ${name.toLowerCase()}, or set COUNTERFOIL_${name}.`);
}
