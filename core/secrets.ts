import { readdirSync, readFileSync, statSync } from "node:fs";
import { join } from "node:path";
import { parseEnv } from "node:util";
import type { Env } from "./paths.ts";

// The extension's entry imports this file, so it may import no dependency.

const MASK = "***";
const SHORTEST = 8;
const SECRET_NAME =
  /token|secret|passw(or)?d|passphrase|credential|(api|access|private|auth)key|(^|_)(key|pass|pwd|pat|auth|authorization|cookie|dsn|webhook)s?(_|$)/i;
/** Names that match the above and hold something else: git's settings, public keys, or a secret's file or type. */
const HARMLESS_NAME =
  /^(PWD|GIT_CONFIG_KEY_\d+|MERGE_READY_\w+)$|public|publishable|_(user(name)?|name|host|domain|method|type|mode|provider|backend|helper|algorithm|region|file|path|dir)$/i;
/** Prefixes that issuers put on their tokens, which mark one under any name. */
const ISSUED =
  /\b(gh[opsur]_|github_pat_|glpat-|npm_|sk-|[rs]k_live_|xox[a-z]-|AKIA|ASIA|AIza)(?=[\w-]*[A-Z\d])[\w-]{16,}/g;
const URL_PASSWORD = /:\/\/[^\s/:@]*:([^\s/]+)@/g;
/** One word, a number, a path whose first folder is a plain word, or an address with no login or query in it. */
const PLAIN =
  /^([A-Za-z][a-z]{0,14}|[A-Z]{1,15}|[\d.]{1,15}|(~|\.{0,2})\/\.?[A-Za-z][a-z]*\/.*|\w+:\/\/[\w.:-]+(\/[a-z\d]{0,12})*)$/;
const PEM_FRAME = /^-----[A-Z ]+-----$/;

/** Whether `value` could be a secret at all. Masking "postgres" or "true" would only garble what the agent reads. */
export function couldBeSecret(value: string): boolean {
  return value.length >= SHORTEST && !PLAIN.test(value) && !PEM_FRAME.test(value);
}

/** The values in `env` that look like secrets, by their variable's name or by their own form. Each is one line. */
export function secretsIn(env: Env): string[] {
  const found = Object.entries(env).flatMap(([name, value = ""]) => [
    ...(SECRET_NAME.test(name) && !HARMLESS_NAME.test(name) ? value.split("\n") : []),
    ...(value.match(ISSUED) ?? []),
    ...[...value.matchAll(URL_PASSWORD)].map(([, password = ""]) => password),
  ]);
  return [...new Set(found.map((value) => value.trim()).filter(couldBeSecret))];
}

/** The keys and tokens in Pi's auth.json, for every provider. */
export function storedKeys(agentDir: string): string[] {
  const keys: string[] = [];
  try {
    JSON.parse(readFileSync(join(agentDir, "auth.json"), "utf8"), (name, value) => {
      if (/^(key|access|refresh)$/.test(name) && typeof value === "string") keys.push(value);
      return value;
    });
  } catch {
    // There is no such file, or another Pi is writing it. The keys that were read before the turn are still masked.
  }
  // Pi also takes the name of a variable, or a command, for a key.
  return keys.filter((key) => couldBeSecret(key) && !/^[!$]/.test(key) && !(key in process.env));
}

/** The secrets in .env files at the root, such as one that setupCommand has copied or linked there. */
export function dotEnvSecrets(root: string): string[] {
  return readdirSync(root)
    .filter((name) => /^\.env(\.|rc$|$)/.test(name) && statSync(join(root, name), { throwIfNoEntry: false })?.isFile())
    .flatMap((name) => secretsIn(parseEnv(readFileSync(join(root, name), "utf8")) as Env));
}

/** The secret as programs print it: plain, in JSON, in a URL, and in base64 such as an Authorization header. */
function spellings(secret: string): string[] {
  const bytes = Buffer.from(secret);
  // Base64 works in groups of three bytes, so the text depends on where in a group the secret starts.
  const encoded = [0, 1, 2].map((skip) => bytes.toString("base64", skip, bytes.length - ((bytes.length - skip) % 3)));
  const forms = [JSON.stringify(secret).slice(1, -1), encodeURIComponent(bytes.toString()), ...encoded];
  return [secret, ...forms.filter((form) => form.length >= SHORTEST)];
}

/** `text` with each secret replaced by `***`. Secrets that overlap are replaced as one, so no part of either is left. */
export function mask(text: string, secrets: readonly string[]): string {
  const spans: [start: number, end: number][] = [];
  for (const form of new Set(secrets.filter(Boolean).flatMap(spellings))) {
    for (let at = text.indexOf(form); at >= 0; at = text.indexOf(form, at + 1)) spans.push([at, at + form.length]);
  }
  let [masked, done] = ["", 0];
  for (const [start, end] of spans.sort(([a], [b]) => a - b)) {
    if (start >= done) masked += text.slice(done, start) + MASK;
    done = Math.max(done, end);
  }
  return masked + text.slice(done);
}
