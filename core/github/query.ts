import type { GitHub } from "./client.ts";
import { GitHubFault } from "./fault.ts";

const withoutStacks = new WeakMap<GitHub, Set<string>>();

/**
 * Sends a query that can do without `PullRequest.stack`, a preview that GitHub Enterprise Server lacks. One unknown
 * field rejects a whole query, so a host that rejects it is asked again without it, and from then on.
 */
export async function withStacks<T>(
  github: GitHub,
  host: string,
  send: (hasStacks: boolean) => Promise<T>,
): Promise<T> {
  const hosts = withoutStacks.get(github) ?? new Set();
  try {
    return await send(!hosts.has(host));
  } catch (error) {
    if (!(error instanceof GitHubFault) || !/field .stack./i.test(error.message)) throw error;
    withoutStacks.set(github, hosts.add(host));
    return send(false);
  }
}

/** Collects a query's variables as its text is written, so that no outside text enters the text. */
export class Query {
  readonly variables: Record<string, unknown> = {};
  readonly #declared: string[] = [];

  /** Declares a variable and returns its `$name`. */
  bind(type: string, value: unknown): string {
    const name = `v${this.#declared.length}`;
    this.variables[name] = value;
    this.#declared.push(`$${name}:${type}`);
    return `$${name}`;
  }

  repository({ owner, repo }: { owner: string; repo: string }, fields: string): string {
    return `repository(owner:${this.bind("String!", owner)},name:${this.bind("String!", repo)}){${fields}}`;
  }

  pullRequest(ref: { owner: string; repo: string; number: number }, fields: string): string {
    return this.repository(ref, `pullRequest(number:${this.bind("Int!", ref.number)}){${fields}}`);
  }

  text(fields: string): string {
    return `query(${this.#declared.join(",")}){${fields}}`.replace(/\s+/g, " ");
  }
}
