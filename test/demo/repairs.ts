// The demo's pull requests in real repositories, each with what the scripted model does about it.
import type { Files } from "../github/git.ts";
import type { Pull } from "../github/pull.ts";
import type { Repo } from "../github/repo.ts";
import { bash, call, type Reply, say, turn } from "../model/script.ts";
import type { World } from "../support/world.ts";

interface Story {
  pull: Pull;
  steps: Reply[];
  /** What it does when the user writes to it. */
  whenAsked?: Reply[];
}

const TEST = "node test/total.mjs";

const total = (body: string) => `const TAX = 0.2;

/** In cents. */
export function total(items, discount = 0) {
  const subtotal = items.reduce((sum, item) => sum + item.price * item.count, 0);
${body}
}
`;

const totalTest = (cases: string) => `import { total } from "../src/total.mjs";

const items = [{ price: 2500, count: 2 }];
for (const [name, got, want] of [
  ["adds tax", total(items), 6000],${cases}
]) {
  console.log(got === want ? \`ok   \${name}\` : \`FAIL \${name}: expected \${want}, got \${got}\`);
  if (got !== want) process.exitCode = 1;
}
`;

const request = (lines: string) => `export function request(path, options = {}) {\n${lines}\n}\n`;

/** Slow enough to read along. */
const paced = (...steps: object[]) => steps.map((step) => ({ ...step, delay: 3000 }));
const edit = (path: string, oldText: string, newText: string, text: string) =>
  call("edit", { path, edits: [{ oldText, newText }] }, text);

function failingTest(repo: Repo): Story {
  const wrong = "  return Math.round(subtotal * (1 + TAX)) - discount;";
  const right = "  const taxable = Math.max(0, subtotal - discount);\n  return Math.round(taxable * (1 + TAX));";
  const files = {
    "src/total.mjs": total(wrong),
    "test/total.mjs": totalTest('\n  ["takes a discount off before tax", total(items, 1000), 4800],'),
  };
  const steps = paced(
    bash(TEST, "The log shows one failing case, `takes a discount off before tax`. I'll reproduce it first."),
    call("read", { path: "src/total.mjs" }, "It fails here too, by 200 cents, which is the tax on the discount."),
    edit("src/total.mjs", wrong, right, "The test is right: the discount is subtracted **after** tax."),
    bash(TEST),
    bash("git commit -qam 'Subtract the discount before tax' && git push", "Both cases pass."),
    say(
      "Pushed a fix.\n\n- **Cause:** `total()` taxed the full subtotal and then took the discount off.\n- **Fix:** it now taxes the discounted amount, which cannot go below zero.\n\nThe test is unchanged and passes locally. GitHub has yet to confirm it.",
    ),
  );
  return {
    steps,
    pull: repo.open({ number: 482, title: "Apply discount codes before tax", branch: "discount-codes", files }),
  };
}

function conflict(repo: Repo): Story {
  const path = "src/request.mjs";
  const files = { [path]: request("  return fetch(path, { ...options, signal: AbortSignal.timeout(5000) });") };
  const pull = repo.open({ number: 1291, title: "Time out slow API requests", branch: "request-timeout", files });
  repo.push(
    "main",
    { [path]: request('  return fetch(path, { ...options, credentials: "include" });') },
    { message: "Send cookies with API requests" },
  );
  const content = request(
    '  return fetch(path, { ...options, credentials: "include", signal: AbortSignal.timeout(5000) });',
  );
  const steps = paced(
    bash("git merge origin/main", "I'll merge the base to see what conflicts."),
    bash("git diff"),
    call(
      "write",
      { path, content },
      "Both sides add an option to the same `fetch` call. Each is wanted, so I'll keep both.",
    ),
    bash(`node --check ${path}`),
    bash("git commit -qam 'Merge main, keeping cookies and the timeout' && git push"),
    say(
      "Merged `main` and pushed. `request()` now sends cookies, as on `main`, and times out after 5 seconds, as in this PR.",
    ),
  );
  return { pull, steps };
}

function missingSecret(repo: Repo): Story {
  const files = { "deploy/preview.sh": ': "$PAYMENTS_SANDBOX_KEY"\n' };
  const steps = [
    bash("cat deploy/preview.sh"),
    say(
      "The `preview` job needs the secret `PAYMENTS_SANDBOX_KEY`, which the repository does not have. Will you add it, or should previews use the fake gateway when it is missing?",
    ),
  ];
  const whenAsked = paced(
    edit(
      "deploy/preview.sh",
      "$PAYMENTS_SANDBOX_KEY",
      `\${PAYMENTS_SANDBOX_KEY:=fake}`,
      "This scripted model takes any answer for the fake gateway.",
    ),
    bash("sh -u deploy/preview.sh && git commit -qam 'Use the fake gateway without a key' && git push"),
    say("Previews now use the fake gateway when the key is missing."),
  );
  return {
    steps,
    whenAsked,
    pull: repo.open({ number: 476, title: "Take wallet payments in previews", branch: "wallet-payments", files }),
  };
}

/** Its author cannot write to the repository, so it waits for Allow. */
function outsider(repo: Repo): Story {
  const files = { "src/locale.mjs": 'export const locales = ["en", "de" "fr"];\n' };
  const options = {
    number: 1287,
    title: "Add German and French locales",
    branch: "locales",
    author: "contributor",
    files,
  };
  const steps = paced(
    edit("src/locale.mjs", '"de" "fr"', '"de", "fr"', "The log points at a missing comma."),
    bash("node --check src/locale.mjs && git commit -qam 'Add a missing comma' && git push"),
    say("Added the missing comma and pushed."),
  );
  return { steps, pull: repo.open({ ...options, headRepo: repo.fork("contributor") }) };
}

/** Its test fails once, and passes when it is run again. */
function flaky(github: World["github"]): Story {
  let runs = 0;
  const output = "FAILED tests/test_queue.py::test_drains_in_order - TimeoutError: no message within 200 ms";
  const script = () => (runs++ === 0 ? { state: "FAILURE", output } : undefined);
  const jobs = [{ name: "test", run: "pytest", on: ["pull_request"], script }];
  const log = (line: string) => ({ "worker/log.py": `FORMAT = "${line}"\n` });
  const repo = github.repo("acme/worker", { files: log("%(message)s"), jobs, rules: [{ checks: ["test"] }] });
  const files = log("%(queue)s %(message)s");
  const steps = [
    call(
      "merge_ready_checks",
      { rerun: true },
      "This PR changes only a log format, and the test timed out on a queue.",
    ),
    say("The failure is not this PR's, so I ran the job again and changed nothing."),
  ];
  return {
    steps,
    pull: repo.open({ number: 97, title: "Name the queue in each log line", branch: "queue-names", files }),
  };
}

export async function openRepairs({ github, model }: World): Promise<Pull[]> {
  const create = (name: string, files: Files, commands: Record<string, string>) => {
    const jobs = Object.entries(commands).map(([name, run]) => ({ name, run }));
    return github.repo(name, { files, jobs, rules: [{ checks: Object.keys(commands) }] });
  };
  const lint = 'for file in src/*.mjs; do node --check "$file"; done';
  const checkout = create(
    "acme/checkout",
    {
      "src/total.mjs": total("  return Math.round(subtotal * (1 + TAX));"),
      "test/total.mjs": totalTest(""),
      "deploy/preview.sh": "",
    },
    { lint, test: TEST, preview: "sh -u deploy/preview.sh" },
  );
  const web = create("acme/web", { "src/request.mjs": request("  return fetch(path, options);") }, { lint });
  const stories = [missingSecret(checkout), failingTest(checkout), conflict(web), outsider(web), flaky(github)];
  await github.idle();
  // From here on a check takes long enough to be seen running.
  for (const job of [...checkout.jobs, ...web.jobs]) job.duration = 6000;
  model.script = (request) => {
    const story = stories.find(({ pull }) => request.prompt.includes(pull.url));
    if (!story) return say("This is the demo, and its model has no script for that.");
    const isFirst = model.turns.filter(({ prompt }) => prompt.includes(story.pull.url)).length <= 1;
    return turn(...(isFirst ? story.steps : (story.whenAsked ?? [say("The demo has no more script for this PR.")])))(
      request,
    );
  };
  return stories.map(({ pull }) => pull);
}
