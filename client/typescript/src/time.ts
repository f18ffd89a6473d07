/** The monotonic clock, and timers that an AbortSignal can end. All times are in milliseconds. */

/** `setTimeout` fires at once if it is given more than this. */
export const LONGEST_TIMER = 2 ** 31 - 1;

/** Returns a time that means the same in every thread, which `performance.now()` does not. */
export function now(): number {
  return Number(process.hrtime.bigint()) / 1e6;
}

export interface Deadline {
  readonly signal: AbortSignal;
  /** Aborts the signal if it has not been aborted, and frees the timer and the listener. */
  end(reason?: unknown): void;
}

/** Returns a signal that is aborted after `ms`, or as soon as `outer` is. */
export function deadline(ms: number, outer?: AbortSignal): Deadline {
  const controller = new AbortController();
  const end = (reason?: unknown): void => {
    clearTimeout(timer);
    outer?.removeEventListener("abort", follow);
    controller.abort(reason);
  };
  const follow = (): void => end(outer?.reason);
  const expire = (): void => end(new DOMException("The time ran out.", "TimeoutError"));
  const timer = setTimeout(expire, Math.min(ms, LONGEST_TIMER));
  if (outer?.aborted) follow();
  else outer?.addEventListener("abort", follow);
  return { signal: controller.signal, end };
}

/** Resolves once the signal has been aborted. */
export async function aborted(signal: AbortSignal): Promise<void> {
  if (!signal.aborted) await new Promise((resolve) => signal.addEventListener("abort", resolve));
}

/** Waits for `ms`, or rejects with the signal's reason. */
export async function sleep(ms: number, signal?: AbortSignal): Promise<void> {
  await aborted(deadline(ms, signal).signal);
  signal?.throwIfAborted();
}
