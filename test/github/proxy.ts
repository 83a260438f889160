import { once } from "node:events";
import { writeFileSync } from "node:fs";
import { createServer, type IncomingMessage, type ServerResponse } from "node:http";
import type { AddressInfo, Socket } from "node:net";
import { createServer as createNetServer } from "node:net";
import { dirname, join } from "node:path";
import { Readable } from "node:stream";
import { buffer } from "node:stream/consumers";
import { pipeline } from "node:stream/promises";
import { setTimeout as sleep } from "node:timers/promises";
import { createSecureContext, TLSSocket } from "node:tls";
import { generate } from "selfsigned";
import { type GitHub, HOSTS } from "./index.ts";
import { LOG_HOST } from "./rest.ts";
import { route } from "./wire.ts";

export type Proxy = Awaited<ReturnType<typeof startProxy>>;

function certificate() {
  const names = [LOG_HOST, ...HOSTS, ...HOSTS.map((host) => `api.${host}`)];
  return generate([{ name: "commonName", value: "GitHub simulator" }], {
    keyType: "ec",
    algorithm: "sha256",
    notBeforeDate: new Date(Date.now() - 86_400_000),
    extensions: [
      { name: "basicConstraints", cA: true },
      { name: "subjectAltName", altNames: names.map((value) => ({ type: 2, value })) },
    ],
  });
}

async function relay(github: GitHub, request: IncomingMessage, response: ServerResponse): Promise<void> {
  const gone = new AbortController();
  response.on("close", () => gone.abort());
  try {
    const body = await buffer(request);
    const reply = await github.fetch(`https://${request.headers.host}${request.url}`, {
      method: request.method,
      headers: request.headers as Record<string, string>,
      body: body.length > 0 ? new Uint8Array(body) : undefined,
      redirect: "manual",
      signal: gone.signal,
    });
    response.writeHead(reply.status, Object.fromEntries(reply.headers));
    await pipeline(reply.body ? Readable.fromWeb(reply.body as never) : [], response);
  } catch (error) {
    const intended = gone.signal.aborted || (error as Error).message === "fetch failed";
    if (!intended && !response.headersSent) console.error("GitHub simulator:", error);
    response.destroy();
  }
}

/** An HTTPS proxy on loopback that answers for GitHub's hosts itself, and forwards nothing. */
export async function startProxy(github: GitHub) {
  const { cert, private: key } = await certificate();
  const secureContext = createSecureContext({ cert, key });
  const caFile = join(github.root, "ca.pem");
  writeFileSync(caFile, cert);

  const sockets = new Set<Socket>();
  const track = (socket: Socket) => {
    sockets.add(socket.setNoDelay());
    socket.on("error", () => socket.destroy()).on("close", () => sockets.delete(socket));
  };
  const site = createServer({ keepAliveTimeout: 60_000 }, (request, response) => relay(github, request, response));
  const front = createServer((_, response) => response.writeHead(403).end()).on("connection", track);
  front.on("connect", async (request, socket: Socket) => {
    const url = new URL(`https://${request.url}`);
    if (route(url).kind === "refused") {
      const where = { method: "CONNECT", host: url.hostname, path: "", headers: {} };
      github.requests.push({ at: Date.now(), kind: "refused", ...where, points: 0, status: 403 });
      socket.end("HTTP/1.1 403 Forbidden\r\n\r\n");
      return;
    }
    proxy.connections += 1;
    await sleep(github.delay.connection);
    if (socket.destroyed) return;
    socket.write("HTTP/1.1 200 Connection Established\r\n\r\n");
    site.emit("connection", new TLSSocket(socket, { isServer: true, secureContext }));
  });
  const plain = createNetServer(async (socket) => {
    track(socket);
    await sleep(github.delay.connection);
    site.emit("connection", socket);
  });
  const socketPath = join(github.root, "gh.sock");
  await Promise.all([once(front.listen(0, "127.0.0.1"), "listening"), once(plain.listen(socketPath), "listening")]);

  const url = `http://127.0.0.1:${(front.address() as AddressInfo).port}`;
  const proxy = {
    url,
    cert,
    /** For gh's `http_unix_socket`: on macOS, Go trusts only the keychain. */
    socketPath,
    connections: 0,
    env: {
      HTTPS_PROXY: url,
      HTTP_PROXY: url,
      http_proxy: url,
      NO_PROXY: "127.0.0.1,localhost",
      NODE_EXTRA_CA_CERTS: caFile,
      SSL_CERT_FILE: caFile,
      GIT_SSL_CAINFO: caFile,
      // Otherwise each git that connects reads all the system's certificates too.
      GIT_SSL_CAPATH: dirname(caFile),
    },
    async stop() {
      for (const socket of sockets) socket.destroy();
      await Promise.all([once(front.close(), "close"), once(plain.close(), "close")]);
    },
  };
  return proxy;
}
