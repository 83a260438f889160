import { AlertIcon } from "@primer/octicons-react";
import type { ReactNode } from "react";
import { type Named, nameOf, repositoryOf } from "./format.ts";

/** Anything but a web address stays text. */
export function Link(props: { href?: string; className?: string; children?: ReactNode }): ReactNode {
  const { href = "", className = "", children } = props;
  if (!/^https?:\/\//i.test(href)) return <span className={className}>{children}</span>;
  return (
    <a href={href} target="_blank" rel="noreferrer" className={`hover:underline ${className}`}>
      {children}
    </a>
  );
}

/** The supervisor's words, in which a command stands between backticks. */
export function Message({ text }: { text: string }): ReactNode {
  let offset = 0;
  return text.split(/(`[^`\n]+`|https:\/\/[^\s)]*[^\s).,;:])/).map((part, index) => {
    offset += part.length + 1;
    if (index % 2 === 0) return part;
    return part.startsWith("`") ? (
      <code key={offset} className="chip box-decoration-clone">
        {part.slice(1, -1)}
      </code>
    ) : (
      <Link key={offset} href={part} className="underline underline-offset-2">
        {part}
      </Link>
    );
  });
}

export function Failure({ text }: { text: string }): ReactNode {
  return (
    <div role="alert" className="flex gap-2 rounded-lg border border-red/25 bg-red/5 px-3 py-2">
      <AlertIcon className="mt-0.5 text-red" />
      <p className="min-w-0 wrap-anywhere whitespace-pre-wrap">
        <Message text={text} />
      </p>
    </div>
  );
}

export function Hint({ children }: { children: ReactNode }): ReactNode {
  return <p className="px-3 py-2 text-soft">{children}</p>;
}

/** Where room is short the owner is cut first, then the repository's name, and never the number. */
export function PrName({ pr, className = "" }: { pr: Named; className?: string }): ReactNode {
  const whole = repositoryOf(pr);
  const slash = whole.lastIndexOf("/");
  return (
    <span title={nameOf(pr)} className={`flex min-w-0 text-soft ${className}`}>
      <span className="max-w-max min-w-[2ch] flex-1 truncate">{whole.slice(0, slash)}</span>
      <span className="truncate">{whole.slice(slash)}</span>
      <span className="ml-1 tabular-nums">#{pr.number}</span>
    </span>
  );
}
