import * as z from "zod";
import { procedure, router } from "../trpc.ts";

export const supervisor = router({
  resumeRepairs: procedure.mutation(({ ctx }) => ctx.api.resumeRepairs()),
  greet: procedure.input(z.unknown()).mutation(({ ctx, input }) => ctx.api.greet(input)),
  ticket: procedure.mutation(({ ctx }) => ctx.api.ticket()),
});
