import type { GitHub, Pull } from "../../test/support/index.ts";
import { BUG, type Draw, HOUR, MINUTE, Project, QUEUE_BUG } from "./project.ts";

export interface Stage {
  pulls: Pull[];
  /** Called as the user walks away, when the first run of CI has ended. */
  begin?(provider: { isDown: boolean }): void;
}

export interface Scene {
  title: string;
  merge: boolean;
  arrange(github: GitHub, draw: Draw): Stage;
}

type Role = "plain" | "late" | "failing" | "conflict" | "stack" | "queue";

const some = <T>(count: number, make: () => T): T[] => Array.from({ length: count }, make);

function waiting(approvals: number): Scene["arrange"] {
  return (github, draw) => {
    const project = new Project(github, "acme/app", draw, { rules: { strict: true, approvals } });
    return { pulls: some(10, () => project.open()), begin: () => project.keepMoving() };
  };
}

function landing(count: number, flakes: number): Scene["arrange"] {
  return (github, draw) => {
    const project = new Project(github, "acme/app", draw, { rules: { strict: true }, flakes });
    return { pulls: some(count, () => project.open()) };
  };
}

/** Each builds on the one below, and edits a file that the one below added. */
function openStack({ repo }: Project): Pull[] {
  let base = "main";
  return [1, 2, 3].map((level) => {
    const files = { "src/stacked.ts": `export const level = ${level};\n`, [`src/level-${level}.ts`]: "export {};\n" };
    const pull = repo.open({ base, files });
    base = pull.branch;
    return pull;
  });
}

function openAs(project: Project, role: Role): Pull[] {
  if (role === "stack") return openStack(project);
  const pull = project.open(role === "failing" ? BUG : role === "queue" ? QUEUE_BUG : "");
  if (role === "conflict") pull.push({ "src/routes.ts": "export const ours = 1;\n" }, { by: "me" });
  return [pull];
}

function night(github: GitHub, draw: Draw): Stage {
  const common = { flakes: 0.1, deleteBranchOnMerge: draw("branches are deleted") < 0.5 };
  const strict = { strict: true, approvals: 1 };
  const app = new Project(github, "acme/app", draw, { ...common, rules: strict });
  const api = new Project(github, "acme/api", draw, { ...common, rules: strict, aggregate: true });
  const web = new Project(github, "acme/web", draw, { ...common, rules: { approvals: 1, mergeQueue: "SQUASH" } });
  const casts: [Project, Partial<Record<Role, number>>][] = [
    [app, { failing: 2, conflict: 1, stack: 1, late: 3, plain: 1 }],
    [api, { failing: 3, conflict: 1, late: 3, plain: 3 }],
    [web, { failing: 1, conflict: 1, queue: 1, late: 4, plain: 3 }],
  ];
  const late: Pull[] = [];
  for (const [project, counts] of casts) {
    const roles = Object.entries(counts).flatMap(([role, count]) => some(count, () => role as Role));
    const places = roles.map((role, index) => ({ role, place: draw("order", project.repo.name, index) }));
    for (const { role } of places.sort((a, b) => a.place - b.place)) {
      for (const pull of openAs(project, role)) {
        if (role === "late") late.push(pull);
        else pull.review("APPROVED");
      }
    }
    project.repo.push("main", { "src/routes.ts": "export const theirs = 1;\n" });
  }

  const begin: Stage["begin"] = (provider) => {
    app.keepMoving();
    api.keepMoving();
    for (const pull of late) setTimeout(() => pull.review("APPROVED"), 4 * HOUR);
    // Both troubles come while there is work for them to spoil.
    const red = (draw("red base") < 0.5 ? app : api).repo;
    const [redAt, downAt] = [draw("red at") * HOUR, draw("down at") * 5 * MINUTE];
    setTimeout(() => red.push("main", { "src/billing.ts": `export {};\n${BUG}` }), redAt);
    setTimeout(() => red.push("main", { "src/billing.ts": "export {};\n" }), redAt + HOUR);
    setTimeout(() => Object.assign(provider, { isDown: true }), downAt);
    setTimeout(() => Object.assign(provider, { isDown: false }), downAt + 10 * MINUTE);
  };
  return { pulls: casts.flatMap(([project]) => project.repo.pulls), begin };
}

export const SCENES = {
  green: { title: "10 green PRs under `--merge`", merge: true, arrange: landing(10, 0) },
  review: { title: "10 PRs await review while main moves", merge: false, arrange: waiting(1) },
  unmerged: { title: "The same, with no review needed and nobody merging", merge: false, arrange: waiting(0) },
  flaky: {
    title: "20 PRs under `--merge`, and a test that flakes 30% of the time",
    merge: true,
    arrange: landing(20, 0.3),
  },
  night: { title: "The night of 30 PRs", merge: true, arrange: night },
} satisfies Record<string, Scene>;
