import { once } from "node:events";
import { createServer as createHttpServer, type Server } from "node:http";
import { createServer } from "node:https";
import type { AddressInfo } from "node:net";
import { join } from "node:path";
import { createProxyServer } from "httpxy";
import { generate } from "selfsigned";
import { Agent, fetch } from "undici";
import { afterAll, expect, it, onTestFinished } from "vitest";
import { stopSupervisor } from "../../core/launch/stop.ts";
import { startOf } from "../../core/lock.ts";
import { ROOT, startWorld, until } from "../support/index.ts";
import { launchOn } from "../support/launch.ts";
import { startServe } from "./serve.ts";
import { copyPackage, idOf, launchApart, processesWith, Ui } from "./support.ts";

const BIN = join(ROOT, "bin/merge-ready.mjs");
const world = await startWorld();
afterAll(() => world.stop());

function newMachine() {
  const machine = world.newMachine({ settings: { notifyCommand: 'cat >> "$HOME/notices.jsonl"' } });
  onTestFinished(async () => void (await stopSupervisor(machine.agentDir)));
  return machine;
}

function green() {
  const pull = world.github.repo().open({ title: "A green PR" });
  pull.check("test", "SUCCESS");
  return pull;
}

async function listening(server: Server, port = 0) {
  await once(server.listen(port, "127.0.0.1"), "listening");
  onTestFinished(() => void server.close().closeAllConnections());
  return (server.address() as AddressInfo).port;
}

it("takes over from a launch, is reused by Pi, stops cleanly, and comes back with its token and watches", async () => {
  const machine = newMachine();
  const [live, stopped] = [green(), green()];
  const launched = await Ui.launch(machine);
  await launched.add(live, stopped);
  await launched.api.watches.stop.mutate({ ids: [idOf(stopped)] });

  const first = await startServe(machine);
  expect([first.ui.running.pid, startOf(launched.running.pid)]).toEqual([first.pid, undefined]);
  expect(first.ui.token).not.toBe(launched.token);
  await first.ui.sees(live, "ready");
  const model = { provider: "scripted", id: "large", thinking: "low" };
  expect(await launchOn(machine, { model })).toMatchObject({ how: "reused", pid: first.pid });
  expect((await first.ui.header()).model?.id).toBe("small");
  const newer = copyPackage(join(machine.home, "node_modules/newer"), "99.0.0", ["bin", "core", "server"]);
  expect(await launchApart(machine, newer)).toMatchObject({ how: "outdated_service", pid: first.pid });
  machine.write(".pi/agent/settings.json", machine.read(".pi/agent/settings.json").replace('"small"', '"large"'));
  await until(async () => (await first.ui.header()).model?.id === "large", "the new default model");
  expect(await machine.run(BIN, ["serve"])).toMatchObject({
    code: 4,
    stderr: expect.stringContaining("already running"),
  });
  expect(machine.read("notices.jsonl")).not.toContain('"event":"stopped"');

  expect(await first.end("SIGTERM")).toBe(0);
  expect(machine.read("notices.jsonl").match(/"event":"stopped"/g)).toHaveLength(1);
  expect(first.log()).toMatch(/scripted\/small.*was stopped/s);
  expect(first.log()).not.toContain(first.ui.token);
  expect(processesWith(machine.agentDir)).toEqual([]);

  const between = await Ui.launch(machine);
  expect([(await between.row(live))?.group, between.token === first.ui.token]).toEqual(["stale", false]);
  await stopSupervisor(machine.agentDir);
  const second = await startServe(machine);
  expect(second.ui.running.url).toBe(first.ui.running.url);
  await second.ui.sees(live, "ready");
  expect((await second.ui.row(stopped))?.group).toBe("stopped");
});

it("gives up its token once another program has had its port", async () => {
  const machine = newMachine();
  const first = await startServe(machine);
  const { port } = new URL(first.ui.running.url);
  await first.end("SIGKILL");
  const other = createHttpServer();
  await listening(other, Number(port));
  await expect(startServe(machine, { args: ["--port", port] })).rejects.toThrow(`Port ${port} is in use`);
  await once(other.close(), "close");
  const { ui } = await startServe(machine, { args: ["--port", port] });
  expect([new URL(ui.running.url).port, ui.token === first.ui.token]).toEqual([port, false]);
});

it("answers through an HTTPS proxy at proxyOrigin, with the token, and at no other origin", async () => {
  const machine = newMachine();
  const ui = await Ui.launch(machine);
  const pull = green();
  await ui.add(pull);
  await ui.sees(pull, "ready");
  const altNames = [{ type: 7 as const, ip: "127.0.0.1" }];
  const pem = await generate([{ name: "commonName", value: "proxy" }], {
    extensions: [{ name: "subjectAltName", altNames }],
  });
  const dispatcher = new Agent({ connect: { ca: pem.cert } });

  // `tailscale serve` passes the browser's Host on, and nginx by default rewrites it.
  for (const changeOrigin of [false, true]) {
    const proxy = createProxyServer({ target: new URL(ui.running.url).origin, changeOrigin, xfwd: true });
    const server = createServer(
      { key: pem.private, cert: pem.cert },
      (request, response) => void proxy.web(request, response).catch(() => {}),
    );
    const origin = `https://127.0.0.1:${await listening(server)}`;
    const headers = { origin, authorization: `Bearer ${ui.token}`, "content-type": "application/json" };
    const send = (path: string, more = {}, body?: string) =>
      fetch(origin + path, { dispatcher, headers: { ...headers, ...more }, method: body ? "POST" : "GET", body });
    const refresh = async (more = {}) => (await send("/api/trpc/watches.refresh", more, '{"ids":[]}')).status;
    expect(await refresh()).toBe(403);

    machine.configure({ proxyOrigin: `${origin}/` });
    const others = [{}, { authorization: "" }, { origin: `${origin}0` }, { origin: origin.replace("https", "http") }];
    expect(await Promise.all(others.map(refresh))).toEqual([200, 401, 403, 403]);
    expect((await send("/", { authorization: "" })).status).toBe(200);
    let streamed = "";
    for await (const chunk of (await send("/api/trpc/updates?input={}")).body ?? []) {
      streamed += Buffer.from(chunk);
      if (streamed.includes(pull.title)) break;
    }
    expect(streamed).toContain(pull.title);
    expect((await machine.run(BIN, ["ui"])).stdout).toBe(`${ui.running.url}\n${origin}/#token=${ui.token}\n`);
  }
});
