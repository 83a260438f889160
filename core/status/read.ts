import * as z from "zod";
import type { CallOptions, GitHub, PartialReply } from "../github/client.ts";
import { GitHubFault, gapOf, graphqlFault, orFault } from "../github/fault.ts";
import { type Decoded, decode } from "../github/pull/decode.ts";
import { addExtras } from "../github/pull/extras.ts";
import { type Depth, pullFields, STACK } from "../github/pull/fields.ts";
import { Query, withStacks } from "../github/query.ts";
import { withRetries } from "../github/retry.ts";
import type { PrRef } from "../pr.ts";
import { classify, noPullRequest, unreadable, urlTarget } from "../readiness/classify.ts";
import type { Facts } from "../readiness/facts.ts";
import type { Reading } from "../readiness/status.ts";

/** The request for some PRs of one host. A caller may add fields of its own to `query` and `fields`. */
export class Batch {
  readonly query: Query = new Query();
  readonly fields: string[];
  readonly #at = Date.now();
  readonly #github: GitHub;
  readonly #refs: PrRef[];
  readonly #depth: Depth;
  readonly #signal?: AbortSignal;

  constructor(github: GitHub, refs: PrRef[], { signal, rulesets = true }: CallOptions & { rulesets?: boolean }) {
    this.#github = github;
    this.#refs = refs;
    this.#signal = signal;
    this.#depth = { openers: refs.length === 1, rulesets };
    this.fields = refs.map((ref, index) => `p${index}:${pullFields(this.query, ref, this.#depth)}`);
  }

  async send(host: string): Promise<PartialReply> {
    const text = this.query.text(this.fields.join(" "));
    const ask = (query: string) => this.#github.partial(host, query, this.query.variables, { signal: this.#signal });
    const reply = await withStacks(this.#github, host, (hasStacks) =>
      ask(hasStacks ? text : text.replaceAll(STACK, "")),
    );
    // An error whose path starts at none of the query's aliases could be about any PR, so it fails them all.
    const general = reply.errors.find(({ path }) => path?.[0] !== "viewer" && !text.includes(`${path?.[0]}:`));
    if (general) throw graphqlFault(general);
    return reply;
  }

  async readings({ data, errors }: PartialReply, previous: Facts[] = []): Promise<Reading[]> {
    const [github, signal, at] = [this.#github, this.#signal, this.#at];
    const results = await Promise.all(
      this.#refs.map(async (ref, index) => {
        const own = errors.filter(({ path }) => path?.[0] === `p${index}`);
        const found = await decode({ github, ref, signal }, data[`p${index}`], own, {
          openers: this.#depth.openers,
          previous,
        }).catch(orFault);
        return { ref, found };
      }),
    );
    const isFacts = (found: unknown): found is Decoded => found !== null && !(found instanceof GitHubFault);
    await addExtras(github, results.map(({ found }) => found).filter(isFacts), previous, signal);
    return results.map(({ ref, found }) => {
      if (isFacts(found)) return { ...classify(found, urlTarget(ref), at), ref };
      return found ? unreadable(ref, gapOf(found), at) : { ...noPullRequest(urlTarget(ref), at), ref };
    });
  }
}

/** Up to 10 PRs of one host, not retried. A fault of the whole request is thrown; one bad PR spoils only its own reading. */
export async function readMany(
  github: GitHub,
  refs: PrRef[],
  previous: Reading[],
  options: CallOptions & { rulesets?: boolean } = {},
): Promise<Reading[]> {
  const batch = new Batch(github, refs, options);
  const known = previous.flatMap((reading) => reading.facts ?? []);
  return batch.readings(await batch.send(refs[0]?.host ?? ""), known);
}

/** Repeats `read` while its verdict may change by itself within seconds. A lasting fault is returned. */
export function settle(
  github: GitHub,
  read: (options: CallOptions & { rulesets: boolean }) => Promise<Reading>,
  signal?: AbortSignal,
): Promise<Reading | GitHubFault> {
  let failures = 0;
  const attempt = async () => {
    try {
      return await read({ signal, rulesets: failures < 3 });
    } catch (error) {
      failures++;
      throw error;
    }
  };
  const again = ({ gaps, status, ref }: Reading, tries: number) => {
    if (ref && tries === 1 && gaps.some((gap) => gap.kind === "unsettled")) nudge(github, ref, signal);
    // BLOCKED can outlive its cause.
    if (!gaps.length) return tries === 0 && status.openItems.some((item) => item.id === "merge_blocked");
    return gaps.every((gap) => gap.kind === "unsettled" || gap.kind === "outage");
  };
  return withRetries(attempt, signal, again).catch(orFault);
}

/** A REST read is the documented way to have GitHub compute mergeability. Its answer is of no interest. */
export function nudge(github: GitHub, { host, owner, repo, number }: PrRef, signal?: AbortSignal): void {
  github
    .rest(host, "GET /repos/{owner}/{repo}/pulls/{number}", { owner, repo, number }, z.unknown(), { signal })
    .catch(() => {});
}

/** One PR, afresh. Rejects only when cancelled. */
export async function readStatus(github: GitHub, ref: PrRef, { signal }: CallOptions = {}): Promise<Reading> {
  const result = await settle(
    github,
    async (options) => (await readMany(github, [ref], [], options))[0] as Reading,
    signal,
  );
  return result instanceof GitHubFault ? unreadable(ref, gapOf(result), Date.now()) : result;
}
