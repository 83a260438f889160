import { Refusal } from "../actions.ts";
import {
  ACTIONS_APP,
  type Check,
  CLAUDE_APP,
  type Commit,
  checkUrl,
  isFinished,
  isPassing,
  latestChecks,
  runUrl,
  type Status,
  type Suite,
  suiteState,
} from "../commit.ts";
import { requiredChecks } from "../rules.ts";
import type { Json } from "../wire.ts";
import { lazy, time, type View, type Viewer } from "./common.ts";
import { pullView } from "./pull.ts";
import { repoView } from "./repo.ts";

const APPS: Record<number, string[]> = {
  [ACTIONS_APP]: ["GitHub Actions", "github-actions"],
  [CLAUDE_APP]: ["Claude", "claude"],
};

function progress(state: string) {
  return isFinished(state) ? { status: "COMPLETED", conclusion: state } : { status: state, conclusion: null };
}

function isRequired({ repo }: Commit, name: string, app?: number) {
  return ({ pullRequestNumber, pullRequestId }: Json) => {
    const pull = repo.pulls.find((it) => it.number === pullRequestNumber || it.id === pullRequestId);
    if (!pull) throw new Refusal(422, "A pull request ID or pull request number is required.");
    return requiredChecks(pull.rules).some((it) => it.context === name && (it.app ?? app) === app);
  };
}

function filtered(suite: Suite, filter: Json): Check[] {
  suite.commit.repo.github.expectOnly("the filter", filter, "checkType checkName conclusions");
  return (filter.checkType === "LATEST" ? latestChecks(suite) : suite.checks).filter(
    ({ name, state }) => name === (filter.checkName ?? name) && (filter.conclusions?.includes(state) ?? true),
  );
}

function suiteView(suite: Suite, viewer: Viewer): View {
  const { workflow, app, commit } = suite;
  const times = { createdAt: time(suite.at), updatedAt: time(suite.at) };
  const workflowId = [...(workflow ?? "")].reduce((hash, letter) => (hash * 31 + letter.charCodeAt(0)) % 1e9, 7);
  const [name, slug] = APPS[app] ?? [`App ${app}`, `app-${app}`];
  return {
    id: `CS_${suite.id}`,
    databaseId: suite.id,
    url: `${commit.repo.url}/commit/${commit.oid}/checks?check_suite_id=${suite.id}`,
    ...progress(suiteState(suite)),
    ...times,
    app: { id: `A_${app}`, databaseId: app, name, slug },
    commit: () => commitView(commit, viewer),
    checkRuns: ({ filterBy }) => lazy(filtered(suite, filterBy ?? {}), (check) => checkView(check, viewer)),
    workflowRun: workflow && {
      id: `WFR_${suite.runId}`,
      databaseId: suite.runId,
      url: runUrl(suite),
      event: suite.event,
      runAttempt: suite.attempt,
      runNumber: 1,
      ...times,
      workflow: { id: `W_${workflowId}`, databaseId: workflowId, name: workflow },
    },
  };
}

function checkView(check: Check, viewer: Viewer): View {
  const { id, name, suite, state, title, summary, text, steps = [], annotations = [] } = check;
  const url = `${suite.commit.repo.url}/runs/${id}`;
  return {
    __typename: "CheckRun",
    id: `CR_${id}`,
    databaseId: id,
    name,
    title,
    summary,
    text,
    ...progress(state),
    url,
    permalink: url,
    detailsUrl: checkUrl(check),
    startedAt: state === "QUEUED" ? null : time(check.at),
    completedAt: isFinished(state) ? time(check.endedAt ?? check.at) : null,
    isRequired: isRequired(suite.commit, name, suite.app),
    checkSuite: () => suiteView(suite, viewer),
    steps: () => steps.map((step, index) => ({ name: step.name, number: index + 1, ...progress(step.state) })),
    annotations: () =>
      annotations.map(({ line, level = "FAILURE", ...rest }) => {
        return { ...rest, annotationLevel: level.toUpperCase(), location: { start: { line }, end: { line } } };
      }),
  };
}

function statusView(commit: Commit, { id, context, state, url, description, at }: Status): View {
  const fields = { context, state, description, targetUrl: url, createdAt: time(at), updatedAt: time(at) };
  return { __typename: "StatusContext", id: `SC_${id}`, ...fields, isRequired: isRequired(commit, context) };
}

function counts(rows: { state: string }[]) {
  const states = rows.map((row) => row.state);
  return [...new Set(states)].sort().map((state) => ({ state, count: states.filter((it) => it === state).length }));
}

export function rollupView(commit: Commit, viewer: Viewer): View | null {
  const { checks, statuses } = commit;
  const states = [...checks, ...statuses].map((row) => row.state);
  if (states.length === 0) return null;
  const failed = states.some((state) => isFinished(state) && !isPassing(state));
  return {
    id: `SCR_${commit.oid}`,
    state: failed ? "FAILURE" : states.every(isPassing) ? "SUCCESS" : "PENDING",
    commit: () => commitView(commit, viewer),
    contexts: () => ({
      items: [...lazy(checks, (it) => checkView(it, viewer)), ...lazy(statuses, (it) => statusView(commit, it))],
      checkRunCount: checks.length,
      checkRunCountsByState: () => counts(checks),
      statusContextCount: statuses.length,
      statusContextCountsByState: () => counts(statuses),
    }),
  };
}

export function commitView(commit: Commit, viewer: Viewer): View {
  const { repo, oid, message } = commit;
  const [messageHeadline, ...body] = message.split("\n");
  return {
    __typename: "Commit",
    id: `C_${repo.id}_${oid}`,
    oid,
    abbreviatedOid: oid.slice(0, 7),
    url: `${repo.url}/commit/${oid}`,
    message,
    messageHeadline,
    messageBody: body.join("\n").trim(),
    committedDate: time(commit.at),
    authoredDate: time(commit.at),
    authors: [],
    signature: commit.signed ? { __typename: "GpgSignature", isValid: true, state: "VALID" } : null,
    repository: () => repoView(repo, viewer),
    parents: () => lazy(commit.parents, (parent) => commitView(repo.commit(parent), viewer)),
    history: (filter) => lazy(repo.log(oid, filter), (it) => commitView(it, viewer)),
    changedFilesIfAvailable: () => commit.changes.length,
    statusCheckRollup: () => rollupView(commit, viewer),
    checkSuites({ filterBy = {} }) {
      repo.github.expectOnly("the filter", filterBy, "checkName");
      const suites = commit.suites.filter((suite) => !filterBy.checkName || filtered(suite, filterBy).length);
      return lazy(suites, (suite) => suiteView(suite, viewer));
    },
    associatedPullRequests: () =>
      repo.pulls
        .filter((pull) => pull.ended?.mergeOid === oid || pull.commits.includes(commit))
        .map((pull) => pullView(pull, viewer)),
  };
}
