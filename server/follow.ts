import { parseJson, readText, writePrivate } from "../core/files.ts";
import { signedInHosts } from "../core/github/hosts.ts";
import { type OwnPr, readMine } from "../core/github/mine.ts";
import { supervisorPaths } from "../core/launch/address.ts";
import { stopFollowing } from "../core/launch/stop.ts";
import { prKey, prUrl } from "../core/pr.ts";
import { messageOf, oneLine } from "../core/text.ts";
import { Options } from "../core/watch/record.ts";
import type { Fleet } from "./supervised.ts";
import type { Added, MyPrs } from "./view.ts";
import { MAX_WATCHES, type Watches } from "./watches.ts";

const FOLLOW_MS = 60_000;
// A new PR is among the last updated, so one page finds it.
const ONE_PAGE = 100;

/** The user's own open PRs: listing them, adding them, and adding new ones as they come. */
export class Mine {
  /** Set while following. */
  following?: Options;
  /** What went wrong in the last look. */
  problems: string[] = [];
  readonly #fleet: Fleet;
  readonly #watches: Watches;
  readonly #file: string;
  #timer?: NodeJS.Timeout;

  constructor(fleet: Fleet, watches: Watches) {
    this.#fleet = fleet;
    this.#watches = watches;
    this.#file = supervisorPaths(fleet.agentDir).follow;
    const text = readText(this.#file);
    this.following = Options.safeParse(parseJson(text ?? "")).data;
    if (this.following) this.#schedule(0);
    else if (text !== undefined) this.problems = [`${this.#file} is damaged, so following is off. Turn it on again.`];
  }

  async list(): Promise<MyPrs> {
    const { prs, omitted } = await this.#read(MAX_WATCHES);
    const view = ({ ref, title, isDraft, updatedAt }: OwnPr) => ({
      ...{ id: prKey(ref), url: prUrl(ref), repository: `${ref.owner}/${ref.repo}`, number: ref.number },
      ...{ title: oneLine(title), isDraft, updatedAt, watched: Boolean(this.#watches.find(prKey(ref))) },
    });
    return { prs: prs.map(view), omitted };
  }

  async add(options: Partial<Options>): Promise<Added[]> {
    // One page past the limit, so that those left out are refused aloud.
    return this.#add((await this.#read(MAX_WATCHES + ONE_PAGE)).prs, options, "mine");
  }

  async follow(options: Options | undefined): Promise<Added[]> {
    const { prs } = options ? await this.#read(MAX_WATCHES + ONE_PAGE) : { prs: [] };
    if (options) writePrivate(this.#file, JSON.stringify(options));
    else {
      stopFollowing(this.#fleet.agentDir);
      this.problems = [];
    }
    this.following = options;
    this.#schedule(FOLLOW_MS);
    // A watch that is there already keeps its own options.
    const isNew = ({ ref }: OwnPr) => !this.#watches.find(prKey(ref));
    const known = await this.#add(
      prs.filter((pr) => !isNew(pr)),
      {},
      "mine",
    );
    return [...known, ...(await this.#add(prs.filter(isNew), options ?? {}, "mine"))];
  }

  close(): void {
    this.following = undefined;
    clearTimeout(this.#timer);
  }

  #add(prs: OwnPr[], options: Partial<Options>, by: "mine" | "follow"): Promise<Added[]> {
    const urls = prs.filter(({ ref }) => this.#watches.wants(ref, by)).map(({ ref }) => prUrl(ref));
    return this.#watches.add(urls, options, by);
  }

  /** One host that fails does not hide the PRs on another. */
  async #read(most: number): Promise<{ prs: OwnPr[]; omitted: number }> {
    const { github } = this.#fleet;
    const results = await Promise.allSettled(signedInHosts(github.env).map((host) => readMine(github, host, most)));
    const lists = results.flatMap((result) => (result.status === "fulfilled" ? result.value : []));
    const errors = results.flatMap((result) => (result.status === "rejected" ? messageOf(result.reason) : []));
    if (!lists.length) throw new Error(errors.join("\n"));
    this.problems = errors.map((error) => `Some of your PRs could not be listed. ${error}`);
    return { prs: lists.flatMap(({ prs }) => prs), omitted: lists.reduce((sum, { omitted }) => sum + omitted, 0) };
  }

  #schedule(ms: number): void {
    clearTimeout(this.#timer);
    if (this.following) this.#timer = setTimeout(() => this.#look().finally(() => this.#schedule(FOLLOW_MS)), ms);
  }

  async #look(): Promise<void> {
    try {
      const { prs } = await this.#read(ONE_PAGE);
      const added = this.following ? await this.#add(prs, this.following, "follow") : [];
      const errors = new Set(added.flatMap((result) => (result.outcome === "refused" ? result.error : [])));
      this.problems.push(...[...errors].slice(0, 3).map((error) => `A PR of yours was not added. ${error}`));
    } catch (error) {
      if (this.following) this.problems = [`Your new PRs are not being found. ${messageOf(error)}`];
    }
  }
}
