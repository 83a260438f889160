import { expect, it } from "vitest";
import { drive } from "../../bench/night/driver.ts";
import { play } from "../../bench/night/play.ts";
import { SCENES } from "../../bench/night/scenes.ts";

it("lands a night of 30 PRs with nobody there, and none wrongly", async () => {
  const score = await play(SCENES.night, 19, drive);
  expect(score).toMatchObject({ landed: 30, wrong: 0, needsYou: 0 });
  expect(score.turns).toBeLessThanOrEqual(13);
});
