import * as z from "zod";
import { run } from "../exec.ts";
import { parseRemote } from "../git/branch.ts";
import { commitsAhead, pullsLandingOn } from "../github/landing.ts";
import { type PrRef, parsePrUrl, type RepoRef } from "../pr.ts";
import { oneLine } from "../text.ts";
import type { Gate } from "./check.ts";
import type { ApiRepo, Attempt, Place, Placed } from "./find/attempt.ts";
import { pullsInPush } from "./push.ts";

const Repository = z.object({ full_name: z.string(), html_url: z.string().optional() });
const Node = z.object({
  node: z.object({
    url: z.string().optional(),
    name: z.string().optional(),
    repository: z.object({ url: z.string() }).optional(),
  }),
});
const NODE =
  "query($id:ID!){node(id:$id){...on PullRequest{url} ...on Repository{url} ...on Ref{name repository{url}}}}";

// gh itself says what a name means: only it knows its default host, base repository and current branch for certain.
async function askGh(args: string[], { cwd, env }: Place, { signal }: Gate): Promise<unknown> {
  const plain = { ...env, GH_FORCE_TTY: undefined, CLICOLOR_FORCE: undefined, GH_DEBUG: undefined };
  const { ok, stdout, stderr } = await run("gh", args, { cwd, env: plain, signal });
  if (!ok) throw new Error(`gh says: ${oneLine(stderr, 400)}`);
  return JSON.parse(stdout);
}

const hostFlag = (host?: string) => (host ? [`--hostname=${host}`] : []);

async function repoAt(url: string, { env }: Place): Promise<RepoRef> {
  const repo = await parseRemote(url, env);
  if (!repo) throw new Error(`${oneLine(url)} is not a repository.`);
  return repo;
}

async function repoOf({ host, path }: ApiRepo, place: Place, gate: Gate): Promise<RepoRef> {
  const { html_url, full_name } = Repository.parse(await askGh(["api", ...hostFlag(host), path], place, gate));
  return repoAt(html_url ?? `https://${host ?? place.env.GH_HOST ?? "github.com"}/${full_name}`, place);
}

async function nodeOf(id: string, host: string | undefined, place: Place, gate: Gate) {
  const args = ["api", ...hostFlag(host), "graphql", `--raw-field=query=${NODE}`, `--raw-field=id=${id}`];
  const { node } = z.object({ data: Node }).parse(await askGh(args, place, gate)).data;
  return { url: node.repository?.url ?? node.url ?? "", branch: node.name };
}

async function pullsInBranchMove(
  move: Extract<Attempt, { kind: "branch" }>,
  place: Place,
  gate: Gate,
): Promise<PrRef[]> {
  const { github, signal } = gate;
  const node = "node" in move.repo ? await nodeOf(move.repo.node, move.repo.host, place, gate) : undefined;
  const repo = "path" in move.repo ? await repoOf(move.repo, place, gate) : await repoAt(node?.url ?? "", place);
  // gh fills this placeholder in.
  const current = (await run("git", ["branch", "--show-current"], place)).stdout.trim();
  const [base = "", head = ""] = [move.base ?? node?.branch, move.head].map((name) =>
    name?.replace(/^refs\/heads\//, "").replace("{branch}", current),
  );
  const pulls = await pullsLandingOn(github, repo, base, { signal });
  const carried = pulls.length ? await commitsAhead(github, repo, { base, head }, { signal }) : [];
  return pulls
    .filter(
      (pull) => [head, ...carried].includes(pull.headRefOid) || (!pull.isCrossRepository && pull.headRefName === head),
    )
    .map(({ number }) => ({ ...repo, number }));
}

/** The PRs that an attempt would merge. Throws if that cannot be told. */
export async function targetsOf(gate: Gate, attempt: Placed): Promise<PrRef[]> {
  const { place } = attempt;
  switch (attempt.kind) {
    case "pr": {
      const { selector, repo } = attempt;
      if (selector?.startsWith("https://")) return [parsePrUrl(selector)];
      const args = [
        "pr",
        "view",
        "--json=url",
        ...(repo ? [`--repo=${repo}`] : []),
        ...(selector ? ["--", selector] : []),
      ];
      return [parsePrUrl(z.object({ url: z.string() }).parse(await askGh(args, place, gate)).url)];
    }
    case "rest":
      return [{ ...(await repoOf(attempt.repo, place, gate)), number: attempt.number }];
    case "node":
      return [parsePrUrl((await nodeOf(attempt.id, attempt.host, place, gate)).url)];
    case "branch":
      return pullsInBranchMove(attempt, place, gate);
    case "push":
      return pullsInPush(gate, attempt, place);
    default:
      return [];
  }
}
