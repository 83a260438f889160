import { expect, it } from "vitest";
import { supersedes } from "../../core/launch/edition.ts";

it.each([
  ["0.10.0", "0.9.0", "/other", "a", true],
  ["0.9.0", "0.10.0", "/other", "a", false],
  ["1.0.0", "1.0.0-rc.1", "/other", "a", true],
  ["1.0.0-rc.1", "1.0.0", "/other", "a", false],
  ["1.0.0", "1.0.0", "/other", "b", false],
  ["1.0.0", "1.0.0", "/own", "a", false],
  ["1.0.0", "1.0.0", "/own", "b", true],
  ["0.9.0", "1.0.0", "/own", "a", true],
])("whether %s replaces %s at %s with stamp %s: %s", (own, version, root, stamp, replaces) => {
  expect(supersedes({ version: own, root: "/own", stamp: "a" }, { version, root, stamp })).toBe(replaces);
});
