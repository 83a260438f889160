"use client";

import { type ReactNode, useEffect, useState } from "react";
import { Connected } from "./client/api.tsx";
import { useStored } from "./client/stored.ts";
import { useToken } from "./client/token.ts";
import { Locked } from "./inbox/blank.tsx";
import { Inbox } from "./inbox/inbox.tsx";
import { Clock } from "./ui/time.tsx";
import { Toasts } from "./ui/toasts.tsx";

function App(): ReactNode {
  const { token, wasRefused, onAnswer } = useToken();
  const [theme] = useStored("theme");
  useEffect(() => {
    document.documentElement.dataset.theme = theme ?? "system";
  }, [theme]);

  if (!token) return <Locked hadToken={wasRefused} />;
  return (
    <Connected key={token} token={token} onAnswer={onAnswer}>
      <Clock>
        <Toasts>
          <Inbox />
        </Toasts>
      </Clock>
    </Connected>
  );
}

/** Prerendered empty: all that it shows needs the token, which only the browser has. */
export default function Page(): ReactNode {
  const [inBrowser, setInBrowser] = useState(false);
  useEffect(() => setInBrowser(true), []);
  return inBrowser ? <App /> : <title>Merge Ready</title>;
}
