import { useMutation, useQuery } from "@tanstack/react-query";
import { type ReactNode, useState } from "react";
import { plural, shortOid } from "../../core/text.ts";
import type { Acted, Row } from "../../server/view.ts";
import { useTRPC, useTRPCClient } from "../client/api.tsx";
import { useList } from "../client/live.ts";
import { useStored } from "../client/stored.ts";
import { Holds } from "../detail/holds.tsx";
import { Button, type Look } from "../ui/button.tsx";
import { Copyable, useCopy } from "../ui/copy.tsx";
import { nameOf } from "../ui/format.ts";
import { Modal } from "../ui/modal.tsx";
import { Failure, Link } from "../ui/text.tsx";
import { useToast } from "../ui/toasts.tsx";
import { useReport } from "./report.ts";

export interface Asked {
  rows: [Row, ...Row[]];
  onClose: () => void;
  onRemoved: (ids: string[]) => void;
}

interface ConfirmProps extends Asked {
  verb: string;
  subject?: string;
  disabled?: boolean;
  about: ReactNode;
  look?: Look;
  /** What cannot be undone starts on Cancel, so that stray typing and an Enter do not set it off. */
  focus?: "confirm" | "cancel" | "field";
  request: { isPending: boolean; error: { message: string } | null };
  onSubmit: (ids: string[]) => Promise<unknown>;
  /** Takes back a request that has been sent. Without it, the dialog stays until the answer comes. */
  onAbort?: () => void;
  children?: ReactNode;
}

function Confirm(props: ConfirmProps): ReactNode {
  const { rows, verb, about, look = "primary", focus = "confirm", request, onSubmit, children } = props;
  const onClose = request.isPending ? props.onAbort : props.onClose;
  const subject = props.subject ?? (rows.length === 1 ? nameOf(rows[0]) : plural(rows.length, "PR"));
  const footer = (
    <>
      <Button autoFocus={focus === "cancel"} disabled={!onClose} onClick={onClose}>
        Cancel
      </Button>
      <Button
        type="submit"
        look={look}
        disabled={props.disabled}
        autoFocus={focus === "confirm"}
        aria-busy={request.isPending}
        className="aria-busy:opacity-60"
      >
        {verb}
      </Button>
    </>
  );
  const submit = () => onSubmit(rows.map((row) => row.id));
  return (
    <Modal title={`${verb} ${subject}?`} about={about} footer={footer} onSubmit={submit} onClose={onClose}>
      {children}
      {request.error && <Failure text={request.error.message} />}
    </Modal>
  );
}

function useClosing(verb: string, { onClose }: Asked): (acted: Acted) => void {
  const report = useReport().onActed(verb);
  return (acted) => {
    report(acted);
    onClose();
  };
}

export function Restart(asked: Asked): ReactNode {
  const [note = "", setNote] = useStored(`draft note ${asked.rows[0].id}`);
  const close = useClosing("Restarted", asked);
  const onSuccess = (acted: Acted) => {
    if (acted.failed.length === 0) setNote(undefined);
    close(acted);
  };
  const restart = useMutation(useTRPC().watches.restart.mutationOptions({ onSuccess }));
  return (
    <Confirm
      {...asked}
      verb="Restart"
      about="The watch reads GitHub and decides afresh. One that was stopped or has used up its repairs starts its count again."
      focus="field"
      request={restart}
      onSubmit={(ids) => restart.mutateAsync({ ids, note: note.trim() || undefined })}
    >
      <label className="block space-y-1.5">
        <span className="block font-medium">
          Instruction for the agent <span className="font-normal text-soft">(optional)</span>
        </span>
        <textarea
          rows={3}
          value={note}
          onChange={(event) => setNote(event.target.value)}
          placeholder="The test is right. Fix the parser instead."
          className="field block w-full"
        />
      </label>
    </Confirm>
  );
}

export function Remove(asked: Asked): ReactNode {
  const remove = useMutation(useTRPC().watches.remove.mutationOptions());
  const close = useClosing("Removed", asked);
  const onSuccess = ({ done, failed, kept }: Acted & { kept: string[] }) => {
    const gone = done.filter((id) => !kept.includes(id));
    const staying = asked.rows
      .filter(({ id }) => kept.includes(id))
      .map((row) => ({
        id: row.id,
        error: `${nameOf(row)} is stopped, but stays listed until you discard its unpushed work.`,
      }));
    asked.onRemoved(gone);
    close({ done: gone, failed: [...failed, ...staying] });
  };
  return (
    <Confirm
      {...asked}
      verb="Remove"
      look="danger"
      about="Watching stops, and so does a running repair. Nothing changes on GitHub, and work that was not pushed is kept."
      request={remove}
      onSubmit={(ids) => remove.mutateAsync({ ids }, { onSuccess })}
    />
  );
}

export function Discard(asked: Asked): ReactNode {
  const [trpc, toast, [{ id }]] = [useTRPC(), useToast(), asked.rows];
  // The row's words may be hours old, and a person may have worked there since.
  const held = useQuery(trpc.watch.heldWork.queryOptions({ id }, { gcTime: 0 }));
  const onSuccess = () => {
    toast({ text: "Discarded." });
    asked.onClose();
  };
  const discard = useMutation(trpc.watches.discard.mutationOptions({ onSuccess, onError: () => held.refetch() }));
  const state = held.data ? `It holds ${held.data.text}.` : "It holds no such work any more.";
  return (
    <Confirm
      {...asked}
      verb="Discard"
      focus="cancel"
      subject="the unpushed work"
      look="danger"
      about="This deletes the worktree with what GitHub does not have. It cannot be undone."
      disabled={!held.data || held.isFetching}
      request={discard}
      onSubmit={() => discard.mutateAsync({ id, fingerprint: held.data?.fingerprint ?? "" })}
    >
      {held.error ? (
        <Failure text={held.error.message} />
      ) : (
        <p className="wrap-anywhere">{held.isFetching ? "Reading the worktree…" : state}</p>
      )}
    </Confirm>
  );
}

function HoldsPassed({ holds, intro }: { holds: Row["holds"]; intro: string }): ReactNode {
  return (
    <div className="space-y-2">
      <p className="font-medium">{intro}</p>
      <div className="card">
        <Holds holds={holds} />
      </div>
    </div>
  );
}

const ALLOWS: Partial<Record<NonNullable<Row["reason"]>, string>> = {
  outsider: "A repair may then run this commit's code on your machine, with your credentials.",
  shared_branch: "The watch may then push to this branch, which others rely on.",
  user_working: "The watch then goes ahead, although your own checkout has work on this branch.",
};

export function Allow(asked: Asked): ReactNode {
  const [{ id, url, options, holds, reason, allow: { head = "", grant = "" } = {} }] = asked.rows;
  const allow = useMutation(useTRPC().watches.allow.mutationOptions({ onSuccess: asked.onClose }));
  const change = reason && ALLOWS[reason];
  return (
    <Confirm
      {...asked}
      verb="Allow"
      focus="cancel"
      about={`${change ?? "This commit is then merged as soon as it is ready."} A later push by someone else is not covered.`}
      request={allow}
      onSubmit={() => allow.mutateAsync({ id, head, grant })}
    >
      {holds.length > 0 && <HoldsPassed holds={holds} intro="This releases:" />}
      <p>
        <Link href={`${url}/files`} className="text-accent underline underline-offset-2">
          Read the changes
        </Link>{" "}
        up to <code className="chip">{shortOid(head)}</code> first.
      </p>
      {change && options.merge && (
        <p className="font-medium">Merge when ready is on, so this also lets the commit be merged.</p>
      )}
    </Confirm>
  );
}

export function Merge(asked: Asked): ReactNode {
  const [{ id, title, holds, head = "" }] = asked.rows;
  const hasGate = useList()?.header.mergeGate;
  const toast = useToast();
  const client = useTRPCClient();
  const [wanted] = useState(() => new AbortController());
  const merge = useMutation({
    mutationFn: () => client.watches.merge.mutate({ id, head }, { signal: wanted.signal }),
    onSuccess: ({ outcome, text }) => {
      if (outcome === "blocked" || outcome === "refused") throw new Error(text);
      toast({ text });
      asked.onClose();
    },
  });
  const onAbort = () => {
    wanted.abort();
    toast({ text: "Cancelled. If the merge had already reached GitHub, the row will show it." });
    asked.onClose();
  };
  return (
    <Confirm
      {...asked}
      verb="Merge"
      focus="cancel"
      look="go"
      about={`This reads GitHub afresh, and merges only if it is ready and the head is still this commit. ${hasGate ? "Every review thread must be resolved." : "Review threads are not checked, since mergeGate is off."}`}
      request={merge}
      onSubmit={() => merge.mutateAsync()}
      onAbort={onAbort}
    >
      <p className="wrap-anywhere">
        <code className="chip">{shortOid(head)}</code> {title}
      </p>
      {holds.length > 0 && <HoldsPassed holds={holds} intro="This merges it although it is held:" />}
    </Confirm>
  );
}

export function MergeWhenReady(asked: Asked): ReactNode {
  const change = useMutation(useTRPC().watches.setOptions.mutationOptions({ onSuccess: useClosing("Updated", asked) }));
  return (
    <Confirm
      {...asked}
      verb="Switch on"
      subject={`merging for ${nameOf(asked.rows[0])}`}
      focus="cancel"
      look="go"
      about="It is ready now. Unless something holds it, it is merged without asking again, perhaps at once."
      request={change}
      onSubmit={(ids) => change.mutateAsync({ ids, options: { merge: true } })}
    />
  );
}

export function TakeOver(asked: Asked): ReactNode {
  const copy = useCopy();
  const takeOver = useMutation(
    useTRPC().watches.takeOver.mutationOptions({ onSuccess: ({ command }) => void copy(command, "command") }),
  );
  if (takeOver.data) {
    const about =
      "The watch is stopped. Run this to go on with the agent's session in its worktree, and restart the watch when you are done.";
    return (
      <Modal title={`${nameOf(asked.rows[0])} is yours`} about={about} onClose={asked.onClose}>
        <div className="rounded-lg border bg-sunken py-1.5 pr-1.5 pl-3">
          <Copyable text={takeOver.data.command} what="command" />
        </div>
        {takeOver.data.warning && <Failure text={takeOver.data.warning} />}
      </Modal>
    );
  }
  return (
    <Confirm
      {...asked}
      verb="Take over"
      about="This stops the watch, makes or keeps its worktree, and copies the command that opens the agent's session there."
      request={takeOver}
      onSubmit={() => takeOver.mutateAsync({ id: asked.rows[0].id })}
    />
  );
}
