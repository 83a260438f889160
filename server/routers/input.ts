import * as z from "zod";
import { Interval } from "../../core/watch/record.ts";

/** Only ever looked up among the watches, never joined to a path. */
export const Id = z.string().min(1).max(300);
export const One = z.object({ id: Id });
export const Many = z.object({ ids: z.array(Id).max(1000) });
export const Offset = z.int().min(0);
export const Head = z.string().regex(/^[0-9a-f]{40,64}$/, "Give the commit's full id");

/** An option that is left out keeps its value. */
export const SomeOptions = z
  .strictObject({ interval: Interval, reviews: z.boolean(), merge: z.boolean() })
  .partial()
  .default({});
