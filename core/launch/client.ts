import { createTRPCClient, httpLink, type TRPCClient } from "@trpc/client";
import { Agent, fetch } from "undici";
import type { AppRouter } from "../../server/routers/app.ts";
import type { Env } from "../paths.ts";
import { type Address, liveAddress } from "./address.ts";

export interface Running {
  /** The page, with the token in its fragment. Show it to the user, never to a model. */
  url: string;
  pid: number;
  api: TRPCClient<AppRouter>;
}

export function connect({ port, token, pid }: Address): Running {
  const origin = `http://127.0.0.1:${port}`;
  // Pi's global dispatcher follows HTTP_PROXY, and would hand the token and the environment to a proxy.
  const dispatcher = new Agent({ pipelining: 0, headersTimeout: 120_000 });
  const direct = (url: string, init: object) =>
    fetch(url, { ...init, dispatcher }).catch(() => {
      throw new Error(
        `The supervisor (pid ${pid}) does not answer. Stop it with \`/merge-ready watch-ui stop\` in Pi, or \`merge-ready ui stop\`.`,
      );
    });
  const link = httpLink({
    url: `${origin}/api/trpc`,
    headers: { authorization: `Bearer ${token}` },
    fetch: direct as unknown as typeof globalThis.fetch,
  });
  return { url: `${origin}/#token=${token}`, pid, api: createTRPCClient<AppRouter>({ links: [link] }) };
}

/** The supervisor of this agent folder, if one is running. */
export function findSupervisor(agentDir: string): Running | undefined {
  const address = liveAddress(agentDir);
  return address && connect(address);
}

/** Opens the page where there is a browser to open it in. Never rejects. */
export async function openPage({ url, api }: Running, env: Env): Promise<void> {
  const hasDesktop = process.platform !== "linux" || env.DISPLAY || env.WAYLAND_DISPLAY || env.WSL_DISTRO_NAME;
  if (!hasDesktop && !env.BROWSER) return;
  try {
    // Other users can read a command line, so it carries a ticket that works once, and not the token.
    const ticket = await api.supervisor.ticket.mutate();
    const { default: open } = await import("open");
    (await open(new URL(`/open/${ticket}`, url).href)).on("error", () => {});
  } catch {
    // The caller has shown the URL.
  }
}
