import { useEffect, useEffectEvent } from "react";

/** Calls `handle` for keys pressed alone, outside fields and dialogs. */
export function useKeys(handle: (event: KeyboardEvent) => void) {
  const onKey = useEffectEvent((event: KeyboardEvent) => {
    const typing = (event.target as Element).closest("input, select, textarea, dialog");
    const combined = event.ctrlKey || event.metaKey || event.altKey;
    if (!typing && !combined && !event.defaultPrevented) handle(event);
  });
  useEffect(() => {
    const listener = (event: KeyboardEvent) => onKey(event);
    window.addEventListener("keydown", listener);
    return () => window.removeEventListener("keydown", listener);
  }, []);
}
