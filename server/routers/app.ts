import { tracked } from "@trpc/server";
import * as z from "zod";
import { procedure, router } from "../trpc.ts";
import { mine, Offset, One, watch, watches } from "./watches.ts";

const Stream = z.object({
  transcript: One.extend({ from: Offset }).optional(),
  lastEventId: z
    .string()
    .regex(/^\d{1,15}$/)
    .nullish(),
});

const supervisor = router({
  resumeRepairs: procedure.mutation(({ ctx }) => ctx.supervisor.resumeRepairs()),
  /** Takes what a later launch hands over, which the supervisor checks itself. */
  takeHandover: procedure.input(z.unknown()).mutation(({ ctx, input }) => ctx.supervisor.takeHandover(input)),
  ticket: procedure.mutation(({ ctx }) => ctx.ticket()),
  /** By default since the last `markSeen`. */
  report: procedure
    .input(z.object({ since: z.number().optional() }).default({}))
    .query(({ ctx, input }) => ctx.supervisor.report(input.since)),
  /** `at` is the `until` of the report that was read, so that nothing later is passed over. */
  markSeen: procedure
    .input(z.object({ at: z.number().optional() }).default({}))
    .mutation(({ ctx, input }) => ctx.supervisor.markSeen(input.at)),
});

export const appRouter = router({
  watches,
  watch,
  mine,
  supervisor,
  /** A tab's one stream. Each event's id is how far the transcript has been sent, so a reconnect goes on from there. */
  updates: procedure.input(Stream).subscription(async function* ({ ctx, input, signal }) {
    let from = Number(input.lastEventId ?? input.transcript?.from ?? 0);
    for await (const update of ctx.supervisor.updates(input.transcript && { id: input.transcript.id, from }, signal)) {
      if (update.type === "transcript") from = update.end;
      yield tracked(String(from), update);
    }
  }),
});

export type AppRouter = typeof appRouter;
