import { Readable } from "node:stream";
import { comment, edit, merge, Refusal, requestReviews, rerun, updateBranch } from "./actions.ts";
import {
  type Check,
  type Commit,
  checkUrl,
  isFinished,
  isPassing,
  latestChecks,
  runUrl,
  type Suite,
  suiteState,
} from "./commit.ts";
import { type Change, countLines } from "./history.ts";
import type { Pull } from "./pull.ts";
import type { Repo } from "./repo.ts";
import { mergeability } from "./views/pull.ts";
import { type Call, type Json, json } from "./wire.ts";

export const LOG_HOST = "results.actions.githubusercontent.com";

type Context = { repo: Repo; by: string; id: string; body: Json; query: Record<string, string> };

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
    body: pull.body || null,
    labels: pull.labels.map((name) => ({ name })),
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
    run_attempt: check.attempt,
    started_at: new Date(check.at),
    completed_at: isFinished(check.state) ? new Date(check.endedAt ?? check.at) : null,
    workflow_name: suite.workflow,
    head_sha: suite.commit.oid,
    html_url: checkUrl(check),
    ...progress(check.state),
    steps: steps.map((step, index) => ({ name: step.name, number: index + 1, ...progress(step.state) })),
  };
}

function runJson(suite: Suite) {
  const { commit, base } = suite;
  const pulls = commit.repo.pulls.filter((pull) => pull.headOid === commit.oid && pull.headRepo === pull.repo);
  return {
    id: suite.runId,
    name: suite.workflow,
    event: suite.event,
    run_attempt: suite.attempt,
    check_suite_id: suite.id,
    created_at: new Date(suite.at),
    head_sha: commit.oid,
    html_url: runUrl(suite),
    ...progress(suiteState(suite)),
    pull_requests: pulls.map((pull) => ({
      number: pull.number,
      head: { ref: pull.branch, sha: pull.headOid },
      base: { ref: pull.base, sha: base ?? pull.baseOid },
    })),
  };
}

function commitJson({ oid, message, at, parents }: Commit) {
  const date = { date: new Date(at) };
  return { sha: oid, commit: { message, author: date, committer: date }, parents: parents.map((sha) => ({ sha })) };
}

function fileJson(change: Change) {
  return { filename: change.path, status: change.status, sha: change.blob, patch: change.patch, ...countLines(change) };
}

function page<T>(items: T[], { query }: Context): T[] {
  const size = Math.min(100, Number(query.per_page ?? 30));
  const start = (Number(query.page ?? 1) - 1) * size;
  return items.slice(start, start + size);
}

function mergeRoute(context: Context, via: "rest" | "async") {
  const { by, body } = context;
  if ((body.merge_action ?? "default") !== "default")
    throw context.repo.github.lacks(`merge_action ${body.merge_action}`);
  const message = { headline: body.commit_title, body: body.commit_message };
  return merge(pullOf(context), { by, via, pinned: body.sha, method: body.merge_method?.toUpperCase(), ...message });
}

/** The body fields that each route models. Any other is an error, never ignored. */
const bodies: Record<string, string> = {
  "PATCH /pulls/*": "title body base state",
  "PUT /pulls/*/merge": "sha merge_method commit_title commit_message",
  "PUT /pulls/*/merge-async": "sha merge_action merge_method commit_title commit_message",
  "PUT /pulls/*/update-branch": "expected_head_sha",
  "POST /pulls/*/requested_reviewers": "reviewers team_reviewers",
  "POST /issues/*/comments": "body",
  "POST /issues/*/labels": "labels",
};

/** Routes under /repos/OWNER/NAME. `*` is the id. */
const routes: Record<string, (context: Context) => Response> = {
  "GET ": ({ repo }) => json(repoJson(repo)),
  "GET /pulls/*": (context) => json(pullJson(pullOf(context))),
  "PATCH /pulls/*": (context) => {
    edit(pullOf(context), { ...context.body, state: context.body.state?.toUpperCase() }, context.by);
    return json(pullJson(pullOf(context)));
  },
  "GET /pulls/*/files": (context) => json(page(pullOf(context).changes, context).map(fileJson)),
  "GET /pulls/*/commits": (context) => json(page(pullOf(context).commits, context).map(commitJson)),
  "POST /pulls/*/requested_reviewers": (context) => {
    const { reviewers = [], team_reviewers: teams = [] } = context.body;
    const wanted = [...reviewers.map((login: string) => ({ login })), ...teams.map((team: string) => ({ team }))];
    requestReviews(pullOf(context), wanted, context.by);
    return json(pullJson(pullOf(context)), 201);
  },
  "POST /issues/*/comments": (context) => {
    const { id, body } = comment(pullOf(context), context.body.body, context.by);
    return json({ id, node_id: `IC_${id}`, body, html_url: `${pullOf(context).url}#issuecomment-${id}` }, 201);
  },
  "POST /issues/*/labels": (context) => {
    edit(pullOf(context), { addLabels: context.body.labels }, context.by);
    return json(pullJson(pullOf(context)).labels);
  },
  "GET /commits": (context) => {
    const { repo, query } = context;
    return json(page(repo.log(found(repo.find(query.sha ?? repo.defaultBranch)).oid, query), context).map(commitJson));
  },
  "GET /commits/*": ({ repo, id }) => {
    const commit = found(repo.find(id));
    return json({ ...commitJson(commit), files: commit.changes.map(fileJson) });
  },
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
    return json({
      status,
      ahead_by: aheadBy,
      behind_by: behindBy,
      total_commits: aheadBy,
      merge_base_commit: commitJson(repo.commit(repo.history.mergeBase(base, head))),
      commits: commits.map((oid) => commitJson(repo.commit(oid))),
      files: repo.changes(base, head).slice(0, 300).map(fileJson),
    });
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
  "GET /actions/runs/*": (context) => json(runJson(runOf(context))),
  "GET /actions/runs/*/jobs": (context) => {
    const jobs = context.query.filter === "all" ? runOf(context).checks : latestChecks(runOf(context));
    return json({ total_count: jobs.length, jobs: page(jobs, context).map(jobJson) });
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

/** An old name answers with a redirect to the repository's number, which keeps the method of a write. */
function moved({ url, log }: Call, repo: Repo): Response {
  const location = url.href.replace(/\/repos\/[^/]+\/[^/?]+/, `/repositories/${repo.id.slice(2)}`);
  return json({ message: "Moved Permanently", url: location }, log.method === "GET" ? 301 : 307, { location });
}

function serveRepo(call: Call, by: string): Response {
  const { github, log, host, path, url } = call;
  const [, fullName, number, rest] = /^\/(?:repos\/([^/]+\/[^/]+)|repositories\/(\d+))(.*)$/.exec(path) ?? [];
  for (const [pattern, handle] of Object.entries(routes)) {
    const source = pattern.replace(/\*+/, (stars) => (stars === "*" ? "([^/]+)" : "(.+)"));
    const match = new RegExp(`^${source}$`).exec(`${log.method} ${rest}`);
    if (!match) continue;
    const numbered = () => github.repos.find((it) => it.host === host && it.id === `R_${number}`);
    const repo = found(fullName ? github.find(host, fullName) : numbered());
    found(repo.permission(by));
    if (fullName && fullName.toLowerCase() !== repo.fullName.toLowerCase()) return moved(call, repo);
    const body = JSON.parse(call.body.toString() || "{}") ?? {};
    github.expectOnly(`${pattern} with`, body, bodies[pattern] ?? "");
    return handle({
      repo,
      by,
      id: decodeURIComponent(match[1] ?? ""),
      body,
      query: Object.fromEntries(url.searchParams),
    });
  }
  throw github.lacks(`${log.method} ${path}`);
}

export function serveRest(call: Call): Response {
  const by = call.log.login as string;
  const plain = { "": {}, "/": {}, "/meta": { installed_version: "3.14.0" }, "/user": { login: by, type: "User" } }[
    call.path
  ];
  try {
    return plain && call.log.method === "GET" ? json(plain) : serveRepo(call, by);
  } catch (error) {
    if (error instanceof Refusal) return json({ message: error.message, status: `${error.status}` }, error.status);
    throw error;
  }
}

export function serveLog({ github, path }: Call): Response {
  const log = github.repos.flatMap(checks).find((check) => `/${check.id}` === path)?.log;
  if (!log) return new Response("Not Found", { status: 404 });
  const body = typeof log === "string" ? log : Readable.toWeb(Readable.from(log(), { objectMode: false }));
  return new Response(body as BodyInit, { headers: { "content-type": "text/plain" } });
}
