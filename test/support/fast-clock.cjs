// Loaded through NODE_OPTIONS, this makes a supervisor's clock run ten times as fast. Pi and the rest keep real time.
// Next replaces `Date` with a copy, which a fake-timers class does not survive.
const RATE = 10;

if (process.argv[1]?.endsWith("server/main.mjs")) {
  const promises = require("node:timers/promises");
  const [start, now, later, sleep] = [Date.now(), Date.now, setTimeout, promises.setTimeout];
  Date.now = () => start + (now() - start) * RATE;
  globalThis.setTimeout = (callback, ms = 0, ...args) => later(callback, ms / RATE, ...args);
  promises.setTimeout = (ms = 0, ...args) => sleep(ms / RATE, ...args);
}
