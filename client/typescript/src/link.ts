/** Sends requests to Counterfoil. Each is safe to repeat, so it is resent if no answer comes. */

import { isObject, isText } from "./answers.js";
import { Refused, Unreachable } from "./errors.js";
import { type JsonObject, parseJson, stringifyJson } from "./exact-json.js";
import { deadline, now, sleep } from "./time.js";

const TEMPORARY_STATUSES = [408, 429, 502, 503, 504];
const SHORTEST_REQUEST = 2000;
const LONGEST_REQUEST = 10_000;
const FIRST_PAUSE = 50;
const LONGEST_PAUSE = 2000;
const TRACEPARENT = /^[!-~]{55,512}$/;
// Only JavaScript cannot tell these numbers apart, so to its caller the two inputs look the same.
const WHOLE_NUMBERS =
  " If another language started it, note that JavaScript writes 1.0 as 1, which is another" +
  ' input. Give new Decimal("1.0"), or use guardStep, which takes no input.';

export interface Asking<T> {
  method: "GET" | "POST" | "PUT";
  path: string;
  body?: object;
  /** Returns what a successful reply means, or undefined if it is not what was asked for. */
  read: (document: JsonObject) => T | undefined;
  patienceMs?: number | undefined;
  traceparent?: string | undefined;
  signal?: AbortSignal | undefined;
  /** The signal then only stops the resending, and a request that is under way may finish. */
  finishesRequest?: boolean;
}

interface Reply {
  status: number;
  document: JsonObject | undefined;
}

export class Link {
  readonly #url: string;
  readonly #token: string;
  readonly #patienceMs: number;

  constructor(url: string, token: string, patienceMs: number) {
    const parts = URL.canParse(url) ? new URL(url) : undefined;
    const isHttp = parts?.protocol === "http:" || parts?.protocol === "https:";
    if (!isHttp || parts.href !== parts.origin + parts.pathname) {
      throw new TypeError(
        "Counterfoil's URL is http:// or https:// and a host, with no user, query or fragment.",
      );
    }
    // The error that `fetch` throws for a bad header would show the token.
    if (!/^[ -~]+$/.test(token)) throw new TypeError("The token contains an invalid character.");
    this.#url = parts.href.replace(/\/+$/, "");
    this.#token = token;
    this.#patienceMs = patienceMs;
  }

  /** Returns the arguments of `fetch`, as data that can be passed to another thread. */
  request(method: string, path: string, body?: object, traceparent?: string) {
    const headers: Record<string, string> = {
      Authorization: `Bearer ${this.#token}`,
      "Content-Type": "application/json",
    };
    // A malformed trace must not fail the work. The server ignores one too.
    if (isText(traceparent) && TRACEPARENT.test(traceparent)) headers.traceparent = traceparent;
    const init = {
      method,
      headers,
      body: body ? stringifyJson(body) : null,
      redirect: "manual" as const, // The token goes to this URL and to no other.
      cache: "no-store" as const, // Some frameworks replace `fetch` with one that caches.
    };
    return { url: `${this.#url}/api/v1${path}`, init };
  }

  async ask<T>(asking: Asking<T>): Promise<T> {
    const { method, path, body, traceparent, signal } = asking;
    const { url, init } = this.request(method, path, body, traceparent);
    const giveUpAt = now() + (asking.patienceMs ?? this.#patienceMs);
    signal?.throwIfAborted();
    for (let pause = FIRST_PAUSE; ; pause = Math.min(pause * 2, LONGEST_PAUSE)) {
      const timeout = Math.min(Math.max(giveUpAt - now(), SHORTEST_REQUEST), LONGEST_REQUEST);
      const limit = deadline(timeout, asking.finishesRequest ? undefined : signal);
      const sent = await send(url, { ...init, signal: limit.signal }).then(
        (reply) => ({ reply }),
        (cause: unknown) => ({ cause }),
      );
      limit.end();
      if ("reply" in sent) return this.#read(sent.reply, asking.read);
      signal?.throwIfAborted();
      if (now() + pause >= giveUpAt) {
        throw new Unreachable(`No answer came from ${this.#url}: ${describe(sent.cause)}`, sent);
      }
      await sleep(pause * (0.5 + Math.random() / 2), signal);
    }
  }

  #read<T>({ status, document }: Reply, read: Asking<T>["read"]): T {
    if (document && status >= 300) {
      const { detail, code, errors } = document;
      const message = isText(detail) && detail ? detail : `The answer was HTTP ${status}.`;
      const byField = isObject(errors) ? (errors as Refused["errors"]) : {};
      const hint = code === "id_in_use" && message.includes("another input") ? WHOLE_NUMBERS : "";
      throw new Refused(message + hint, status, isText(code) ? code : "", byField);
    }
    const answer = document && read(document);
    if (answer !== undefined) return answer;
    const message = `${this.#url} answered HTTP ${status}, but does not seem to be Counterfoil.`;
    throw new Refused(message, status);
  }
}

/** Sends one request. It throws if the same request may yet get an answer. */
async function send(url: string, init: RequestInit): Promise<Reply> {
  const response = await fetch(url, init);
  const { status } = response;
  const document = documentIn(await response.arrayBuffer());
  if (TEMPORARY_STATUSES.includes(status) || (status >= 500 && !document)) {
    throw new Error(`the answer was HTTP ${status}`);
  }
  return { status, document };
}

function documentIn(content: ArrayBuffer): JsonObject | undefined {
  try {
    const value = parseJson(new TextDecoder("utf-8", { fatal: true }).decode(content));
    return isObject(value) ? value : undefined;
  } catch {
    return undefined;
  }
}

/** Returns the innermost message, since that of `fetch` is only "fetch failed". */
function describe(error: unknown): string {
  const { cause, message, code } = Object(error) as NodeJS.ErrnoException;
  return cause ? describe(cause) : message || code || String(error);
}
