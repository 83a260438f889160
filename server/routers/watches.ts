import * as z from "zod";
import type { Action } from "../api.ts";
import { procedure, router } from "../trpc.ts";
import { Head, Many, One, SomeOptions } from "./input.ts";

const Urls = z.array(z.string()).max(1000, "Add at most 1,000 URLs at a time");

function action(name: Action) {
  return procedure.input(Many).mutation(({ ctx, input }) => ctx.api.act(name, input.ids));
}

export const watches = router({
  list: procedure.query(({ ctx }) => ctx.api.list()),
  /** Cheap, for a hidden tab. */
  counts: procedure.query(({ ctx }) => ctx.api.counts()),

  add: procedure
    .input(z.object({ urls: Urls, options: SomeOptions }))
    .mutation(({ ctx, input }) => ctx.api.add(input.urls, input.options, "person")),
  /** The agent's way in, which sets no option and resets no count. */
  handOver: procedure
    .input(z.strictObject({ urls: Urls }))
    .mutation(({ ctx, input }) => ctx.api.add(input.urls, {}, "agent")),

  stop: action("stop"),
  remove: action("remove"),
  /** Deletes the worktree, with the work that it holds. */
  discard: action("discard"),
  refresh: action("refresh"),
  /** Also resumes a stale watch, which keeps its counts. */
  restart: procedure
    .input(Many.extend({ note: z.string().trim().max(4000).optional() }))
    .mutation(({ ctx, input }) => ctx.api.restart(input.ids, input.note)),
  resumeStale: procedure.mutation(({ ctx }) => ctx.api.resumeStale()),
  setOptions: procedure
    .input(Many.extend({ options: SomeOptions }))
    .mutation(({ ctx, input }) => ctx.api.setOptions(input.ids, input.options)),

  /** `head` is the row's `allow`. */
  allow: procedure.input(One.extend({ head: Head })).mutation(({ ctx, input }) => ctx.api.allow(input.id, input.head)),
  takeOver: procedure.input(One).mutation(({ ctx, input }) => ctx.api.takeOver(input.id)),
  /** `head` is the row's `head`, so that only what the user saw is merged. */
  merge: procedure.input(One.extend({ head: Head })).mutation(({ ctx, input }) => ctx.api.merge(input.id, input.head)),
});
