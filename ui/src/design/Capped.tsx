import { type ReactNode, useState } from "react";
import { count } from "../lib/format";

interface CappedProps<T> {
  items: readonly T[];
  first: number;
  /** Keep the last items in view, and leave out the earlier ones. */
  fromEnd?: boolean;
  children: (shown: readonly T[], offset: number) => ReactNode;
}

/** Renders a list that may be very long a piece at a time. */
export function Capped<T>({ items, first, fromEnd, children }: CappedProps<T>) {
  const [limit, setLimit] = useState(first);
  const hidden = Math.max(0, items.length - limit);
  const more = hidden > 0 && (
    <button className="button quiet compact" onClick={() => setLimit(limit + 100)}>
      Show {fromEnd ? "earlier" : "more"} ({count(hidden)})
    </button>
  );
  return (
    <>
      {fromEnd && more}
      {fromEnd ? children(items.slice(hidden), hidden) : children(items.slice(0, limit), 0)}
      {!fromEnd && more}
    </>
  );
}
