import { OUTSIDE_THREADS } from "../test/demo/backdrop.ts";
import { expect, test } from "./fixtures.ts";

test("Cancel takes back a pending Merge, a double click sends one, and the dialog knows the gate", async ({
  ui,
  page,
}) => {
  const { github, machine } = ui.world;
  machine.configure({ mergeGate: false });
  const pull = ui.pull("Second thoughts");
  await ui.show(pull);
  await ui.open(pull);
  await expect(ui.group("Checks")).toBeVisible();
  const sent = ui.sent("watches.merge");
  const isGates = ({ query = "" }) => query.includes("isMergeQueueEnabled") && query.includes("opening:");
  let isChecking = false;
  const cancelled = page.getByRole("status").filter({ hasText: "Cancelled." }).waitFor();
  const mend = github.fault((request) => {
    isChecking ||= isGates(request);
    return isGates(request) && { until: cancelled };
  });
  await ui.confirm("Merge");
  await expect(ui.dialog).toContainText("Review threads are not checked");
  await expect.poll(() => isChecking).toBe(true);
  await ui.button("Cancel").click();
  await cancelled;
  mend();
  // A watch takes its controls in order, so this returns only after the merge has ended.
  await ui.reread(pull);
  expect(github.did("merge")).toEqual([]);

  await ui.button("Merge", ui.details).click();
  await ui.button("Merge", ui.dialog).dblclick();
  await expect(ui.row(pull, "Done")).toContainText("Merged");
  expect(sent).toHaveLength(2);
});

test("a switch shows what applies, and asks before it would merge", async ({ ui, page }) => {
  const pull = ui.pull("All green");
  const merge = page.getByRole("switch", { name: "Merge when ready" });
  await ui.show(pull);
  await ui.open(pull);
  await merge.click();
  await expect(ui.dialog).toContainText("It is ready now");
  await ui.button("Cancel").click();
  await expect(merge).not.toBeChecked();
  await merge.click();
  await ui.button("Switch on").click();
  await expect(ui.row(pull)).toContainText(/about to merge.*Merging after/);

  await ui.button("Stop").click();
  await expect(ui.row(pull, "Stopped")).toBeVisible();
  await ui.button("Add PRs").click();
  await expect(merge).not.toBeChecked();
  await page.getByLabel("Pull request URLs").fill(pull.url);
  await ui.button("Watch 1 PR").click();
  await expect(ui.row(pull, "Ready").getByText(/^(about to )?merge$/)).toHaveCount(0);
  expect((await ui.list()).rows[0]?.options.merge).toBe(false);
  expect(ui.world.github.did("merge")).toEqual([]);
});

test("holds and findings outside threads are shown, and Allow says what it releases", async ({ ui, page }) => {
  const [marked, found] = [ui.pull("Not yet"), ui.pull("Looks fine")];
  marked.label("do-not-merge");
  found.review("COMMENTED", "coderabbitai[bot]", OUTSIDE_THREADS);
  await ui.running.api.watches.add.mutate({ urls: [marked.url, found.url], options: { merge: true } });
  await ui.show();
  await ui.row(marked, "Waiting").click();
  await expect(ui.group("Holds")).toContainText(/Hold marker.*do-not-merge/);
  await expect(ui.button("Allow")).toBeHidden();

  await ui.row(found, "Needs you").click();
  await expect(ui.group("Findings outside threads")).toContainText(/^.*Majorsrc\/refund\.ts:88.*charged twice/s);
  await ui.expectAccessible();
  await ui.button("Allow").click();
  await expect(ui.dialog).toContainText(/then merged.*This releases.*outside its threads/);
  await ui.button("Allow", ui.dialog).click();
  await expect(ui.row(found)).toContainText("about to merge");

  found.thread("**Critical:** this drops writes");
  await ui.reread(found);
  await expect(ui.row(found, "Needs you")).toContainText("Critical");
  await ui.tab("Timeline");
  await expect(page.getByRole("main")).not.toContainText("PRRT_");
});

test("an outsider's PR needs no second Allow after our own update", async ({ ui }) => {
  const pull = await ui.world.project({ author: "outsider", fork: true, failing: false, behind: true });
  await ui.show(pull);
  await ui.row(pull, "Needs you").click();
  await ui.confirm("Allow");
  await expect(ui.row(pull, "Ready")).toBeVisible();
  expect(ui.world.github.did("update-branch")).toHaveLength(1);
  await ui.page.getByRole("switch", { name: "Merge when ready" }).click();
  await ui.button("Switch on").click();
  await expect(ui.row(pull)).toContainText("about to merge");
});
