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

export function Toggle({ label, flag, about, on, onChange }: Props): ReactNode {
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

export function OptionToggles(props: {
  options: Partial<Options>;
  onChange: (change: Partial<Options>) => void;
}): ReactNode {
  const { options, onChange } = props;
  return (
    <>
      <Toggle
        label="Work review threads"
        flag="--reviews"
        about="The agent fixes or answers Critical, Major and untagged threads by trusted reviewers."
        on={options.reviews ?? false}
        onChange={(reviews) => onChange({ reviews })}
      />
      <Toggle
        label="Merge when ready"
        flag="--merge"
        about="Merges by itself once reviewers have finished, even over Minor and Nitpick threads."
        on={options.merge ?? false}
        onChange={(merge) => onChange({ merge })}
      />
    </>
  );
}
