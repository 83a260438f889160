import { tracked } from "@trpc/server";
import * as z from "zod";
import { procedure, router } from "../trpc.ts";
import { Offset, One } from "./input.ts";
import { mine } from "./mine.ts";
import { supervisor } from "./supervisor.ts";
import { watch } from "./watch.ts";
import { watches } from "./watches.ts";

const Stream = z.object({
  transcript: One.extend({ from: Offset }).optional(),
  lastEventId: z
    .string()
    .regex(/^\d{1,15}$/)
    .nullish(),
});

export const appRouter = router({
  watches,
  watch,
  mine,
  supervisor,
  /** A tab's one stream. Each event's id is how far the transcript has been sent, so a reconnect goes on from there. */
  updates: procedure.input(Stream).subscription(async function* ({ ctx, input, signal }) {
    let from = Number(input.lastEventId ?? input.transcript?.from ?? 0);
    for await (const update of ctx.api.updates(input.transcript && { id: input.transcript.id, from }, signal)) {
      if (update.type === "transcript") from = update.end;
      yield tracked(String(from), update);
    }
  }),
});

export type AppRouter = typeof appRouter;
