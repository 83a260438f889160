import { useMutation } from "@tanstack/react-query";
import { Tabs } from "radix-ui";
import { type ReactNode, useState } from "react";
import { plural } from "../../core/text.ts";
import type { Added } from "../../server/view.ts";
import { useTRPC } from "../client/api.tsx";
import { useStored } from "../client/stored.ts";
import { Button } from "../ui/button.tsx";
import { Modal } from "../ui/modal.tsx";
import { TabList } from "../ui/tabs.tsx";
import { Failure } from "../ui/text.tsx";
import { useToast } from "../ui/toasts.tsx";
import { OptionToggles, SWITCHES_OFF } from "../ui/toggle.tsx";
import { Mine } from "./mine.tsx";
import { refusalsOf, summaryOf, urlsIn } from "./urls.ts";

export type Source = "urls" | "mine";

const ABOUT = "Each one is watched until it closes. The agent repairs failing checks and conflicts.";

function Refusals({ added = [] }: { added?: Added[] }): ReactNode {
  const lines = refusalsOf(added).map(({ input, error }) => (error.includes(input) ? error : `${input}: ${error}`));
  return [...new Set(lines)].map((line) => <Failure key={line} text={line} />);
}

export function Add(props: { source: Source; onFollow: () => void; onClose: () => void }): ReactNode {
  const { onFollow, onClose } = props;
  const [source, setSource] = useState<string>(props.source);
  const [text = "", setText] = useStored("draft urls");
  const [picked, setPicked] = useState<ReadonlySet<string>>(new Set());
  const [options, setOptions] = useState(SWITCHES_OFF);
  const toast = useToast();
  const urls = source === "urls" ? urlsIn(text) : [...picked];
  const onSuccess = (added: Added[]) => {
    const refused = refusalsOf(added).map(({ input }) => input);
    if (refused.length < added.length) toast({ text: summaryOf(added) });
    if (source === "urls") setText(refused.join("\n"));
    else setPicked(new Set(refused));
    if (refused.length === 0) onClose();
  };
  const add = useMutation(useTRPC().watches.add.mutationOptions({ onSuccess }));
  const onSource = (to: string) => {
    setSource(to);
    // The errors were about the other tab's PRs.
    if (!add.isPending) add.reset();
  };
  const footer = (
    <>
      <Button look="quiet" disabled={add.isPending} onClick={onFollow} className="mr-auto">
        Follow my PRs…
      </Button>
      <Button disabled={add.isPending} onClick={onClose}>
        Cancel
      </Button>
      <Button type="submit" look="primary" disabled={urls.length === 0 || add.isPending}>
        {options.merge ? "Watch and merge" : "Watch"}
        {urls.length > 0 && ` ${plural(urls.length, "PR")}`}
      </Button>
    </>
  );
  return (
    <Modal
      wide
      title="Add pull requests"
      about={ABOUT}
      footer={footer}
      onSubmit={() => add.mutateAsync({ urls, options })}
      onClose={add.isPending ? undefined : onClose}
    >
      <Tabs.Root value={source} onValueChange={onSource} className="-mt-2">
        <TabList labels={{ urls: "Paste URLs", mine: "My open PRs" }} className="mb-4" />
        <Tabs.Content value="urls" tabIndex={-1}>
          <textarea
            // biome-ignore lint/a11y/noAutofocus: it is the one field of a dialog
            autoFocus={props.source === "urls"}
            aria-label="Pull request URLs"
            readOnly={add.isPending}
            rows={5}
            spellCheck={false}
            placeholder={"https://github.com/OWNER/REPO/pull/64\nhttps://github.com/OWNER/REPO/pull/65"}
            value={text}
            onChange={(event) => setText(event.target.value)}
            className="field listing block w-full"
          />
          {text.trim() && urls.length === 0 && (
            <p className="mt-2 text-soft">No link to a pull request is in this text.</p>
          )}
        </Tabs.Content>
        <Tabs.Content value="mine" tabIndex={-1}>
          <Mine picked={picked} onPick={setPicked} />
        </Tabs.Content>
      </Tabs.Root>
      {add.error ? <Failure text={add.error.message} /> : <Refusals added={add.data} />}
      <div className="card">
        <OptionToggles options={options} onChange={(change) => setOptions({ ...options, ...change })} />
      </div>
      <p className="text-soft">
        The switches apply to each PR given here, also to one that is already on the list.
        {options.merge && <b className="font-medium text-ink"> Any that is ready is merged without asking.</b>}
      </p>
    </Modal>
  );
}
