import { plural } from "../../core/text.ts";
import type { Acted } from "../../server/view.ts";
import { useToast } from "../ui/toasts.tsx";

interface Report {
  onActed: (verb: string) => (acted: Acted) => void;
  onError: (error: { message: string }) => void;
}

export function useReport(): Report {
  const toast = useToast();
  return {
    onActed:
      (verb) =>
      ({ done, failed }) => {
        const success = done.length > 0 || failed.length === 0 ? [`${verb} ${plural(done.length, "PR")}.`] : [];
        const causes = [...new Set(failed.map(({ error }) => error))];
        const more = causes.length > 3 ? [`And ${causes.length - 3} more.`] : [];
        toast({ text: [...success, ...causes.slice(0, 3), ...more].join("\n"), failed: failed.length > 0 });
      },
    onError: ({ message }) => toast({ text: message, failed: true }),
  };
}
