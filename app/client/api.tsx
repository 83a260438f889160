import { QueryClient, QueryClientProvider } from "@tanstack/react-query";
import {
  createTRPCClient,
  httpLink,
  httpSubscriptionLink,
  isTRPCClientError,
  splitLink,
  type TRPCClient,
} from "@trpc/client";
import { createTRPCContext } from "@trpc/tanstack-react-query";
import { EventSource } from "eventsource";
import { type ReactNode, useState } from "react";
import type { AppRouter } from "../../server/routers/app.ts";

export type Client = TRPCClient<AppRouter>;

const context = createTRPCContext<AppRouter>();
export const { useTRPC, useTRPCClient } = context;

interface Props {
  token: string;
  onAnswer: (token: string, isAccepted: boolean) => void;
  children: ReactNode;
}

const RETRY_MS = { unanswered: 1000, failed: 15_000 };

function connect({ token, onAnswer }: Props): Client {
  const url = "/api/trpc";
  const send = async (input: RequestInfo | URL, init?: RequestInit) => {
    const headers = new Headers(init?.headers);
    headers.set("Authorization", `Bearer ${token}`);
    const response = await fetch(input, { ...init, headers }).catch((cause) => {
      if (init?.signal?.aborted) throw cause;
    });
    // A proxy in front answers for a supervisor that is down.
    if (!response || response.status >= 502) throw new Error("The supervisor does not answer.");
    if (response.ok || response.status === 401) onAnswer(token, response.ok);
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
    defaultOptions: {
      queries: {
        networkMode,
        refetchOnWindowFocus: false,
        // A lost connection has its banner, so a query waits it out. Only the supervisor's own errors have `data`.
        retry: (_, error) => isTRPCClientError(error) && !error.data,
        retryDelay: RETRY_MS.unanswered,
        refetchInterval: ({ state }) => state.status === "error" && RETRY_MS.failed,
      },
      mutations: { networkMode },
    },
  });
}

export function Connected(props: Props): ReactNode {
  const [cache] = useState(createCache);
  const [client] = useState(() => connect(props));
  return (
    <QueryClientProvider client={cache}>
      <context.TRPCProvider trpcClient={client} queryClient={cache}>
        {props.children}
      </context.TRPCProvider>
    </QueryClientProvider>
  );
}
