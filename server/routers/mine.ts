import * as z from "zod";
import { Options } from "../../core/watch/record.ts";
import { procedure, router } from "../trpc.ts";
import { SomeOptions } from "./input.ts";

/** The user's own open PRs. Adding them all, once or by following, leaves out those that the user removed or stopped. */
export const mine = router({
  list: procedure.query(({ ctx }) => ctx.api.mine()),
  add: procedure.input(z.object({ options: SomeOptions })).mutation(({ ctx, input }) => ctx.api.addMine(input.options)),
  follow: procedure
    .input(z.object({ on: z.boolean(), options: SomeOptions }))
    .mutation(({ ctx, input }) => ctx.api.follow(input.on ? Options.parse(input.options) : undefined)),
});
