/** Runs `work` with a signal that also aborts, with `reason`, after `ms`. */
export async function within<T>(
  ms: number,
  reason: Error,
  signal: AbortSignal | undefined,
  work: (signal: AbortSignal) => Promise<T>,
): Promise<T> {
  const late = new AbortController();
  const timer = setTimeout(() => late.abort(reason), ms);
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
