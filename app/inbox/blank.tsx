import { GitPullRequestIcon, type Icon, KeyIcon, PlusIcon } from "@primer/octicons-react";
import type { ReactNode } from "react";
import type { Source } from "../add/add.tsx";
import { useHowToStart } from "../client/live.ts";
import { Button, Kbd } from "../ui/button.tsx";
import { Message } from "../ui/text.tsx";

interface Props {
  icon?: Icon;
  title: string;
  text?: string;
  children?: ReactNode;
}

export function Blank({ icon: Glyph, title, text, children }: Props): ReactNode {
  return (
    <div className="mx-auto flex h-full max-w-md flex-col items-center justify-center gap-2 px-6 pb-[8vh] text-center">
      {Glyph && (
        <span className="mb-3 rounded-2xl border bg-sunken p-3.5 text-soft">
          <Glyph size={24} />
        </span>
      )}
      <h2 className="text-[0.9375rem] font-semibold">{title}</h2>
      {text && (
        <p className="leading-6 text-balance text-soft">
          <Message text={text} />
        </p>
      )}
      {children && <div className="mt-3 flex flex-col items-center gap-5">{children}</div>}
    </div>
  );
}

export function Empty({ onAdd }: { onAdd: (source: Source) => void }): ReactNode {
  return (
    <Blank
      icon={GitPullRequestIcon}
      title="Nothing is being watched"
      text="Add your pull requests and walk away. The agent repairs failing checks and conflicts, and this page shows which ones need you."
    >
      <div className="flex gap-2">
        <Button look="primary" icon={PlusIcon} onClick={() => onAdd("mine")}>
          Pick from my open PRs
        </Button>
        <Button onClick={() => onAdd("urls")}>Paste URLs</Button>
      </div>
      <p className="text-xs text-soft">
        Press <Kbd>A</Kbd> to add, or <Kbd>?</Kbd> for every shortcut
      </p>
    </Blank>
  );
}

export function Locked({ hadToken }: { hadToken: boolean }): ReactNode {
  return (
    <main className="h-dvh">
      <title>Merge Ready</title>
      <h1 className="sr-only">Merge Ready</h1>
      <Blank
        icon={KeyIcon}
        title={hadToken ? "This token is no longer valid" : "This page needs its token"}
        text={`To get in, ${useHowToStart()}, and open the whole address that it prints.`}
      />
    </main>
  );
}
