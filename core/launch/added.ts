import type { inferRouterOutputs } from "@trpc/server";
import type { AppRouter } from "../../server/routers/app.ts";
import { plural } from "../text.ts";

type Added = inferRouterOutputs<AppRouter>["watches"]["add"];

const ERRORS_SHOWN = 10;

/** What an add did, in one line, and then a line for each reason for a refusal. */
export function describeAdded(results: Added): string[] {
  const count = (outcome: string) => results.filter((result) => result.outcome === outcome).length;
  const others = { restarted: "restarted", watched: "already watched", refused: "refused" };
  const rest = Object.entries(others).flatMap(([outcome, words]) =>
    count(outcome) ? `${count(outcome)} ${words}` : [],
  );
  const errors = [...new Set(results.flatMap((result) => (result.outcome === "refused" ? result.error : [])))];
  const more = errors.length > ERRORS_SHOWN ? [`…and ${errors.length - ERRORS_SHOWN} more.`] : [];
  return [
    `${[`Added ${plural(count("added"), "PR")}`, ...rest].join(", ")}.`,
    ...errors.slice(0, ERRORS_SHOWN),
    ...more,
  ];
}
