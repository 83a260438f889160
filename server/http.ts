import { once } from "node:events";
import { readFileSync } from "node:fs";
import { createServer, type IncomingMessage, type Server, type ServerResponse } from "node:http";
import { createRequire } from "node:module";
import type { AddressInfo } from "node:net";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import type { Guard } from "./guard.ts";

type Handler = (request: IncomingMessage, response: ServerResponse) => Promise<void>;

/** Loads the standalone build in `dir`. Its own server.js would bind every interface, and check nothing. */
export async function loadUi(dir: string): Promise<Handler> {
  const { config } = JSON.parse(readFileSync(join(dir, ".next", "required-server-files.json"), "utf8"));
  Object.assign(process.env, {
    NODE_ENV: "production",
    NEXT_TELEMETRY_DISABLED: "1",
    __NEXT_PRIVATE_STANDALONE_CONFIG: JSON.stringify(config),
  });
  // Next would otherwise attach itself to the server's upgrade requests, which the guard does not see.
  const httpServer = createServer();
  const app = createRequire(join(dir, "server.js"))("next")({ dev: false, dir, conf: config, httpServer });
  await app.prepare();
  return app.getRequestHandler();
}

/** Binds loopback, on `preferred` if that is free. */
export async function listen(preferred = 0, tries = 10): Promise<{ server: Server; port: number }> {
  const server = createServer({ requestTimeout: 30_000 });
  try {
    await once(server.listen(preferred, "127.0.0.1"), "listening");
  } catch (error) {
    if (!preferred) throw error;
    // A supervisor that has just ended can keep its port a moment longer than its lock.
    await sleep(50);
    return tries > 1 ? listen(preferred, tries - 1) : listen();
  }
  return { server, port: (server.address() as AddressInfo).port };
}

export function serve(server: Server, guard: Guard, ui: Handler): void {
  server.on("request", (request, response) => {
    const answer = guard.intercept(request);
    if (!answer) return void ui(request, response).catch(() => response.destroy());
    const { status, text = "", location } = answer;
    // The shape of a tRPC error, so that a client shows the message.
    const code = status === 401 ? "UNAUTHORIZED" : status === 403 ? "FORBIDDEN" : "BAD_REQUEST";
    const body = { error: { message: text, code: -32600, data: { code, httpStatus: status } } };
    response.setHeader("cache-control", "no-store");
    if (location) response.writeHead(status, { location }).end();
    else response.writeHead(status, { "content-type": "application/json" }).end(JSON.stringify(body));
  });
}
