import { useLayoutEffect, useState } from "react";
import { store, useStored } from "./stored.ts";

function tokenInAddress(): string | undefined {
  return /^#token=([\w-]+)/.exec(location.hash)?.[1];
}

/** Moves the token from the address to local storage, which unlike a cookie is not shared with other ports. */
export function useToken(): string | undefined {
  const [arriving, setArriving] = useState(tokenInAddress);
  useLayoutEffect(() => {
    const take = () => {
      const token = tokenInAddress();
      if (!token) return;
      history.replaceState(history.state, "", location.pathname + location.search);
      store("token", token);
      setArriving(undefined);
    };
    take();
    addEventListener("hashchange", take);
    return () => removeEventListener("hashchange", take);
  }, []);
  const [kept] = useStored("token");
  return arriving ?? kept;
}
