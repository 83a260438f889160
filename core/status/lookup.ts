import * as z from "zod";
import type { Branch } from "../git/branch.ts";
import type { PartialReply } from "../github/client.ts";
import { graphqlFault, outage } from "../github/fault.ts";
import type { Query } from "../github/query.ts";
import { type PrRef, parsePrUrl, type RepoRef, repoKey, slugOf } from "../pr.ts";

const MAX_REPOSITORIES = 12;
const PULL = "nodes{url state headRefName headRefOid headRepository{nameWithOwner}}";

const Pulls = z.object({
  nodes: z.array(
    z.object({
      url: z.string(),
      state: z.string(),
      headRefName: z.string(),
      headRefOid: z.string(),
      headRepository: z.object({ nameWithOwner: z.string() }).nullable(),
    }),
  ),
});
const Head = z.object({ associatedPullRequests: Pulls }).nullish();
const Named = z.object({ named0: Pulls, named1: Pulls.optional(), named2: Pulls.optional() });
const Repository = Named.extend({
  nameWithOwner: z.string(),
  defaultBranchRef: z.object({ name: z.string() }).nullable(),
  parent: Named.nullable(),
  head0: Head,
  head1: Head,
  head2: Head,
});
type Repository = z.infer<typeof Repository>;
const Viewer = z.object({ login: z.string() });

export interface Match {
  ref: PrRef;
  url: string;
  isOpen: boolean;
  headOid: string;
}

/** Finds the PRs whose head is the current branch, on one host. */
export class Lookup {
  readonly #branch: Branch;
  readonly #name: string;
  readonly #upstreamName?: string;
  readonly #repos: RepoRef[];

  constructor(branch: Branch, name: string, host: string) {
    const { chosenBase, push, upstream, remotes } = branch;
    const all = [chosenBase, push?.repo, upstream?.repo, ...remotes].filter((repo) => repo?.host === host) as RepoRef[];
    this.#repos = [...new Map(all.map((repo) => [repoKey(repo), repo])).values()].slice(0, MAX_REPOSITORIES);
    this.#branch = branch;
    this.#name = name;
    this.#upstreamName = upstream?.ref.replace(/^refs\/heads\//, "");
  }

  // Two lists are needed. A repository's PRs by branch name include those of deleted branches, but also those of every
  // fork, so a common name can push ours out of the newest 30. A branch's own open PRs are never pushed out.
  fields(query: Query): string {
    const names = [...new Set([this.#name, this.#upstreamName, this.#branch.push?.name])].filter(Boolean);
    const order = "orderBy:{field:CREATED_AT,direction:DESC}";
    const named = names
      .map(
        (name, index) =>
          `named${index}:pullRequests(headRefName:${query.bind("String!", name)},first:30,${order}){${PULL}}`,
      )
      .join(" ");
    const heads = names
      .map((name) => query.bind("String!", `refs/heads/${name}`))
      .map(
        (ref, index) => `head${index}:ref(qualifiedName:${ref}){associatedPullRequests(states:OPEN,first:30){${PULL}}}`,
      );
    const fields = `nameWithOwner defaultBranchRef{name} parent{${named}} ${named} ${heads.join(" ")}`;
    return `viewer{login} ${this.#repos.map((repo, index) => `r${index}:${query.repository(repo, fields)}`).join(" ")}`;
  }

  /** The open matches, or failing that the newest closed one. Throws where an unreadable repository could hide one. */
  matches({ data, errors }: PartialReply): Match[] {
    const found = new Map(
      this.#repos.map((repo, index) => [repoKey(repo), Repository.safeParse(data[`r${index}`]).data]),
    );
    const readable = [...found.values()].filter((repo) => repo !== undefined);
    const pulls = readable
      .flatMap((repo) => [
        ...[repo, repo.parent].flatMap((base) => [base?.named0, base?.named1, base?.named2]),
        ...[repo.head0, repo.head1, repo.head2].map((head) => head?.associatedPullRequests),
      ])
      .flatMap((list) => list?.nodes ?? []);
    const ranked = this.#heads((repo) => found.get(repoKey(repo)), Viewer.safeParse(data.viewer).data?.login).map(
      (isHead) =>
        [...new Map(pulls.map((pull) => [pull.url, pull])).values()]
          .filter((pull) => isHead(pull.headRepository?.nameWithOwner ?? "", pull.headRefName))
          // A closed PR from the default branch is not the current one: that branch goes on after its PRs.
          .filter(
            (pull) =>
              pull.state === "OPEN" || readable.every((repo) => repo.defaultBranchRef?.name !== pull.headRefName),
          )
          .map((pull) => ({
            ref: parsePrUrl(pull.url),
            url: pull.url,
            isOpen: pull.state === "OPEN",
            headOid: pull.headRefOid,
          })),
    );

    const open =
      ranked.map((matches) => matches.filter((match) => match.isOpen)).find((matches) => matches.length) ?? [];
    const chosen = this.#branch.chosenBase && found.get(repoKey(this.#branch.chosenBase))?.nameWithOwner;
    const intoChosen = open.filter(({ ref }) => slugOf(ref) === chosen);
    if (open.length) return intoChosen.length ? intoChosen : open;

    // Only these remotes can hold the PR. Another that cannot be read, such as a deleted fork, is no fault.
    const { chosenBase, push, upstream, remotes } = this.#branch;
    const origin = remotes.find((remote) => remote.name === "origin");
    const needed = [chosenBase ?? remotes[0], push?.repo, upstream?.repo, origin].map((repo) => repo && repoKey(repo));
    const errorAt = (index: number) => errors.find(({ path }) => path?.[0] === `r${index}`);
    const lost = this.#repos.findIndex(
      (repo, index) => needed.includes(repoKey(repo)) && (!found.get(repoKey(repo)) || errorAt(index)),
    );
    if (lost < 0) return ranked.flat().slice(0, 1);
    const error = errorAt(lost);
    throw error ? graphqlFault(error) : outage("GitHub's reply lacks the repository");
  }

  /** Tests for "this is my branch", best first. A name alone never matches: strangers' forks use the same names. */
  #heads(
    resolve: (repo: RepoRef) => Repository | undefined,
    viewer?: string,
  ): ((slug: string, name: string) => boolean)[] {
    const { push, upstream, remotes, pushedTo } = this.#branch;
    const is =
      (repo?: RepoRef, wanted = this.#name) =>
      (slug: string, name: string) =>
        repo !== undefined && slug === resolve(repo)?.nameWithOwner && name === wanted;
    const stated = push ? [is(push.repo, push.name)] : [];
    if (this.#upstreamName === this.#name) return [...stated, is(upstream?.repo)];

    const guessed = [
      ...pushedTo.map((repo) => is(repo)),
      (slug: string, name: string) => slug.startsWith(`${viewer}/`) && name === this.#name,
      is(remotes.findLast((remote) => remote.name === "origin") ?? upstream?.repo ?? remotes[0]),
    ];
    // An upstream that is the default branch is where the work began, and may be the head of a release PR.
    const began = upstream && resolve(upstream.repo)?.defaultBranchRef?.name === this.#upstreamName;
    return [...(push ? stated : guessed), ...(upstream && !began ? [is(upstream.repo, this.#upstreamName)] : [])];
  }
}
