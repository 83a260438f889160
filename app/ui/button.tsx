import type { Icon } from "@primer/octicons-react";
import type { ComponentProps, ReactNode } from "react";

const LOOKS = {
  plain: "border border-edge bg-raised shadow-xs enabled:hover:bg-hover",
  quiet: "text-soft enabled:hover:bg-hover enabled:hover:text-ink",
  primary: "bg-solid text-white shadow-xs enabled:hover:brightness-95",
  go: "bg-go text-white shadow-xs enabled:hover:brightness-95",
  danger: "bg-danger text-white shadow-xs enabled:hover:brightness-95",
};

export type Look = keyof typeof LOOKS;

interface Props extends ComponentProps<"button"> {
  look?: Look;
  icon?: Icon;
}

const SHAPE =
  "inline-flex h-7 shrink-0 items-center justify-center gap-1.5 rounded-md font-medium whitespace-nowrap pointer-coarse:h-9";

export function Button({ look = "plain", icon: Glyph, children, className = "", ...rest }: Props): ReactNode {
  const width = children ? "px-2.5" : "w-7 pointer-coarse:w-9";
  return (
    <button type="button" className={`${SHAPE} ${width} ${LOOKS[look]} disabled:opacity-50 ${className}`} {...rest}>
      {Glyph && <Glyph size={children ? 14 : 16} />}
      {children}
    </button>
  );
}

export function IconButton({ label, ...rest }: Props & { label: string; icon: Icon }): ReactNode {
  return <Button look="quiet" aria-label={label} title={label} {...rest} />;
}

export function Kbd({ children }: { children: ReactNode }): ReactNode {
  return (
    <kbd className="inline-block min-w-5 rounded border border-edge px-1 text-center font-sans text-[0.6875rem]/4.5 text-soft">
      {children}
    </kbd>
  );
}
