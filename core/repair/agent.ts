import type { EditKeeper } from "../git/edits.ts";
import type { Env } from "../paths.ts";
import type { Reaper } from "./reaper.ts";
import type { Tally } from "./tally.ts";
import type { OpenWorkspace } from "./workspace.ts";

export const TURN_START_MS = 30_000;
export const COMPACT_MS = 180_000;
/** The slash command by which a child's guards are asked. Only a child has it. */
export const GUARD_COMMAND = "merge-ready-guard";

/** The Pi that takes a repair's turn: the user's own, or a child. */
export interface Agent {
  provider(): string | undefined;
  /** The environment that its shell inherits. */
  env(): Env;
  /** Throws the reason if it has no model. It is quick, so it comes before any clone. */
  expectModel(): void;
  /** Resolves when a turn could start, and says whether it had to wait. */
  whenFree?(signal: AbortSignal): Promise<boolean>;
  /** The user has a turn of their own running. */
  isBusy?(): boolean;
  start(place: Place, signal: AbortSignal): Promise<Conversation>;
}

interface Place {
  space: OpenWorkspace;
  url: string;
  /** The whole environment, for a Pi that has yet to be started. */
  env: Env;
  reaper: Reaper;
  freshSession?: boolean;
}

/** What holds for the agent's tools during one turn. */
export interface Guards {
  /** Shell code that runs before each command. */
  prelude: string;
  /** Added to each command's environment. */
  env: Env;
  /** Masked in all tool output. */
  secrets: string[];
  /** Only in the user's own Pi. */
  edits?: EditKeeper;
}

/** What the parent sends after GUARD_COMMAND, and by its type, what the child answers. */
export type GuardQuestion = { type: "keys" } | { type: "overflowed" } | { type: "arm"; guards: Guards };
export interface GuardAnswers {
  keys: string[];
  overflowed: boolean;
  arm: true;
}

/** A Pi that is ready for one turn. */
export interface Conversation {
  /** Its keys to the models' providers. */
  keys: string[];
  /**
   * Puts the guards in place, sends `prompt()`, and tells `tally` of each message until Pi is done.
   * On `signal` it stops the run and rejects.
   */
  take(guards: Guards, prompt: () => string, tally: Tally, signal: AbortSignal): Promise<void>;
  /** Queues a message for the running turn. The tally sees it if it arrives. */
  steer(text: string): void;
  /** Whether Pi takes the provider's last error for a context overflow. */
  overflowed(): Promise<boolean>;
  /** May reject, which does no harm: Pi refuses to compact a small session. */
  compact(tally: Tally, signal: AbortSignal): Promise<void>;
  close?(): Promise<void>;
}

/** No run began, because another extension took the prompt. */
export class NeverStarted extends Error {
  constructor() {
    super("Pi did not start the repair's turn. Another extension may have taken its prompt; check your extensions.");
  }
}
