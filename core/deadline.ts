const STEP_MS = 5000;

/**
 * Runs `work` with a signal that also aborts, with `reason`, after `ms` awake. On macOS a timer runs on while the
 * machine sleeps, so the time is counted in short steps, and a sleep of any length costs one.
 */
export async function within<T>(
  ms: number,
  reason: Error,
  signal: AbortSignal | undefined,
  work: (signal: AbortSignal) => Promise<T>,
): Promise<T> {
  const late = new AbortController();
  let timer: NodeJS.Timeout | undefined;
  const wait = (left: number) => {
    timer = setTimeout(() => (left > STEP_MS ? wait(left - STEP_MS) : late.abort(reason)), Math.min(left, STEP_MS));
  };
  wait(ms);
  try {
    return await work(signal ? AbortSignal.any([signal, late.signal]) : late.signal);
  } finally {
    clearTimeout(timer);
  }
}

/** Waits for something that others share, and so cannot be cancelled itself. */
export function unlessAborted<T>(shared: Promise<T>, signal?: AbortSignal): Promise<T> {
  return new Promise((resolve, reject) => {
    const abort = () => reject(signal?.reason);
    if (signal?.aborted) abort();
    signal?.addEventListener("abort", abort);
    shared.then(resolve, reject).finally(() => signal?.removeEventListener("abort", abort));
  });
}
