import type { Row } from "../../server/view.ts";

export type Named = Pick<Row, "url" | "repository" | "number">;

/** "owner/name", after the host unless that is github.com. */
export function repositoryOf({ url, repository }: Named): string {
  const [, , host] = url.split("/");
  return host === "github.com" ? repository : `${host}/${repository}`;
}

export function nameOf(pr: Named): string {
  return `${repositoryOf(pr)}#${pr.number}`;
}

export function dollars(cost: number): string {
  return cost > 0 && cost < 0.005 ? "<$0.01" : `$${cost.toFixed(2)}`;
}

/** In its largest whole unit. */
export function span(ms: number): string {
  const seconds = Math.max(0, Math.floor(ms / 1000));
  if (seconds < 60) return `${seconds}s`;
  if (seconds < 3600) return `${Math.floor(seconds / 60)}m`;
  return seconds < 86_400 ? `${Math.floor(seconds / 3600)}h` : `${Math.floor(seconds / 86_400)}d`;
}

export function ago(ms: number): string {
  return ms < 10_000 ? "just now" : `${span(ms)} ago`;
}

export function timeOfDay(at: number): string {
  return new Date(at).toLocaleTimeString([], { hour: "numeric", minute: "2-digit" });
}

/** One of GitHub's enum values, in words. */
export function words(value: string): string {
  return value.charAt(0).toUpperCase() + value.slice(1).toLowerCase().replaceAll("_", " ");
}
