// The demo's pull requests that need no repair. Most have no git repository behind them.
import { land } from "../github/actions.ts";
import type { GitHub } from "../github/index.ts";
import type { Pull, PullOptions } from "../github/pull.ts";
import type { Repo } from "../github/repo.ts";

const REQUIRED = ["build", "lint", "test", "typecheck"];
const OPTIONAL = ["bundle size", "preview"];
const BOT = "coderabbitai[bot]";

/** A review's body, in CodeRabbit's format. */
export const OUTSIDE_THREADS = `**Actionable comments posted: 0**

<details>
<summary>⚠️ Outside diff range comments (1)</summary><blockquote>

<details>
<summary>src/refund.ts (1)</summary><blockquote>

\`88-94\`: _⚠️ Potential issue_ | _🟠 Major_

**A retried refund is charged twice.**

The request is sent again after a timeout, with a new idempotency key.

</blockquote></details>

</blockquote></details>`;

function later(seconds: number, change: () => unknown): void {
  setTimeout(change, seconds * 1000).unref();
}

/** A pull request whose checks pass, but for those in `states`. */
function open(repo: Repo, options: PullOptions, states: Record<string, string> = {}): Pull {
  const pull = repo.open(options);
  for (const name of [...REQUIRED, ...OPTIONAL]) pull.check(name, states[name]);
  pull.updatedAt -= 3_600_000;
  return pull;
}

function approved(pull: Pull): Pull {
  pull.review("APPROVED");
  return pull;
}

function needingTheUser(api: Repo, design: Repo): Pull[] {
  const sessions = open(api, { number: 2210, title: "Move sessions from cookies to Redis", branch: "redis-sessions" });
  sessions.review("CHANGES_REQUESTED");
  sessions.thread(
    "**Critical:** `SESSION_TTL` is in seconds here and in milliseconds in `refresh()`, so a refreshed session lives for years.",
    { path: "src/session/store.ts", line: 48, author: BOT },
  );
  sessions.thread(
    "What happens to people who are signed in during the deploy? Please keep reading the old cookie for one release.",
    { path: "src/session/middleware.ts", line: 17 },
  );
  sessions.thread("nit: `sid` could be `sessionId`.", { path: "src/session/store.ts", line: 12, author: BOT });
  sessions.thread("**Minor:** This import is unused.", {
    path: "src/session/index.ts",
    line: 3,
    author: BOT,
    resolved: true,
  });
  const tokens = open(design, { number: 318, title: "Generate dark theme tokens", branch: "dark-tokens", draft: true });
  return [sessions, tokens];
}

function waiting(api: Repo, design: Repo): Pull[] {
  const running = { build: "IN_PROGRESS", test: "IN_PROGRESS", preview: "QUEUED" };
  const cursors = approved(
    open(api, { number: 2216, title: "Paginate the orders endpoint with cursors", branch: "order-cursors" }, running),
  );
  later(40, () => cursors.check("build"));
  later(100, () => [cursors.check("test"), cursors.check("preview")]);
  const slow = approved(
    open(
      design,
      { number: 324, title: "Upgrade Storybook and its add-ons", branch: "storybook" },
      { test: "IN_PROGRESS" },
    ),
  );
  later(600, () => slow.check("test"));
  const webhooks = open(api, { number: 2204, title: "Sign outgoing webhooks", branch: "signed-webhooks" });
  webhooks.reviewRequests.push({ login: "reviewer" });
  later(180, () => approved(webhooks));
  return [cursors, slow, webhooks];
}

function ready(api: Repo, design: Repo): Pull[] {
  const index = open(api, { number: 2198, title: "Index invoices by customer and date", branch: "invoice-index" });
  const focus = open(
    design,
    { number: 321, title: "Keep focus inside open dialogs", branch: "dialog-focus" },
    { "bundle size": "FAILURE" },
  );
  focus.thread("**Minor:** The listener is added again on each render.", {
    path: "src/dialog/trap.ts",
    line: 31,
    author: BOT,
  });
  return [index, focus].map(approved);
}

/** These are set to merge: two are held, and one lands after its quiet minutes. */
function merging(api: Repo, design: Repo): Pull[] {
  const refunds = open(api, { number: 2212, title: "Retry refunds that time out", branch: "refund-retries" });
  refunds.review("COMMENTED", BOT, OUTSIDE_THREADS);
  const logo = open(design, { number: 322, title: "Switch to the new logo", branch: "new-logo" });
  logo.label("do not merge");
  const icons = open(design, { number: 325, title: "Add the missing arrow icons", branch: "arrow-icons" });
  return [refunds, logo, icons].map(approved);
}

export function openBackdrop(github: GitHub): { watched: Pull[]; toMerge: Pull[]; stopped: Pull } {
  const rules = [{ checks: REQUIRED, approvals: 1 }];
  const api = github.repo("acme/api", { rules });
  const design = github.repo("acme/design-system", { rules });
  const merged = approved(
    open(api, { number: 2187, title: "Return 404 for deleted customers", branch: "deleted-customers" }),
  );
  later(8, () => land(merged, "SQUASH"));
  // These are left for "My open PRs".
  open(api, { number: 2219, title: "Log slow queries with their plan", branch: "slow-queries" });
  open(design, { number: 326, title: "Add a compact table density", branch: "compact-table" });
  return {
    watched: [...needingTheUser(api, design), ...waiting(api, design), ...ready(api, design), merged],
    toMerge: merging(api, design),
    stopped: open(design, { number: 297, title: "Try container queries in the grid", branch: "container-queries" }),
  };
}
