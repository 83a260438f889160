// Pi's loader gives half a module to an import that meets it still loading, or after it has failed. So every lazy
// import of the extension waits for the one before, and is made once. The queue is the loader's, hence module-wide.
let queue: Promise<unknown> = Promise.resolve();

/** Wraps `() => import(…)`. */
export function lazy<T>(load: () => Promise<T>): () => Promise<T> {
  let loading: Promise<T> | undefined;
  return () => {
    if (!loading) {
      loading = queue.then(load);
      queue = loading.catch(() => {});
    }
    return loading;
  };
}
