// The ways in which a PR gets on the list: by its URL, as one of the user's own, or by following.
import { setImmediate } from "node:timers/promises";
import * as z from "zod";
import { parseJson, readText, writePrivate } from "../core/files.ts";
import { signedInHosts } from "../core/github/hosts.ts";
import { type OwnPr, readMine } from "../core/github/mine.ts";
import { supervisorPaths } from "../core/launch/address.ts";
import { stopFollowing } from "../core/launch/stop.ts";
import { type PrRef, parsePrUrl, prKey, prUrl, shownUrl, slugOf } from "../core/pr.ts";
import { BLOCKERS, type ModelChoice } from "../core/repair/repairer.ts";
import { messageOf, oneLine } from "../core/text.ts";
import { type AddedBy, objection } from "../core/watch/controls.ts";
import type { Decision } from "../core/watch/questions.ts";
import { Options } from "../core/watch/record.ts";
import { isInScope, Scope } from "../core/watch/scope.ts";
import type { Watch } from "../core/watch/watch.ts";
import type { Watches } from "../core/watch/watches.ts";
import type { Added, Following, MyPrs } from "./view.ts";

const MAX_WATCHES = 500;
const ADDS_AT_ONCE = 20;
const FOLLOW_MS = 60_000;
// A new PR is among the last updated, so one page finds it.
const ONE_PAGE = 100;

/** The gh login for each host. A host without one uses the token in the environment. */
const Accounts = z.record(z.string(), z.string().optional());
type Accounts = z.infer<typeof Accounts>;
const Followed = Options.extend({ scope: Scope.prefault({}), accounts: Accounts.optional() });

interface How {
  by: AddedBy;
  /** Following has its own. */
  options?: Partial<Options>;
  /** Says what each watch would do next, and does none of it. */
  dryRun?: boolean;
  accounts?: Accounts;
}

function takesRoom({ record }: Watch): boolean {
  return record.supervised && (record.state === "active" || record.state === "stopped");
}

function describe(step: Decision): string {
  if (step.kind === "rest") {
    if (step.phase.reason === "quiet") return step.phase.text;
    const verb = {
      needs_you: "Would ask you: ",
      waiting: "Would wait: ",
      ready: "Would tell you: ",
      working: "",
      done: "",
    };
    return verb[step.phase.kind] + step.phase.text;
  }
  if (step.kind === "repair") return `Would start a model turn on ${BLOCKERS[step.blocker].words}`;
  return {
    update: "Would merge the base into it",
    rerun: "Would re-run the failed jobs",
    restack: "Would resolve the merge conflicts, by git alone or with a model turn",
    merge: "Would merge it",
    retarget: "Would move it to its merged parent's base",
    request_review: "Would request the review again",
    arm: "Would turn auto-merge on again",
    disarm: "Would turn auto-merge off",
  }[step.kind];
}

export class Adder {
  /** What went wrong in the last look for the user's PRs. */
  problems: string[] = [];
  readonly #watches: Watches;
  readonly #model: () => ModelChoice | undefined;
  readonly #file: string;
  #followed?: z.infer<typeof Followed>;
  #timer?: NodeJS.Timeout;

  constructor(watches: Watches, model: () => ModelChoice | undefined) {
    this.#watches = watches;
    this.#model = model;
    this.#file = supervisorPaths(watches.agentDir).follow;
    const text = readText(this.#file);
    this.#followed = Followed.safeParse(parseJson(text ?? "")).data;
    if (this.#followed) this.#schedule(0);
    else if (text !== undefined) this.problems = [`${this.#file} is damaged, so following is off. Turn it on again.`];
  }

  get following(): Following | undefined {
    const { accounts: _, ...following } = this.#followed ?? { accounts: undefined };
    return this.#followed && (following as Following);
  }

  /** One result for each URL, in the order given. */
  async add(urls: string[], how: How): Promise<Added[]> {
    const { github } = this.#watches.host;
    const hosts = new Map<string, Promise<boolean>>();
    const parse = async (url: string): Promise<PrRef> => {
      const ref = parsePrUrl(url);
      hosts.set(ref.host, hosts.get(ref.host) ?? github.knows(ref.host));
      if (await hosts.get(ref.host)) return ref;
      throw new Error(`gh is not signed in to ${ref.host}. If it is a GitHub, run \`gh auth login -h ${ref.host}\`.`);
    };
    const parsed = await Promise.all(urls.map((url) => parse(url).catch((error: Error) => error)));
    const refs = parsed.flatMap((ref) => (ref instanceof Error ? [] : ref));
    const accounts = how.accounts ?? (await this.#accountsOn([...new Set(refs.map(({ host }) => host))]));
    const opened = await this.#watches.open(refs, how.by === "person", (host) => github.as(host, accounts[host]));

    const results: Added[] = [];
    for (const [index, ref] of parsed.entries()) {
      // Each add waits for the disk, and hundreds in a row would stall the open tabs.
      if (index % ADDS_AT_ONCE === 0) await setImmediate();
      const input = shownUrl(urls[index] ?? "", 300);
      try {
        const watch = ref instanceof Error ? ref : (opened.shift() as Watch | Error);
        if (watch instanceof Error) throw watch;
        results.push(await this.#watches.control(watch, () => this.#addOne(watch, input, { ...how, accounts })));
      } catch (error) {
        results.push({ input, outcome: "refused", error: messageOf(error) });
      }
    }
    return results;
  }

  async listMine(): Promise<MyPrs> {
    const { prs, omitted } = await this.#read(MAX_WATCHES);
    const view = ({ ref, title, isDraft, updatedAt }: OwnPr) => ({
      ...{ id: prKey(ref), url: prUrl(ref), repository: slugOf(ref), number: ref.number },
      ...{ title: oneLine(title), isDraft, updatedAt, watched: Boolean(this.#watches.named(ref)?.isListed) },
    });
    return { prs: prs.map(view), omitted };
  }

  /** Following stays as it is. With `onlyNew`, so do the options of the watches that are there already. */
  async addMine({ scope, onlyNew, ...how }: Omit<How, "by"> & { scope: Scope; onlyNew?: boolean }): Promise<Added[]> {
    // One page past the limit, so that those left out are refused aloud.
    const { prs } = await this.#read(MAX_WATCHES + ONE_PAGE);
    const { scope: followed = Scope.parse({}), ...options } = this.following ?? {};
    const isFollowed = ({ ref }: OwnPr) => !this.#watches.named(ref)?.isListed && isInScope(followed, ref);
    // A PR that following would have added a moment later gets following's options here too.
    const soon = await this.#addOwn(prs.filter(isFollowed), scope, {
      ...how,
      by: "mine",
      options: { ...options, ...how.options },
    });
    const rest = prs.filter((pr) => !soon.some(({ input }) => input === prUrl(pr.ref)));
    return [...(await this.#addOwn(rest, scope, { ...how, by: "mine", ...(onlyNew && { options: {} }) })), ...soon];
  }

  async follow(following: Following | undefined): Promise<Added[]> {
    if (!following) {
      stopFollowing(this.#watches.agentDir);
      this.close();
      this.problems = [];
      return [];
    }
    const { scope } = following;
    const accounts = await this.#accountsOn(await signedInHosts(this.#watches.host.github.env));
    const { prs } = await this.#read(MAX_WATCHES + ONE_PAGE, accounts);
    writePrivate(this.#file, JSON.stringify({ ...following, accounts }));
    this.#followed = { ...following, accounts };
    this.#schedule(FOLLOW_MS);
    // A watch that is there already keeps its own options.
    const isNew = ({ ref }: OwnPr) => !this.#watches.named(ref)?.isListed;
    const [fresh, known] = [prs.filter(isNew), prs.filter((pr) => !isNew(pr))];
    const kept = await this.#addOwn(known, scope, { by: "mine", accounts });
    return [...kept, ...(await this.#addOwn(fresh, scope, { by: "follow", accounts }))];
  }

  /** Changes what new PRs get. It adds and resumes nothing, so it works while GitHub is down. */
  setOptions(options: Partial<Options>): void {
    if (!this.#followed) throw new Error("Your PRs are not being followed.");
    const followed = { ...this.#followed, ...options };
    writePrivate(this.#file, JSON.stringify(followed));
    this.#followed = followed;
  }

  close(): void {
    this.#followed = undefined;
    clearTimeout(this.#timer);
  }

  async #addOne(watch: Watch, input: string, { by, options = {}, dryRun, accounts }: How): Promise<Added> {
    const account = accounts?.[watch.record.ref.host];
    if (dryRun) {
      const step = await watch.preview(Options.parse({ ...(takesRoom(watch) && watch.options), ...options }));
      return { input, outcome: "dry_run", next: describe(step) };
    }
    const outcome = watch.phase ? "watched" : watch.isListed ? "restarted" : "added";
    if (!takesRoom(watch) && this.#watches.listed.filter(takesRoom).length >= MAX_WATCHES) {
      throw new Error(`The limit is ${MAX_WATCHES} watches. Remove some, then add the rest.`);
    }
    const given = by === "follow" ? this.#optionsForFollowed(watch) : options;
    await watch.add({ by, options: given, model: this.#model(), account });
    return { input, outcome, id: watch.id, merge: watch.options.merge };
  }

  /** As they are now, since the user can have changed them while GitHub was asked. */
  #optionsForFollowed({ phase }: Watch): Partial<Options> {
    if (!this.#followed) throw new Error("Your PRs are no longer being followed.");
    // Under a new name, following can meet a PR that is already watched.
    return phase ? {} : Options.parse(this.#followed);
  }

  /** Leaves out, without a word, what the user has stopped or removed. */
  async #addOwn(prs: OwnPr[], scope: Scope, how: How): Promise<Added[]> {
    const isWanted = ({ ref }: OwnPr) => {
      const watch = this.#watches.named(ref);
      return isInScope(scope, ref) && (!watch || (watch.phase ? how.by === "mine" : !objection(watch.record, how.by)));
    };
    const added = await this.add(
      prs.filter(isWanted).map(({ ref }) => prUrl(ref)),
      how,
    );
    // One that was stopped under an old name is recognised only in the adding.
    return added.filter(
      (it) => it.outcome !== "refused" || prs.some((pr) => prUrl(pr.ref) === it.input && isWanted(pr)),
    );
  }

  async #accountsOn(hosts: string[]): Promise<Accounts> {
    const { github } = this.#watches.host;
    return Object.fromEntries(await Promise.all(hosts.map(async (host) => [host, await github.account(host)])));
  }

  /** One host that fails does not hide the PRs on another. */
  async #read(most: number, given?: Accounts): Promise<{ prs: OwnPr[]; omitted: number }> {
    const { github } = this.#watches.host;
    const hosts = await signedInHosts(github.env);
    const accounts = given ?? (await this.#accountsOn(hosts));
    const results = await Promise.allSettled(
      hosts.map((host) => readMine(github.as(host, accounts[host]), host, most)),
    );
    const lists = results.flatMap((result) => (result.status === "fulfilled" ? result.value : []));
    const errors = results.flatMap((result) => (result.status === "rejected" ? messageOf(result.reason) : []));
    if (!lists.length) throw new Error(errors.join("\n"));
    this.problems = errors.map((error) => `Some of your PRs could not be listed. ${error}`);
    if (!this.#followed) this.#schedule(FOLLOW_MS);
    return { prs: lists.flatMap(({ prs }) => prs), omitted: lists.reduce((sum, { omitted }) => sum + omitted, 0) };
  }

  /** Without following no later look would end the last one's problems, so they are dropped instead. */
  #schedule(ms: number): void {
    clearTimeout(this.#timer);
    if (this.#followed) this.#timer = setTimeout(() => this.#look().finally(() => this.#schedule(FOLLOW_MS)), ms);
    else this.#timer = setTimeout(() => this.problems.splice(0), ms).unref();
  }

  async #look(): Promise<void> {
    try {
      const { prs } = await this.#read(ONE_PAGE, this.#followed?.accounts);
      if (!this.#followed) return;
      const { scope, accounts } = this.#followed;
      const added = await this.#addOwn(prs, scope, { by: "follow", accounts });
      if (!this.#followed) return;
      const errors = new Set(added.flatMap((result) => (result.outcome === "refused" ? result.error : [])));
      this.problems.push(...[...errors].slice(0, 3).map((error) => `A PR of yours was not added. ${error}`));
    } catch (error) {
      if (this.#followed) this.problems = [`Your new PRs are not being found. ${messageOf(error)}`];
    }
  }
}
