import fc from "fast-check";
import { expect, test } from "vitest";
import { mask, secretsIn } from "../../core/secrets.ts";

const KEY = "q7Zp-4Lm9Xw2Rt";
const ISSUED = `ghp_${"A1b2".repeat(9)}`;

test.each([
  [{ STRIPE_SECRET: KEY }, [KEY]],
  [{ OPENAI_API_KEY: ` ${KEY}\n`, npm_config__authToken: KEY }, [KEY]],
  [{ PGPASSWORD: "correct-horse-battery" }, ["correct-horse-battery"]],
  [{ DB_PASS: "correcthorsebatterystaple" }, ["correcthorsebatterystaple"]],
  [{ DATABASE_URL: `postgres://app:${KEY}@db/app` }, [KEY]],
  [{ ANYTHING: `--with ${ISSUED}` }, [ISSUED]],
  [{ SIGNING_KEY: `-----BEGIN KEY-----\n${KEY}1\n${KEY}2\n-----END KEY-----` }, [`${KEY}1`, `${KEY}2`]],
  [{ POSTGRES_PASSWORD: "postgres", API_KEY: "a1b2", AUTH: "disabled", MAX_TOKENS: "100000000" }, []],
  [{ DATABASE_URL: "postgres://postgres:postgres@db/app", TOKEN_URL: "https://example.com/oauth/token" }, []],
  [{ SSH_AUTH_SOCK: "/tmp/ssh-Xy12/agent.7", GOOGLE_APPLICATION_CREDENTIALS: "~/keys/app-1.json" }, []],
  [{ GIT_CONFIG_KEY_0: "credential.helper", GIT_AUTHOR_NAME: "Some Body", KEYBOARD: "us-intl-2" }, []],
  [{ NEXT_PUBLIC_KEY: KEY, BRANCH: "task-sk-make-the-parser-faster", PWD: "/My Home/1" }, []],
])("the secrets in %j are %j", (env, secrets) => {
  expect(secretsIn(env)).toEqual(secrets);
});

test.each([
  [`a ${KEY} b ${KEY}`, [KEY], "a *** b ***"],
  ["0123456789abcdef", ["01234567", "456789ab"], "***cdef"],
  [JSON.stringify('pa"ss\\word1'), ['pa"ss\\word1'], '"***"'],
  ["?key=pa%2Fss%20word1", ["pa/ss word1"], "?key=***"],
  ["nothing here", [KEY, ""], "nothing here"],
])("%s is masked", (text, secrets, masked) => {
  expect(mask(text, secrets)).toBe(masked);
});

test("no secret is left, in clear or in base64, and other text is", () => {
  const secret = fc.stringMatching(/^[A-Za-z0-9_.+/-]{12,40}$/);
  const filler = fc.stringMatching(/^[ :=\n]{1,9}$/);
  const property = fc.property(fc.array(secret, { minLength: 1, maxLength: 4 }), filler, (secrets, between) => {
    expect(mask(secrets.join(between), secrets)).toBe(secrets.map(() => "***").join(between));
    expect(mask(btoa(between + secrets[0]), secrets)).toContain("***");
  });
  fc.assert(property, { seed: 1 });
});
