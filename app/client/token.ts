import { useLayoutEffect, useState } from "react";
import { store, useStored } from "./stored.ts";

function tokenInAddress(): string | undefined {
  return /^#token=([\w-]+)/.exec(location.hash)?.[1];
}

interface Token {
  /** Absent if there is none, or each has been refused. */
  token?: string;
  wasRefused: boolean;
  onAnswer: (token: string, isAccepted: boolean) => void;
}

/**
 * Moves the token from the address to local storage, which unlike a cookie is not shared with other ports.
 * All tabs use the stored one, so it is stored only once the supervisor has accepted it.
 */
export function useToken(): Token {
  const [arriving, setArriving] = useState(tokenInAddress);
  const [kept] = useStored("token");
  const [refused, setRefused] = useState<string[]>([]);
  const [accepted, setAccepted] = useState<string>();
  useLayoutEffect(() => {
    const take = () => {
      const token = tokenInAddress();
      if (!token) return;
      history.replaceState(history.state, "", location.pathname + location.search);
      setArriving(token);
      setAccepted(undefined);
    };
    take();
    addEventListener("hashchange", take);
    return () => removeEventListener("hashchange", take);
  }, []);
  useLayoutEffect(() => {
    if (!arriving || arriving !== accepted) return;
    store("token", arriving);
    setArriving(undefined);
  }, [arriving, accepted]);
  return {
    token: [arriving, kept].find((token) => token && !refused.includes(token)),
    wasRefused: refused.length > 0,
    onAnswer: (token, isAccepted) => (isAccepted ? setAccepted(token) : setRefused((old) => [...old, token])),
  };
}
