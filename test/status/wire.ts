import { GitHub as Client } from "../../core/github/client.ts";
import { parsePrUrl } from "../../core/pr.ts";
import type { Status } from "../../core/readiness/status.ts";
import { readMany, readStatus } from "../../core/status/read.ts";
import { GitHub, type Pull, type Rules } from "../support/index.ts";

/** A simulator with one PR, last touched an hour ago, and the product's client wired to it with no socket. */
export function wire(rules: Rules[] = []) {
  const github = new GitHub();
  const client = new Client({ env: { GH_TOKEN: github.token() }, fetch: github.fetch });
  const pull = github.repo("acme/app", { rules }).open();
  pull.updatedAt -= 3_600_000;
  return {
    github,
    client,
    pull,
    status: async (of: Pull = pull) => (await readStatus(client, parsePrUrl(of.url))).status,
    /** With no retries. */
    once: async () => (await readMany(client, [parsePrUrl(pull.url)], []))[0].status,
  };
}

/** The state, then the open item ids in order. */
export const verdict = (status: Status) => [status.state, ...status.openItems.map(({ id }) => id)].join(" ");

export const times = <T>(count: number, make: (index: number) => T) =>
  Array.from({ length: count }, (_, index) => make(index));
