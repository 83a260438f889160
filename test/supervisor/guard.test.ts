import { request } from "node:http";
import { text } from "node:stream/consumers";
import { afterAll, beforeAll, describe, expect, it } from "vitest";
import { stopSupervisor } from "../../core/launch/stop.ts";
import { appRouter } from "../../server/routers/app.ts";
import { type Pull, startWorld, type World } from "../support/index.ts";
import { idOf, pathsOf, Ui } from "./support.ts";

const TITLE = "An unannounced feature";
let world: World;
let ui: Ui;
let pull: Pull;
let port: number;

beforeAll(async () => {
  world = await startWorld();
  ui = await Ui.launch(world.machine);
  port = Number(new URL(ui.running.url).port);
  pull = world.github.repo().open({ title: TITLE });
  pull.check("test", "SUCCESS");
  await ui.add(pull);
  await ui.sees(pull, "ready");
});

afterAll(async () => {
  await stopSupervisor(world.machine.agentDir);
  await world.stop();
});

/** Not fetch, which would tidy the path and set Host itself. */
function send(path: string, headers: object = {}, body?: string): Promise<{ status?: number; body: string }> {
  return new Promise((resolve, reject) => {
    const all = { "content-type": "application/json", ...headers };
    const options = { host: "127.0.0.1", port, path, method: body ? "POST" : "GET", headers: all, agent: false };
    request(options, async (response) => resolve({ status: response.statusCode, body: await text(response) }))
      .on("error", reject)
      .end(body);
  });
}

const bearer = (token = ui.token) => ({ authorization: `Bearer ${token}` });

describe("the supervisor's API", () => {
  it.each([
    ["no token", 401, () => ({})],
    ["a wrong token", 401, () => bearer("x".repeat(ui.token.length))],
    ["an empty token", 401, () => bearer("")],
    ["the token in a cookie", 401, () => ({ cookie: `token=${ui.token}` })],
    ["a foreign Host", 403, () => ({ ...bearer(), host: `example.com:${port}` })],
    ["a Host that only starts like ours", 403, () => ({ ...bearer(), host: `127.0.0.1:${port}.example.com` })],
    ["a foreign Origin", 403, () => ({ ...bearer(), origin: "https://example.com" })],
    ["the Origin of another local port", 403, () => ({ ...bearer(), origin: `http://127.0.0.1:${port + 1}` })],
    ["a null Origin", 403, () => ({ ...bearer(), origin: "null" })],
  ])("tells and changes nothing on any route or stream for %s", async (_, status, headers) => {
    const routes = Object.entries<{ _def: { type: string } }>(appRouter._def.procedures as never);
    expect(routes.map(([name]) => name)).toEqual(
      expect.arrayContaining(["updates", "watches.merge", "watch.transcript"]),
    );
    const input = JSON.stringify({ id: idOf(pull), ids: [idOf(pull)], head: pull.headOid, urls: [pull.url], on: true });
    for (const [name, { _def }] of routes) {
      const path = `/api/trpc/${name}?input=${encodeURIComponent(input)}`;
      const answer = await send(path, headers(), _def.type === "mutation" ? input : undefined);
      expect({ name, status: answer.status }).toEqual({ name, status });
      expect(answer.body).not.toMatch(/acme|unannounced/);
    }
    expect((await ui.row(pull))?.group).toBe("ready");
    expect((await ui.header()).following).toBeUndefined();
    expect(world.github.actions.filter(({ type }) => type === "merge")).toEqual([]);
  });

  it("answers its own page, by either name", async () => {
    for (const host of [`127.0.0.1:${port}`, `localhost:${port}`]) {
      const { body } = await send("/api/trpc/watches.list", { ...bearer(), host, origin: `http://${host}` });
      expect(body).toContain(TITLE);
    }
  });

  it("serves the page's shell with no token and no PR in it, and not to a foreign Host", async () => {
    const { status, body } = await send("/");
    expect(status).toBe(200);
    expect(body).not.toContain("acme");
    for (const [, asset] of body.matchAll(/(?:src|href)="(\/[^"]+)"/g)) expect((await send(asset)).status).toBe(200);
    expect((await send("/", { host: "example.com" })).status).toBe(403);
  });

  it.each([
    "//api/trpc/watches.list",
    "/API/trpc/watches.list",
    "/%61pi/trpc/watches.list",
    "/x/../api/trpc/watches.list",
    "/_next/static/../../api/trpc/watches.list",
    "/_next/static/%2e%2e/%2e%2e/api/trpc/watches.list",
    "/_next/image?url=/api/trpc/watches.list&w=64&q=75",
  ])("asks for the token at %s", async (path) => {
    expect((await send(path)).status).toBe(401);
  });

  it("does not take the token from a query string", async () => {
    expect((await send(`/api/trpc/watches.list?token=${ui.token}`)).status).toBe(401);
  });

  it("finds a transcript or a diff by id, never by path", async () => {
    const { folder, session } = pathsOf(world.machine, pull);
    for (const id of [session, folder, `../watches/${idOf(pull)}`, "__proto__"]) {
      await expect(ui.api.watch.transcript.query({ id })).rejects.toThrow("no such watch");
    }
    await expect(ui.api.watch.diff.query({ id: idOf(pull), repairId: "../watch" })).rejects.toThrow("repairId");
  });

  it("bounds request bodies", async () => {
    const path = "/api/trpc/watches.add";
    expect((await send(path, { ...bearer(), "content-length": 2 << 20 }, "{}")).status).toBe(413);
    expect((await send(path, { ...bearer(), "transfer-encoding": "chunked" }, "{}")).status).toBe(411);
    expect((await send(path, bearer(), "{")).status).toBe(400);
    await expect(ui.api.watches.add.mutate({ urls: Array(1001).fill("x") })).rejects.toThrow("at most 1,000");
  });

  it("sends nothing to a host that gh is not signed in to", async () => {
    const [added] = await ui.api.watches.add.mutate({ urls: ["https://ghe.example.com/acme/app/pull/1"] });
    expect(added).toMatchObject({ outcome: "refused", error: expect.stringContaining("not signed in") });
    expect(world.github.requests.filter(({ host }) => host.includes("example"))).toEqual([]);
  });
});
