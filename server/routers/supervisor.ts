import * as z from "zod";
import { procedure, router } from "../trpc.ts";

export const supervisor = router({
  resumeRepairs: procedure.mutation(({ ctx }) => ctx.api.resumeRepairs()),
  greet: procedure.input(z.unknown()).mutation(({ ctx, input }) => ctx.api.greet(input)),
  /** A newer package calls this on an older supervisor, so its shape must not change. */
  quit: procedure.input(z.object({ whenIdle: z.boolean() })).mutation(({ ctx, input }) => ctx.api.quit(input.whenIdle)),
});
