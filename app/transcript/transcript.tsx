import { ArrowDownIcon, CommentDiscussionIcon } from "@primer/octicons-react";
import { useMutation, useQueryClient } from "@tanstack/react-query";
import { type ReactNode, useMemo, useState } from "react";
import type { Row, Transcript } from "../../server/view.ts";
import { useTRPC, useTRPCClient } from "../client/api.tsx";
import { useTranscript } from "../client/live.ts";
import { withEarlier } from "../client/updates.ts";
import { useReport } from "../commands/report.ts";
import { Blank } from "../inbox/blank.tsx";
import { Button } from "../ui/button.tsx";
import { toggled } from "../ui/sets.ts";
import { Spinner } from "../ui/spinner.tsx";
import { Failure, Hint } from "../ui/text.tsx";
import { BlockView } from "./block.tsx";
import { blocksOf, startsOpen } from "./blocks.ts";
import { useScroll } from "./scroll.ts";

function Earlier({ id, before }: { id: string; before: number }): ReactNode {
  const [trpc, client, cache] = [useTRPC(), useTRPCClient(), useQueryClient()];
  const load = useMutation({
    mutationFn: () => client.watch.transcript.query({ id, before }),
    onSuccess: (page) =>
      cache.setQueryData(trpc.watch.transcript.queryKey({ id }), (known) => known && withEarlier(known, page)),
    onError: useReport().onError,
  });
  return (
    <div className="absolute inset-x-0 top-3 text-center">
      <Button onClick={() => load.isPending || load.mutate()}>Show earlier</Button>
    </div>
  );
}

function Log({ row, transcript: { entries, start } }: { row: Row; transcript: Transcript }): ReactNode {
  const blocks = useMemo(() => blocksOf(entries), [entries]);
  const { scroller, rows, isFollowing, setFollowing, onScroll } = useScroll(blocks, start > 0 ? 52 : 10);
  // The blocks that the user has folded or unfolded. A block cannot keep that, since it is unmounted out of sight.
  const [flipped, setFlipped] = useState<ReadonlySet<string>>(new Set());
  const flip = (key: string) => {
    setFlipped(toggled(flipped, [key]));
    // Keeping to the end would push the block out of sight.
    setFollowing(false);
  };
  // A call of an earlier turn that was cut short is not running, though it has no result.
  const turnStart = blocks.findLastIndex((block) => block.kind === "prompt");
  return (
    <>
      <div
        ref={scroller}
        role="log"
        aria-label="Transcript"
        aria-live="off"
        // biome-ignore lint/a11y/noNoninteractiveTabindex: it scrolls, so the keyboard must reach it
        tabIndex={0}
        onScrollCapture={onScroll}
        className="h-full overflow-y-auto [overflow-anchor:none]"
      >
        <div className="relative" style={{ height: rows.getTotalSize() }}>
          {start > 0 && <Earlier id={row.id} before={start} />}
          {rows.getVirtualItems().map(({ index, start: top }) => {
            const block = blocks[index];
            if (!block) return null;
            return (
              <div
                key={block.key}
                ref={rows.measureElement}
                data-index={index}
                className="absolute inset-x-0 px-3 py-0.75 sm:px-5"
                style={{ top }}
              >
                <BlockView
                  block={block}
                  live={row.group === "working" && index > turnStart}
                  open={flipped.has(block.key) !== startsOpen(block)}
                  onToggle={() => flip(block.key)}
                />
              </div>
            );
          })}
          {row.group === "working" && (
            <p className="absolute bottom-3.5 left-5 flex items-center gap-2 text-xs text-soft">
              <Spinner className="text-accent" /> Working…
            </p>
          )}
        </div>
      </div>
      {!isFollowing && (
        <Button
          icon={ArrowDownIcon}
          onClick={() => setFollowing(true)}
          className="absolute bottom-4 left-1/2 -translate-x-1/2 shadow-float!"
        >
          Jump to latest
        </Button>
      )}
    </>
  );
}

export function TranscriptView({ row }: { row: Row }): ReactNode {
  const { data, error, refetch } = useTranscript(row.id);
  if (error) {
    return (
      <div className="space-y-3 p-5">
        <Failure text={error.message} />
        <Button onClick={() => refetch()}>Try again</Button>
      </div>
    );
  }
  if (!data) return <Hint>Loading…</Hint>;
  if (data.entries.length > 0 || data.start > 0) return <Log row={row} transcript={data} />;
  // Pi 0.73 writes nothing, not even the prompt, until the model's first reply.
  if (row.group === "working") return <Blank title="The agent is starting" text={row.text} />;
  if (row.repairs.used > 0)
    return <Blank title="Nothing was recorded" text="The repair ended before the model replied." />;
  const text = "When the agent works on this PR, what it says and runs appears here as it happens.";
  return <Blank icon={CommentDiscussionIcon} title="No repair yet" text={text} />;
}
