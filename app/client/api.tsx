import { QueryClient, QueryClientProvider } from "@tanstack/react-query";
import { createTRPCClient, httpLink, httpSubscriptionLink, splitLink, type TRPCClient } from "@trpc/client";
import { createTRPCContext } from "@trpc/tanstack-react-query";
import { EventSource } from "eventsource";
import { type ReactNode, useState } from "react";
import type { AppRouter } from "../../server/routers/app.ts";

export type Client = TRPCClient<AppRouter>;

export const { TRPCProvider, useTRPC, useTRPCClient } = createTRPCContext<AppRouter>();

interface Props {
  token: string;
  onRefused: (token: string) => void;
  children: ReactNode;
}

function connect({ token, onRefused }: Props): Client {
  const url = "/api/trpc";
  const send = async (input: RequestInfo | URL, init?: RequestInit) => {
    const headers = new Headers(init?.headers);
    headers.set("Authorization", `Bearer ${token}`);
    const response = await fetch(input, { ...init, headers }).catch((cause) => {
      if (init?.signal?.aborted) throw cause;
      throw new Error("The supervisor does not answer. Start it with `/merge-ready watch-ui`.", { cause });
    });
    if (response.status === 401) onRefused(token);
    return response;
  };
  return createTRPCClient<AppRouter>({
    links: [
      splitLink({
        condition: (operation) => operation.type === "subscription",
        // The browser's own EventSource cannot send a header.
        true: httpSubscriptionLink({ url, EventSource, eventSourceOptions: { fetch: send } }),
        false: httpLink({ url, fetch: send }),
      }),
    ],
  });
}

function createCache(): QueryClient {
  // Loopback works while the browser thinks that it is offline.
  const networkMode = "always";
  return new QueryClient({
    defaultOptions: { queries: { networkMode, retry: false, refetchOnWindowFocus: false }, mutations: { networkMode } },
  });
}

export function Connected(props: Props): ReactNode {
  const [cache] = useState(createCache);
  const [client] = useState(() => connect(props));
  return (
    <QueryClientProvider client={cache}>
      <TRPCProvider trpcClient={client} queryClient={cache}>
        {props.children}
      </TRPCProvider>
    </QueryClientProvider>
  );
}
