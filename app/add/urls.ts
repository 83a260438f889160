import { LinkifyIt } from "linkify-it";
import { plural } from "../../core/text.ts";
import type { Added } from "../../server/view.ts";

const LINKS = new LinkifyIt({ fuzzyEmail: false, urlAuth: true }).add("mailto:", null).add("//", null);
// In a message these stand around or between links, as does whatever comes right before one.
const SEPARATORS = /[,，、|*“”‘’«»]|(?=https?:\/\/)/gi;
// The library finds these only under a public top-level domain, which a company's GitHub need not have.
const WITHOUT_SCHEME = /(?<![\w./@:-])[\w-]+(?:\.[\w-]+)+(?::\d+)?\/[\w.-]+\/[\w.-]+\/pull\/\d/gi;
const PR_URL = /^.*?\/\/(?:[^/]+\/){3}pull\/\d+(?![a-z\d])/i;
const SHORTHAND = /[\w.-]+\/[\w.-]+#\d+|^\s*#?\d+\s*$/g;

function urlsInLine(line: string): string[] {
  const links = LINKS.match(line.replace(SEPARATORS, " ").replace(WITHOUT_SCHEME, "https://$&"));
  return links?.map(({ raw }) => PR_URL.exec(raw)?.[0] ?? raw) ?? line.match(SHORTHAND) ?? [];
}

/** The links in a pasted message. "acme/app#3" or a lone number is kept too, to get an error that asks for the URL. */
export function urlsIn(text: string): string[] {
  const urls = text.split("\n").flatMap(urlsInLine);
  return [...new Set(urls.map((url) => url.trim()))];
}

export function refusalsOf(added: Added[]): Extract<Added, { outcome: "refused" }>[] {
  return added.filter((one) => one.outcome === "refused");
}

export function summaryOf(added: Added[]): string {
  const count = (outcome: Added["outcome"]) => added.filter((one) => one.outcome === outcome).length;
  const parts = [
    count("added") && `Added ${plural(count("added"), "PR")}.`,
    count("restarted") && `Restarted ${plural(count("restarted"), "PR")}.`,
    count("watched") && `Already watching ${plural(count("watched"), "PR")}.`,
  ];
  return parts.filter(Boolean).join(" ");
}
