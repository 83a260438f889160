import { Switch } from "radix-ui";
import { type ReactNode, useId } from "react";
import type { Options } from "../../core/watch/record.ts";

interface Props {
  label: string;
  flag: string;
  about: string;
  on: boolean;
  onChange: (on: boolean) => void;
}

function Toggle({ label, flag, about, on, onChange }: Props): ReactNode {
  const id = useId();
  return (
    <div className="flex items-center gap-4 px-3 py-2">
      <div className="min-w-0 flex-1">
        <label htmlFor={id} className="font-medium">
          {label} <code className="ml-1 text-xs font-normal text-soft">{flag}</code>
        </label>
        <p id={`${id}-about`} className="text-xs/5 text-soft">
          {about}
        </p>
      </div>
      <Switch.Root
        id={id}
        aria-describedby={`${id}-about`}
        checked={on}
        onCheckedChange={onChange}
        className="h-4.5 w-8 shrink-0 rounded-full bg-soft/50 p-0.5 aria-checked:bg-solid"
      >
        <Switch.Thumb className="block size-3.5 rounded-full bg-white shadow-xs transition-transform data-[state=checked]:translate-x-3.5" />
      </Switch.Root>
    </div>
  );
}

export type Switches = Pick<Options, "reviews" | "merge">;

export const SWITCHES_OFF: Switches = { reviews: false, merge: false };

export function OptionBadges({ options, willMerge }: { options: Switches; willMerge?: boolean }): ReactNode {
  return (
    <>
      {options.reviews && <span className="badge text-soft">reviews</span>}
      {(options.merge || willMerge) && (
        <span className="badge text-purple">{willMerge ? "about to merge" : "merge"}</span>
      )}
    </>
  );
}

export function OptionToggles(props: { options: Switches; onChange: (change: Partial<Switches>) => void }): ReactNode {
  const { options, onChange } = props;
  return (
    <>
      <Toggle
        label="Work review threads"
        flag="--reviews"
        about="The agent fixes or answers what trusted reviewers raise, where that blocks the merge."
        on={options.reviews}
        onChange={(reviews) => onChange({ reviews })}
      />
      <Toggle
        label="Merge when ready"
        flag="--merge"
        about="Merges by itself once reviewers have finished, even over Minor and Nitpick threads."
        on={options.merge}
        onChange={(merge) => onChange({ merge })}
      />
    </>
  );
}
