import type { Update } from "../../server/view.ts";
import type { Client } from "./api.tsx";

export interface Feed {
  client: Client;
  /** The open transcript, and how much of it the tab has. */
  transcript: () => { id: string; from: number } | undefined;
  onUpdate: (update: Update) => void;
  onLost: () => void;
  signal: AbortSignal;
}

const RECONNECT_MS = 1000;
const POLL_MS = { visible: 2000, hidden: 10_000 };
const ANSWER_MS = 8000;

/** Resolves when the stream breaks, falls silent or is no longer wanted. */
async function stream({ client, transcript, onUpdate, signal }: Feed): Promise<void> {
  const broken = new AbortController();
  const ended = AbortSignal.any([signal, broken.signal]);
  const end = () => broken.abort();
  const subscription = client.updates.subscribe(
    { transcript: transcript() },
    {
      onData: ({ data }) => ended.aborted || onUpdate(data),
      onConnectionStateChange: ({ error }) => error && end(),
      onError: end,
      onComplete: end,
    },
  );
  await new Promise((resolve) => ended.addEventListener("abort", resolve));
  subscription.unsubscribe();
}

async function poll({ client, transcript, onUpdate, onLost, signal: wanted }: Feed): Promise<void> {
  const signal = AbortSignal.any([wanted, AbortSignal.timeout(ANSWER_MS)]);
  const list = await client.watches.list.query(undefined, { signal }).catch(() => undefined);
  if (wanted.aborted) return;
  if (!list) return onLost();
  onUpdate({ type: "list", ...list });
  // A burst of output may fill several pages.
  for (let open = transcript(); open && !document.hidden; open = transcript()) {
    const page = await client.watch.transcript.query(open, { signal }).catch(() => undefined);
    if (!page || page.end === open.from || wanted.aborted) return;
    onUpdate({ type: "transcript", id: open.id, ...page });
  }
}

/** Keeps a tab current until `signal` aborts: over one stream if it may hold one, and otherwise by asking. */
export async function follow(feed: Feed, streaming: boolean): Promise<void> {
  while (!feed.signal.aborted) {
    if (streaming) await stream(feed);
    // After a break this tells a lost supervisor from a lost stream. The next stream resumes the transcript.
    await poll(streaming ? { ...feed, transcript: () => undefined } : feed);
    const pause = streaming ? RECONNECT_MS : POLL_MS[document.visibilityState];
    await new Promise((resolve) => setTimeout(resolve, pause));
  }
}
