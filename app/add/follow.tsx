import { PersonIcon } from "@primer/octicons-react";
import { useMutation } from "@tanstack/react-query";
import { type ReactNode, useState } from "react";
import { plural } from "../../core/text.ts";
import type { Scope } from "../../core/watch/scope.ts";
import type { Added, Following, List } from "../../server/view.ts";
import { useTRPC } from "../client/api.tsx";
import { useReport } from "../commands/report.ts";
import { Button } from "../ui/button.tsx";
import { Modal } from "../ui/modal.tsx";
import { Failure } from "../ui/text.tsx";
import { useToast } from "../ui/toasts.tsx";
import { OptionBadges, OptionToggles, SWITCHES_OFF, type Switches } from "../ui/toggle.tsx";
import { refusalsOf, summaryOf } from "./urls.ts";

const ABOUT = "Adds your open PRs now, and each new one as it is opened. One that you stop or remove stays so.";
const FIELDS = [
  ["include", "Only in", "Everywhere"],
  ["exclude", "Except in", "acme/legacy"],
] as const;

type Typed = Record<keyof Scope, string>;

function typedOf(scope?: Scope): Typed {
  return { include: scope?.include.join(", ") ?? "", exclude: scope?.exclude.join(", ") ?? "" };
}

function scopeOf({ include, exclude }: Typed): Scope {
  const names = (text: string) => text.split(/[\s,]+/).filter(Boolean);
  return { include: names(include), exclude: names(exclude) };
}

function ScopeFields({ typed, onChange }: { typed: Typed; onChange: (typed: Typed) => void }): ReactNode {
  return (
    <fieldset className="grid gap-x-3 gap-y-2 sm:grid-cols-2">
      <legend className="mb-2 text-soft">Name owners or repositories, like acme or acme/app.</legend>
      {FIELDS.map(([key, label, placeholder]) => (
        <label key={key} className="space-y-1">
          <span className="block font-medium">{label}</span>
          <input
            value={typed[key]}
            placeholder={placeholder}
            autoCapitalize="off"
            spellCheck={false}
            onChange={(event) => onChange({ ...typed, [key]: event.target.value })}
            className="field w-full"
          />
        </label>
      ))}
    </fieldset>
  );
}

/** Following's switch does not reach the PRs that it has already added. */
function StillMerging({ list }: { list: List }): ReactNode {
  const { onActed, onError } = useReport();
  const change = useMutation(useTRPC().watches.setOptions.mutationOptions({ onSuccess: onActed("Updated"), onError }));
  const ids = list.rows.filter((row) => row.options.merge && row.group !== "done").map((row) => row.id);
  if (ids.length === 0) return null;
  return (
    <div className="flex flex-wrap items-center justify-between gap-2 bg-amber/8 px-3 py-2">
      <p>Merge when ready is still on for {plural(ids.length, "PR")} on the list.</p>
      <Button onClick={() => change.mutate({ ids, options: { merge: false } })}>Switch it off there too</Button>
    </div>
  );
}

export function Follow({ list, onClose }: { list: List; onClose: () => void }): ReactNode {
  const { following } = list.header;
  const [trpc, toast] = [useTRPC(), useToast()];
  const [chosen, setChosen] = useState(SWITCHES_OFF);
  const [typed, setTyped] = useState(() => typedOf(following?.scope));
  const follow = useMutation(trpc.mine.follow.mutationOptions());
  const addOnce = useMutation(trpc.mine.add.mutationOptions());
  const setOptions = useMutation(trpc.mine.setOptions.mutationOptions());
  const isPending = follow.isPending || addOnce.isPending;
  const error = follow.error ?? addOnce.error ?? setOptions.error;
  // While following, the switches show and change what the supervisor has.
  const options = following
    ? { interval: following.interval, reviews: following.reviews, merge: following.merge }
    : chosen;
  const request = { options, scope: scopeOf(typed) };
  const closing = (text: string) => ({
    onSuccess: (added: Added[]) => {
      const refusals = refusalsOf(added).map(({ error }) => error);
      const summary = `${text} ${summaryOf(added)}`.trim() || "There was no PR to add.";
      toast({ text: [summary, ...refusals.slice(0, 3)].join("\n"), failed: refusals.length > 0 });
      onClose();
    },
  });
  const onSwitch = (change: Partial<Switches>) => {
    if (following) setOptions.mutate({ options: change });
    else setChosen({ ...chosen, ...change });
  };
  const footer = (
    <>
      {following ? (
        <Button
          disabled={isPending}
          onClick={() => follow.mutate({ on: false }, closing("No longer following your PRs."))}
        >
          Stop following
        </Button>
      ) : (
        <Button disabled={isPending} onClick={() => addOnce.mutate({ ...request, onlyNew: true }, closing(""))}>
          Add them only once
        </Button>
      )}
      <Button type="submit" look="primary" disabled={isPending}>
        {following ? "Save the scope" : options.merge ? "Follow and merge" : "Follow"}
      </Button>
    </>
  );
  return (
    <Modal
      wide
      title={following ? "Following your PRs" : "Follow your PRs"}
      about={ABOUT}
      footer={footer}
      onSubmit={() => follow.mutateAsync({ on: true, ...request }, closing("Following your PRs."))}
      onClose={isPending ? undefined : onClose}
    >
      <ScopeFields typed={typed} onChange={setTyped} />
      <fieldset disabled={isPending} className="card">
        <OptionToggles options={options} onChange={onSwitch} />
        {following && !following.merge && <StillMerging list={list} />}
      </fieldset>
      <p className="text-soft">
        The switches apply to the PRs that are added from now on.
        {options.merge && <b className="font-medium text-ink"> Any of them that is ready is merged without asking.</b>}
      </p>
      {error && <Failure text={error.message} />}
    </Modal>
  );
}

export function FollowingBar({ following, onOpen }: { following: Following; onOpen: () => void }): ReactNode {
  const { include, exclude } = typedOf(following.scope);
  return (
    <section aria-label="Following" className="flex shrink-0 items-center gap-2 border-b py-1 pr-3 pl-4 text-soft">
      <PersonIcon size={14} />
      <p className="min-w-0 wrap-anywhere">
        Following your PRs{include && ` in ${include}`}
        {exclude && `, except in ${exclude}`}
      </p>
      <OptionBadges options={following} />
      <Button look="quiet" aria-label="Change following" onClick={onOpen} className="ml-auto">
        Change
      </Button>
    </section>
  );
}
