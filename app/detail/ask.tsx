import { useMutation } from "@tanstack/react-query";
import { type ReactNode, useRef } from "react";
import type { Row } from "../../server/view.ts";
import { useTRPC } from "../client/api.tsx";
import { useKeys } from "../client/keys.ts";
import { useStored } from "../client/stored.ts";
import { Button } from "../ui/button.tsx";
import { Form } from "../ui/form.tsx";
import { Failure } from "../ui/text.tsx";
import { useToast } from "../ui/toasts.tsx";

/** The answer to the agent's question, or any instruction. The text is kept until the supervisor has stored it. */
export function Ask({ row, note }: { row: Row; note?: string }): ReactNode {
  const [text = "", setText] = useStored(`draft ask ${row.id}`);
  const field = useRef<HTMLTextAreaElement>(null);
  const toast = useToast();
  const onSuccess = () => {
    setText(undefined);
    toast({ text: "Sent to the agent." });
  };
  const ask = useMutation(useTRPC().watches.ask.mutationOptions({ onSuccess }));
  useKeys({ i: () => field.current?.focus() });
  if (row.group === "done" && !text) return null;
  const label = row.question ? "Answer the agent" : row.group === "working" ? "Steer the agent" : "Ask the agent";
  return (
    <Form onSubmit={() => ask.mutateAsync({ id: row.id, text })} className="space-y-2 px-3 py-2">
      {note && (
        <p className="line-clamp-4 wrap-anywhere whitespace-pre-wrap text-soft">
          <b className="font-medium text-ink">You asked:</b> {note}
        </p>
      )}
      <div className="flex items-end gap-2">
        <textarea
          ref={field}
          dir="auto"
          rows={1}
          aria-label={label}
          placeholder={`${label}…`}
          value={text}
          readOnly={ask.isPending}
          onChange={(event) => setText(event.target.value)}
          onKeyDown={({ key, currentTarget }) => key === "Escape" && currentTarget.blur()}
          className="field field-sizing-content max-h-40 min-w-0 flex-1 resize-none py-0.75 pointer-coarse:py-1.25"
        />
        <Button type="submit" look={row.question ? "primary" : "plain"} disabled={!text.trim() || ask.isPending}>
          Send
        </Button>
      </div>
      {ask.error && <Failure text={ask.error.message} />}
    </Form>
  );
}
