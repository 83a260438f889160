import { skipToken, type UseQueryResult, useQuery, useQueryClient } from "@tanstack/react-query";
import { useEffect, useState } from "react";
import type { List, Transcript, Update } from "../../server/view.ts";
import { useTRPC, useTRPCClient } from "./api.tsx";
import { follow } from "./feed.ts";
import { store, stored, useStored } from "./stored.ts";
import { withDelta, withLater } from "./updates.ts";

/** A browser allows six connections to one origin, and a stream holds one for good. So only the tab used last has one. */
function useIsStreaming(): boolean {
  const [tab] = useState(() => crypto.randomUUID());
  useEffect(() => {
    const claim = () => document.hidden || stored("streamingTab") === tab || store("streamingTab", tab);
    const listening = new AbortController();
    for (const type of ["focus", "visibilitychange", "pointerdown", "keydown"]) {
      addEventListener(type, claim, { signal: listening.signal, capture: true });
    }
    claim();
    return () => listening.abort();
  }, [tab]);
  return useStored("streamingTab")[0] === tab;
}

/** The last page at first. `useLive` then adds to it, for as long as it is on screen. */
export function useTranscript(id: string | undefined): UseQueryResult<Transcript, { message: string }> {
  const once = { staleTime: Number.POSITIVE_INFINITY, gcTime: 0, structuralSharing: false };
  return useQuery(useTRPC().watch.transcript.queryOptions(id ? { id } : skipToken, once));
}

export function useList(): List | undefined {
  return useQuery(useTRPC().watches.list.queryOptions(undefined, { enabled: false })).data;
}

/** Keeps the list, and the transcript of `transcriptId`, current in the query cache. */
export function useLive(transcriptId: string | undefined): { list?: List; lost: boolean } {
  const [trpc, client, cache] = [useTRPC(), useTRPCClient(), useQueryClient()];
  const streaming = useIsStreaming();
  const [lost, setLost] = useState(false);
  const list = useList();
  const id = useTranscript(transcriptId).isSuccess ? transcriptId : undefined;

  useEffect(() => {
    const listKey = trpc.watches.list.queryKey();
    const keyOf = (id: string) => trpc.watch.transcript.queryKey({ id });
    const onUpdate = (update: Update) => {
      setLost(false);
      if (update.type === "list") cache.setQueryData(listKey, { header: update.header, rows: update.rows });
      else if (update.type === "delta") cache.setQueryData(listKey, (known) => known && withDelta(known, update));
      else cache.setQueryData(keyOf(update.id), (known) => known && withLater(known, update));
    };
    const transcript = () => {
      const known = id && cache.getQueryData(keyOf(id));
      return known ? { id, from: known.end } : undefined;
    };
    const wanted = new AbortController();
    void follow({ client, transcript, onUpdate, onLost: () => setLost(true), signal: wanted.signal }, streaming);
    return () => wanted.abort();
  }, [trpc, client, cache, streaming, id]);

  const startCommand = list?.header.startCommand;
  useEffect(() => {
    if (startCommand) store("startCommand", startCommand);
  }, [startCommand]);

  return { list, lost };
}

/** It is needed just when the supervisor cannot be asked, so it is what the supervisor said last. */
export function useHowToStart(): string {
  const [command] = useStored("startCommand");
  if (command) return `run \`${command}\`${command.startsWith("/merge-ready") ? " in Pi" : ""}`;
  return "run what started it (`/merge-ready watch-ui` in Pi, `merge-ready ui`, or `npm start` in a clone)";
}
