// Which phases the user is told of: each change once, and a cause that hits many PRs once for all of them.
import { repoKey } from "../pr.ts";
import { isPaused, type Phase, traitsOf } from "./phase.ts";
import { MINUTE } from "./policy/situation.ts";
import type { WatchRecord } from "./record.ts";
import type { Watch } from "./watch.ts";

const TELL_AGAIN_MS = 360 * MINUTE;

/** What a watch's `told` becomes in `phase`. A change to a new value is news. */
function toldAfter({ told, seen }: WatchRecord, phase: Phase): string | undefined {
  // These pass, and what was told before them still holds afterwards.
  if (traitsOf(phase).shared === "all" || phase.reason === "unclear") return told;
  if (phase.kind === "needs_you") return `needs_you ${phase.reason} ${phase.about ?? ""}`;
  // Ready, then behind, updated and ready again is one piece of news.
  if (phase.kind === "ready") return `ready ${seen?.origin ?? seen?.head}`;
  return phase.reason === "fault" || outlastsWaiting(told) ? told : undefined;
}

/** "Ready", and a need that says what it is about, are the same news when they come back after a wait or a retry. */
function outlastsWaiting(told = ""): boolean {
  const [kind, reason, about] = told.split(" ");
  return kind === "ready" || (Boolean(about) && reason !== "fault");
}

function causeOf({ ref, account }: WatchRecord, phase: Phase | undefined): string | undefined {
  const { shared } = traitsOf(phase);
  if (!phase || !shared) return undefined;
  // A project's file and the user's are two causes.
  if (phase.reason === "settings") return phase.text;
  if (shared === "owner") return `${ref.host} ${ref.owner} ${phase.reason}`;
  if (shared === "repository") return `${repoKey(ref)} ${phase.text}`;
  return phase.reason === "login" || phase.reason === "outage"
    ? `${phase.reason} ${ref.host} ${account}`
    : phase.reason;
}

export class News {
  readonly #tell: (watch: Watch, phase: Phase) => void;
  /** The shared causes that were told, and which watches each still hits. */
  readonly #causes = new Map<string, { at: number; watches: Set<string>; endsWithThem: boolean }>();

  constructor(tell: (watch: Watch, phase: Phase) => void) {
    this.#tell = tell;
  }

  /** Tells the user of `phase` if it is news, having stored that it was told. */
  take(watch: Watch, phase: Phase): void {
    const { id, store, record } = watch;
    const [told, key] = [toldAfter(record, phase), causeOf(record, phase)];
    const isChange = told !== undefined && told !== record.told;
    store.save({ told });
    if (isChange && phase.kind === "needs_you") store.log({ kind: "needs_you", text: phase.text });

    for (const [other, cause] of this.#causes) {
      if (other !== key) cause.watches.delete(id);
      const isOver = cause.endsWithThem && !cause.watches.size;
      if (isOver || Date.now() - cause.at >= TELL_AGAIN_MS) this.#causes.delete(other);
    }
    const isForAll = traitsOf(phase).shared === "all";
    if (!isChange && !isForAll) return;
    const known = key && this.#causes.get(key);
    if (known) return void known.watches.add(id);
    // A pause is interrupted by each new try, and is over only when `forget` says so.
    if (key)
      this.#causes.set(key, { at: Date.now(), watches: new Set([id]), endsWithThem: isForAll && !isPaused(phase) });
    this.#tell(watch, phase);
  }

  /** Its next occurrence is news again. */
  forget(reason: "provider_pause"): void {
    this.#causes.delete(reason);
  }
}
