import { useVirtualizer, type Virtualizer } from "@tanstack/react-virtual";
import { type RefObject, useCallback, useEffectEvent, useLayoutEffect, useRef, useState } from "react";
import type { Block } from "./blocks.ts";

const NEAR_END_PX = 24;

interface Scroll {
  scroller: RefObject<HTMLDivElement | null>;
  rows: Virtualizer<HTMLDivElement, Element>;
  isFollowing: boolean;
  setFollowing: (on: boolean) => void;
  onScroll: () => void;
}

function isAtEnd(log: HTMLElement): boolean {
  return log.scrollHeight - log.scrollTop - log.clientHeight <= NEAR_END_PX;
}

/** Keeps to the end until the user scrolls up. Merely being away from it, as when the pane shrinks, is no such sign. */
export function useScroll(blocks: Block[], paddingStart: number): Scroll {
  const scroller = useRef<HTMLDivElement>(null);
  const lastTop = useRef(0);
  const [isFollowing, setFollowing] = useState(true);
  const rows = useVirtualizer({
    count: blocks.length,
    getScrollElement: () => scroller.current,
    getItemKey: useCallback((index: number) => blocks[index]?.key ?? index, [blocks]),
    estimateSize: () => 48,
    overscan: 6,
    paddingStart,
    paddingEnd: 44,
    // This keeps the place when an earlier page is put in front. The library's own following is left off.
    anchorTo: "end",
    scrollEndThreshold: -1,
  });
  // Its corrections would pass for the user's scrolling.
  rows.shouldAdjustScrollPositionOnItemSizeChange = isFollowing ? () => false : undefined;

  const keepUp = useEffectEvent(() => {
    const log = scroller.current as HTMLElement;
    if (isFollowing) {
      log.scrollTop = log.scrollHeight;
      lastTop.current = log.scrollTop;
    } else if (isAtEnd(log)) setFollowing(true);
  });
  const height = rows.getTotalSize();
  useLayoutEffect(() => keepUp(), [height]);
  useLayoutEffect(() => {
    if (isFollowing) keepUp();
  }, [isFollowing]);
  useLayoutEffect(() => {
    const log = scroller.current as HTMLElement;
    if (document.activeElement === log.parentElement) log.focus({ preventScroll: true });
    const observer = new ResizeObserver(() => keepUp());
    observer.observe(log);
    return () => observer.disconnect();
  }, []);

  const onScroll = () => {
    const log = scroller.current as HTMLElement;
    if (isAtEnd(log)) setFollowing(true);
    else if (log.scrollTop < lastTop.current) setFollowing(false);
    lastTop.current = log.scrollTop;
  };
  return { scroller, rows, isFollowing, setFollowing, onScroll };
}
