import { useVirtualizer, type Virtualizer } from "@tanstack/react-virtual";
import { type RefObject, useCallback, useLayoutEffect, useRef, useState } from "react";
import { toggled } from "../ui/sets.ts";
import type { Block } from "./blocks.ts";

const NEAR_END_PX = 24;
const SETTLE_MS = 150;

interface Scroll {
  scroller: RefObject<HTMLDivElement | null>;
  rows: Virtualizer<HTMLDivElement, Element>;
  atEnd: boolean;
  onMoved: () => void;
  /** The blocks that the user has folded or unfolded. */
  flipped: ReadonlySet<string>;
  flip: (key: string) => void;
}

/** Opens at the end, and keeps to it for as long as the user does. */
export function useScroll(blocks: Block[], paddingStart: number): Scroll {
  const scroller = useRef<HTMLDivElement>(null);
  // Kept here, since a block that scrolls out of sight is unmounted.
  const [flipped, setFlipped] = useState<ReadonlySet<string>>(new Set());
  const [flipping, setFlipping] = useState(false);
  const [atEnd, setAtEnd] = useState(true);
  const rows = useVirtualizer({
    count: blocks.length,
    getScrollElement: () => scroller.current,
    getItemKey: useCallback((index: number) => blocks[index]?.key ?? index, [blocks]),
    estimateSize: () => 48,
    overscan: 6,
    paddingStart,
    paddingEnd: 44,
    anchorTo: "end",
    followOnAppend: true,
    // Keeping to the end would push a block that the user unfolds out of sight.
    scrollEndThreshold: flipping ? -1 : NEAR_END_PX,
  });
  useLayoutEffect(() => {
    rows.scrollToEnd();
    if (document.activeElement === scroller.current?.parentElement) scroller.current?.focus();
  }, [rows]);
  const onMoved = () => {
    const log = scroller.current;
    if (log) setAtEnd(log.scrollHeight - log.scrollTop - log.clientHeight <= NEAR_END_PX);
  };
  const flip = (key: string) => {
    setFlipped(toggled(flipped, [key]));
    setFlipping(true);
    setTimeout(() => {
      setFlipping(false);
      onMoved();
    }, SETTLE_MS);
  };
  return { scroller, rows, atEnd, onMoved, flipped, flip };
}
