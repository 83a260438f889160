import { Readable } from "node:stream";
import { merge, Refusal, rerun, updateBranch } from "./actions.ts";
import { type Check, checkUrl, isFinished, isPassing, latestChecks, runUrl, suiteState } from "./commit.ts";
import type { Pull } from "./pull.ts";
import type { Repo } from "./repo.ts";
import { mergeability } from "./views/pull.ts";
import { type Call, type Json, json } from "./wire.ts";

export const LOG_HOST = "results.actions.githubusercontent.com";

type Context = { repo: Repo; by: string; id: string; body: Json };

function found<T>(value: T | undefined | null): T {
  if (!value) throw new Refusal(404, "Not Found");
  return value;
}

const suites = (repo: Repo) => [...repo.commits.values()].flatMap((commit) => commit.suites);
const checks = (repo: Repo) => suites(repo).flatMap((suite) => suite.checks);
const pullOf = ({ repo, id }: Context) => found(repo.pulls.find((pull) => `${pull.number}` === id));
const checkOf = ({ repo, id }: Context) => found(checks(repo).find((check) => `${check.id}` === id));
const runOf = ({ repo, id }: Context) => found(suites(repo).find((suite) => `${suite.runId}` === id));

function progress(state: string) {
  const word = state.toLowerCase();
  return isFinished(state) ? { status: "completed", conclusion: word } : { status: word, conclusion: null };
}

function repoJson(repo: Repo) {
  const { name, fullName, url, defaultBranch, archived } = repo;
  const names = { node_id: repo.id, name, full_name: fullName, owner: { login: repo.owner } };
  return { ...names, html_url: url, private: repo.private, archived, default_branch: defaultBranch };
}

function pullJson(pull: Pull) {
  const { mergeable, mergeStateStatus } = mergeability(pull);
  return {
    node_id: pull.id,
    number: pull.number,
    title: pull.title,
    html_url: pull.url,
    state: pull.state === "OPEN" ? "open" : "closed",
    draft: pull.draft,
    merged: pull.state === "MERGED",
    merged_at: pull.state === "MERGED" ? new Date(pull.ended?.at ?? 0) : null,
    merge_commit_sha: pull.ended?.mergeOid ?? null,
    mergeable: mergeable === "UNKNOWN" ? null : mergeable === "MERGEABLE",
    mergeable_state: mergeStateStatus.toLowerCase(),
    maintainer_can_modify: pull.maintainerCanModify && pull.headRepo !== pull.repo,
    user: { login: pull.author },
    head: { ref: pull.branch, sha: pull.headOid, repo: repoJson(pull.headRepo) },
    base: { ref: pull.base, sha: pull.baseOid, repo: repoJson(pull.repo) },
  };
}

function jobJson(check: Check) {
  const { id, name, suite, steps = [] } = check;
  return {
    id,
    name,
    run_id: suite.runId,
    run_attempt: suite.attempt,
    workflow_name: suite.workflow,
    head_sha: suite.commit.oid,
    html_url: checkUrl(check),
    ...progress(check.state),
    steps: steps.map((step, index) => ({ name: step.name, number: index + 1, ...progress(step.state) })),
  };
}

function mergeRoute(context: Context, via: "rest" | "async") {
  const { by, body } = context;
  return merge(pullOf(context), { by, via, pinned: body.sha, method: body.merge_method?.toUpperCase() });
}

/** Routes under /repos/OWNER/NAME. `*` is the id. */
const routes: Record<string, (context: Context) => Response> = {
  "GET ": ({ repo }) => json(repoJson(repo)),
  "GET /pulls/*": (context) => json(pullJson(pullOf(context))),
  "PUT /pulls/*/merge": (context) => json({ sha: mergeRoute(context, "rest"), merged: true, message: "Merged" }),
  "PUT /pulls/*/merge-async": (context) =>
    json({ status: "merged", details: { sha: mergeRoute(context, "async") } }, 202),
  "PUT /pulls/*/update-branch": (context) => {
    updateBranch(pullOf(context), { by: context.by, via: "rest", pinned: context.body.expected_head_sha });
    return json({ message: "Updating pull request branch.", url: pullOf(context).url }, 202);
  },
  "GET /commits/*/pulls": ({ repo, id }) => {
    const commit = repo.find(id);
    if (!commit) throw new Refusal(422, `No commit found for SHA: ${id}`);
    return json(repo.pulls.filter((pull) => pull.commits.includes(commit)).map(pullJson));
  },
  "GET /collaborators/*/permission": ({ repo, id, by }) => {
    if (!repo.canWrite(by)) throw new Refusal(403, "Must have push access to view collaborator permission.");
    const role = repo.permission(id)?.toLowerCase() ?? "none";
    const permission = { maintain: "write", triage: "read" }[role] ?? role;
    return json({ permission, role_name: role, user: { login: id } });
  },
  "GET /compare/**": ({ repo, id }) => {
    const [base = "", head = ""] = id.split("...").map((name) => found(repo.find(name)).oid);
    const { aheadBy, behindBy, commits } = repo.compare(base, head);
    const status = [aheadBy ? "ahead" : "identical", aheadBy ? "diverged" : "behind"][Math.sign(behindBy)];
    return json({ status, ahead_by: aheadBy, behind_by: behindBy, commits: commits.map((sha) => ({ sha })) });
  },
  "DELETE /git/refs/heads/**": ({ repo, id, by }) => {
    found(repo.canWrite(by) && repo.branches.get(id));
    repo.move(id, undefined, by);
    return new Response(null, { status: 204 });
  },
  "GET /actions/jobs/*": (context) => json(jobJson(checkOf(context))),
  "GET /actions/jobs/*/logs": (context) => {
    const { id, log, state, suite } = checkOf(context);
    found(suite.workflow && log && isFinished(state));
    if (log === "expired") throw new Refusal(410, "Gone");
    return new Response(null, { status: 302, headers: { location: `https://${LOG_HOST}/${id}?sig=signed` } });
  },
  "GET /check-runs/*/annotations": (context) =>
    json(
      (checkOf(context).annotations ?? []).map(({ path, line, message, level = "failure", title = null }) => {
        return { path, start_line: line, end_line: line, annotation_level: level.toLowerCase(), title, message };
      }),
    ),
  "GET /actions/runs/*": (context) => {
    const suite = runOf(context);
    const run = { id: suite.runId, name: suite.workflow, event: suite.event, run_attempt: suite.attempt };
    return json({ ...run, head_sha: suite.commit.oid, html_url: runUrl(suite), ...progress(suiteState(suite)) });
  },
  "GET /actions/runs/*/jobs": (context) => {
    const jobs = latestChecks(runOf(context)).map(jobJson);
    return json({ total_count: jobs.length, jobs });
  },
  "POST /actions/runs/*/rerun": (context) => rerunRoute(context, () => true),
  "POST /actions/runs/*/rerun-failed-jobs": (context) => rerunRoute(context, (check) => !isPassing(check.state)),
  "POST /actions/jobs/*/rerun": (context) => {
    const check = checkOf(context);
    rerun(check.suite, [check], context.by);
    return json({}, 201);
  },
};

function rerunRoute(context: Context, wanted: (check: Check) => boolean): Response {
  const suite = runOf(context);
  rerun(suite, latestChecks(suite).filter(wanted), context.by);
  return json({}, 201);
}

export function serveRest({ github, log, host, path, body }: Call): Response {
  const by = log.login as string;
  if (path === "/" || path === "") return json({});
  if (path === "/meta") return json({ installed_version: "3.14.0" });
  if (path === "/user") return json({ login: by, type: "User" });
  const [, fullName = "", rest = ""] = /^\/repos\/([^/]+\/[^/]+)(.*)$/.exec(path) ?? [];
  for (const [pattern, handle] of Object.entries(fullName ? routes : {})) {
    const source = pattern.replace(/\*+/, (stars) => (stars === "*" ? "([^/]+)" : "(.+)"));
    const match = new RegExp(`^${source}$`).exec(`${log.method} ${rest}`);
    if (!match) continue;
    try {
      const repo = found(github.find(host, fullName));
      found(repo.permission(by));
      return handle({ repo, by, id: decodeURIComponent(match[1] ?? ""), body: JSON.parse(body.toString() || "{}") });
    } catch (error) {
      if (error instanceof Refusal) return json({ message: error.message, status: `${error.status}` }, error.status);
      throw error;
    }
  }
  github.unmodelled.push(`${log.method} ${path}`);
  return json({ message: `The simulator does not model ${log.method} ${path}` }, 501);
}

export function serveLog({ github, path }: Call): Response {
  const log = github.repos.flatMap(checks).find((check) => `/${check.id}` === path)?.log;
  if (!log) return new Response("Not Found", { status: 404 });
  const body = typeof log === "string" ? log : Readable.toWeb(Readable.from(log(), { objectMode: false }));
  return new Response(body as BodyInit, { headers: { "content-type": "text/plain" } });
}
