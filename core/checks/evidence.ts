import type { GitHub } from "../github/client.ts";
import { type Check, judgeChecks } from "../readiness/checks.ts";
import type { Facts } from "../readiness/facts.ts";
import { clip, messageOf, oneLine, plain } from "../text.ts";
import { commitOf, type Found, findCauses, stemOf } from "./causes.ts";
import { type CommitChecks, readCommitChecks } from "./commits.ts";
import type { Digest } from "./digest.ts";
import { excerpts, type Ranked } from "./excerpt.ts";
import { type Cause, type JobDetails, readJob } from "./jobs.ts";
import { hash, stable } from "./lines.ts";
import { type Annotation, readFailedSteps } from "./logs.ts";

/** Leaves room for the fence within 16 KB. */
export const EVIDENCE_BYTES = 15_800;
/** Further failures are only named. */
const MAX_DETAILED = 8;
/** The rank of a line that is shown before any other. */
const ALWAYS = -1;

const CAUSES: Record<Cause, string | undefined> = {
  error: undefined,
  timeout: "It ran out of time. The end of its log shows what it was doing.",
  cancelled: "It was stopped before it had a result of its own.",
  billing: "GitHub did not start it, because of the account's billing.",
};

type Unplaced = Omit<Ranked, "order">;

export function checkLine({ name, result, id, runId, url, inQueue }: Check): string {
  const where = `${inQueue ? " in the merge queue" : ""}${runId && id ? ` (job ${id})` : ""}`;
  return `${oneLine(name, 120)}: ${result}${where} ${oneLine(url ?? "")}`.trim();
}

function listed(label: string, checks: Check[], bytes: number): string {
  return clip(`${label}: ${checks.map((check) => checkLine({ ...check, url: undefined })).join(", ")}`, bytes);
}

/** Lines that lose rank by `step` each, so that the first, which has the label, is the last to go. */
function labelled(label: string, lines: string[], rank: number, step: number): Unplaced[] {
  return lines.map((line, index) => ({ text: (index ? "" : label) + clip(line, 500), rank: rank + index * step }));
}

function annotationLines(annotations: Annotation[], hasLog: boolean): Unplaced[] {
  const texts = (isFailure: boolean) =>
    annotations
      .filter(({ message }) => !message?.startsWith("Process completed with exit code"))
      .filter((note) => (note.annotation_level === "failure") === isFailure)
      .map(({ path, start_line, annotation_level, message }) =>
        oneLine(`${path}:${start_line ?? 1}: ${annotation_level}: ${message}`, hasLog ? 250 : 450),
      );
  // A log repeats its job's annotations, though without their files.
  const step = hasLog ? 2 : 0.2;
  return [...labelled("Annotations:\n", texts(true), 2, step), ...labelled("Warnings:\n", texts(false), 14, step)];
}

/** The failed step's command and the lines of its log, under what `head` says. */
export function withLog(head: Unplaced[], log: Digest | string | undefined): Ranked[] {
  const intro =
    typeof log === "object"
      ? [
          ...labelled("Its command: ", log.command, 0, 1.5),
          { text: `From its log of ${log.total} lines:`, rank: ALWAYS },
        ]
      : labelled("Its log could not be read: ", log ? [log] : [], ALWAYS, 0);
  const placed = [...head, ...intro].map((line, index, all) => ({ ...line, order: index - all.length }));
  return [...placed, ...(typeof log === "object" ? log.lines : [])];
}

/** Jobs with the same errors, as in a matrix, are one failure. */
function groupAlike(found: Found[]): { first: Found; alike: Check[] }[] {
  const groups = new Map<unknown, { first: Found; alike: Check[] }>();
  for (const one of found) {
    const key = one.job.errors.length ? hash(one.job.errors) : one;
    const group = groups.get(key);
    if (group) group.alike.push(one.check);
    else groups.set(key, { first: one, alike: [] });
  }
  return [...groups.values()];
}

/** Jobs of one matrix that fail almost alike spend their room on what differs. */
function demoteRepeats(sections: { check: Check; lines: Ranked[] }[]): Ranked[][] {
  const shown = new Set<string>();
  return sections.map(({ check, lines }) => {
    const keyOf = ({ text }: Ranked) => `${stemOf(check.name)} ${stable(text.replace(/^\d+: /, ""))}`;
    const isRepeat = (line: Ranked) => line.order > 0 && shown.has(keyOf(line));
    const ranked = lines.map((line) => (isRepeat(line) ? { ...line, rank: line.rank + 16 } : line));
    for (const line of lines) shown.add(keyOf(line));
    return ranked;
  });
}

/**
 * What the failing checks say, or the jobs behind them. A part that cannot be read is left out or named, so this rejects
 * only on cancelling.
 */
export async function checkEvidence(
  github: GitHub,
  facts: Facts,
  signal?: AbortSignal,
  failing?: Check[],
): Promise<string> {
  const { ref } = facts;
  const asked = failing ?? judgeChecks(facts).checks.filter((check) => check.counts && check.state === "failing");
  const details = new Map<Check, JobDetails>();
  const commits = new Map<string, Promise<CommitChecks | undefined>>();

  async function job(check: Check) {
    const read = await readJob(github, ref, check, (error) => oneLine(messageOf(error)), signal);
    details.set(check, read);
    return read.job;
  }

  function checksBeside(check: Check) {
    const oid = commitOf(facts, check);
    const read = commits.get(oid) ?? readCommitChecks(github, ref, oid, { signal }).catch(() => undefined);
    commits.set(oid, read);
    return read;
  }

  async function describe({ check, job: { cause } }: Found, alike: Check[]) {
    const { id, runId } = check;
    const { annotations = [], log } = details.get(check) ?? {};
    const steps = id && runId ? await readFailedSteps(github, ref, id, { signal }).catch(() => []) : [];
    const full = id && !runId ? (await checksBeside(check))?.checks.find((other) => other.id === id) : undefined;
    const summary = plain([...new Set([check.summary, full?.summary])].join("\n")).split("\n");
    const title = [
      `Check ${checkLine(check)}`,
      alike.length > 0 && listed("With the same errors", alike, 1500),
      CAUSES[cause],
      steps.length > 0 && `Failed step: ${oneLine(steps.join(", "))}`,
    ];
    const head = [
      ...title.flatMap((text) => (text ? { text, rank: ALWAYS } : [])),
      ...labelled("Summary: ", summary.filter(Boolean), 0, log ? 2 : 0.2),
      ...annotationLines(annotations, typeof log === "object"),
    ];
    return { check, lines: withLog(head, log) };
  }

  const found = await findCauses(facts, asked, { job, checksBeside });
  const groups = groupAlike(found).sort(
    (a, b) => Number(!a.first.job.errors.length) - Number(!b.first.job.errors.length),
  );
  const sections = await Promise.all(groups.slice(0, MAX_DETAILED).map(({ first, alike }) => describe(first, alike)));
  signal?.throwIfAborted();

  const rest = groups.slice(MAX_DETAILED).flatMap(({ first, alike }) => [first.check, ...alike]);
  const followed = asked.filter(({ id, name }) => !found.some(({ check }) => check.id === id && check.name === name));
  const notes = [
    ...(rest.length ? [listed(`${rest.length} more fail`, rest, 2000)] : []),
    ...(followed.length ? [listed("Failed only because of the jobs above", followed, 600)] : []),
  ];
  const room = EVIDENCE_BYTES - Buffer.byteLength(notes.join("\n\n")) - 2 * sections.length;
  return [...excerpts(demoteRepeats(sections), room), ...notes].join("\n\n");
}
