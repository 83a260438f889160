import { buildConnector, EnvHttpProxyAgent, Pool, fetch as undiciFetch } from "undici";
import type { Env } from "../paths.ts";
import { takeConnection } from "./connection.ts";

/** A pool whose first connection is the one that was opened early, if there is one. */
function factory(origin: string | URL, options: Pool.Options): Pool {
  const open = typeof options.connect === "function" ? options.connect : buildConnector({});
  const connect: buildConnector.connector = async (target, done) => {
    const socket = await takeConnection(new URL(origin).host);
    if (socket) done(null, socket);
    else open(target, done);
  };
  return new Pool(origin, { ...options, connect: connect as Pool.Options["connect"] });
}

/** Node's own fetch ignores HTTPS_PROXY, and drops an idle connection after 4 s. */
export function proxiedFetch(env: Env): typeof fetch {
  let dispatcher: EnvHttpProxyAgent | undefined;
  return (async (url: string, init: object) => {
    // Made here, so that a malformed proxy is reported as a fault of the request.
    dispatcher ??= new EnvHttpProxyAgent({
      httpsProxy: env.https_proxy ?? env.HTTPS_PROXY,
      noProxy: env.no_proxy ?? env.NO_PROXY,
      keepAliveTimeout: 55_000,
      factory,
    });
    return undiciFetch(url, { ...init, dispatcher });
  }) as unknown as typeof fetch;
}
