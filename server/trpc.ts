import { initTRPC, TRPCError } from "@trpc/server";
import * as z from "zod";
import type { Context } from "./context.ts";

const t = initTRPC.context<Context>().create({
  isDev: false,
  // Pings let a tab tell a quiet stream from a dead one.
  sse: { ping: { enabled: true, intervalMs: 5000 }, client: { reconnectAfterInactivityMs: 15_000 } },
  errorFormatter: ({ shape, error }) =>
    error.cause instanceof z.ZodError ? { ...shape, message: z.prettifyError(error.cause) } : shape,
});

export const router = t.router;

/** What the supervisor throws is a refusal for the user to read, which a client should not retry. */
export const procedure = t.procedure.use(async ({ next }) => {
  const result = await next();
  if (result.ok || result.error.code !== "INTERNAL_SERVER_ERROR") return result;
  throw new TRPCError({ code: "UNPROCESSABLE_CONTENT", message: result.error.message });
});
