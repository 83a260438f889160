import * as z from "zod";
import { procedure, router } from "../trpc.ts";
import { Offset, One } from "./input.ts";

export const watch = router({
  detail: procedure.input(One).query(({ ctx, input }) => ctx.api.detail(input.id)),
  /** Read from GitHub at each call. */
  threads: procedure.input(One).query(({ ctx, input, signal }) => ctx.api.threads(input.id, signal)),
  /** A unified diff. */
  diff: procedure
    .input(One.extend({ repairId: z.string().regex(/^[\w-]{1,100}$/) }))
    .query(({ ctx, input }) => ctx.api.diff(input.id, input.repairId)),
  /** The last page, or the one that ends at `before` or starts at `from`. */
  transcript: procedure
    .input(One.extend({ before: Offset.optional(), from: Offset.optional() }))
    .query(({ ctx, input }) => ctx.api.transcript(input.id, input)),
});
