import * as z from "zod";
import { Interval, Options } from "../../core/watch/record.ts";
import { Scope } from "../../core/watch/scope.ts";
import type { Watch } from "../../core/watch/watch.ts";
import { procedure, router } from "../trpc.ts";

/** Only ever looked up among the watches, never joined to a path. */
const Id = z.string().min(1).max(300);
export const One = z.object({ id: Id });
export const Offset = z.int().min(0);
const Many = z.object({ ids: z.array(Id).max(1000) });
/** The commit that the user was looking at. */
const AtHead = One.extend({ head: z.string().regex(/^[0-9a-f]{40,64}$/, "Give the commit's full id") });
const Urls = z.array(z.string()).max(1000, "Add at most 1,000 URLs at a time");
const Text = z.string().trim().max(8000, "Keep it under 8,000 characters");

/** An option that is left out keeps its value. */
const SomeOptions = z
  .strictObject({ interval: Interval, reviews: z.boolean(), merge: z.boolean() })
  .partial()
  .default({});
const HowToAdd = z.object({ options: SomeOptions, dryRun: z.boolean().optional() });

function onEach(control: (watch: Watch) => void | Promise<void>) {
  return procedure.input(Many).mutation(({ ctx, input }) => ctx.supervisor.watches.each(input.ids, control));
}

export const watches = router({
  list: procedure.query(({ ctx }) => ctx.supervisor.list()),

  add: procedure
    .input(HowToAdd.extend({ urls: Urls }))
    .mutation(({ ctx, input }) => ctx.supervisor.adder.add(input.urls, { ...input, by: "person" })),
  /** The agent's way in, which sets no option and resets no count. */
  handOver: procedure
    .input(z.strictObject({ urls: Urls }))
    .mutation(({ ctx, input }) => ctx.supervisor.adder.add(input.urls, { options: {}, by: "agent" })),
  /** The id of the listed watch of the PR at `url`, under any name of its repository. */
  find: procedure.input(z.object({ url: z.string() })).query(({ ctx, input }) => ctx.supervisor.find(input.url)),

  stop: onEach((watch) => watch.stop()),
  remove: procedure.input(Many).mutation(({ ctx, input }) => ctx.supervisor.remove(input.ids)),
  refresh: onEach(async (watch) => {
    watch.refresh();
    if (watch.phase?.kind !== "working") await watch.lookForHeldWork();
  }),
  /** Also resumes a stale watch, which keeps its counts. */
  restart: procedure
    .input(Many.extend({ note: Text.optional() }))
    .mutation(({ ctx, input }) => ctx.supervisor.watches.each(input.ids, (watch) => watch.restart(input.note))),
  resumeStale: procedure.mutation(({ ctx }) => ctx.supervisor.resumeStale()),
  setOptions: procedure
    .input(Many.extend({ options: SomeOptions }))
    .mutation(({ ctx, input }) => ctx.supervisor.watches.each(input.ids, (watch) => watch.setOptions(input.options))),

  ask: procedure
    .input(One.extend({ text: Text.min(1, "Say what the agent is to do") }))
    .mutation(({ ctx, input }) => ctx.supervisor.watches.one(input.id, (watch) => watch.ask(input.text))),
  allow: procedure
    .input(AtHead.extend({ grant: z.string().max(200) }))
    .mutation(({ ctx, input }) =>
      ctx.supervisor.watches.one(input.id, (watch) => watch.allow(input.head, input.grant)),
    ),
  /** Deletes the worktree. `fingerprint` is that of the work which the user was shown. */
  discard: procedure
    .input(One.extend({ fingerprint: z.string().max(200) }))
    .mutation(({ ctx, input }) => ctx.supervisor.watches.one(input.id, (watch) => watch.discard(input.fingerprint))),
  takeOver: procedure.input(One).mutation(({ ctx, input }) => ctx.supervisor.takeOver(input.id)),
  merge: procedure
    .input(AtHead)
    .mutation(({ ctx, input, signal }) => ctx.supervisor.merge(input.id, input.head, signal)),
});

export const watch = router({
  detail: procedure.input(One).query(({ ctx, input }) => ctx.supervisor.detail(input.id)),
  /** These three are read afresh at each call. */
  threads: procedure.input(One).query(({ ctx, input, signal }) => ctx.supervisor.threads(input.id, signal)),
  findings: procedure.input(One).query(({ ctx, input, signal }) => ctx.supervisor.findings(input.id, signal)),
  heldWork: procedure.input(One).query(({ ctx, input }) => ctx.supervisor.heldWork(input.id)),
  /** A unified diff. */
  diff: procedure
    .input(One.extend({ repairId: z.string().regex(/^[\w-]{1,100}$/) }))
    .query(({ ctx, input }) => ctx.supervisor.diff(input.id, input.repairId)),
  /** The last page, or the one that ends at `before` or starts at `from`. */
  transcript: procedure
    .input(One.extend({ before: Offset.optional(), from: Offset.optional() }))
    .query(({ ctx, input }) => ctx.supervisor.transcript(input.id, input)),
});

const InScope = HowToAdd.extend({ scope: Scope.prefault({}) });

/** The user's own open PRs. Adding them all, once or by following, leaves out those that the user removed or stopped. */
export const mine = router({
  list: procedure.query(({ ctx }) => ctx.supervisor.adder.listMine()),
  add: procedure
    .input(InScope.extend({ onlyNew: z.boolean().optional() }))
    .mutation(({ ctx, input }) => ctx.supervisor.adder.addMine(input)),
  setOptions: procedure
    .input(z.object({ options: SomeOptions }))
    .mutation(({ ctx, input }) => ctx.supervisor.setFollowingOptions(input.options)),
  follow: procedure.input(InScope.extend({ on: z.boolean() })).mutation(({ ctx, input: { on, options, scope } }) => {
    return ctx.supervisor.follow(on ? { ...Options.parse(options), scope } : undefined);
  }),
});
