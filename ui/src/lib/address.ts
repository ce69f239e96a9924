import { useMemo } from "react";
import { useLocation, useSearchParams } from "wouter";

/** Query parameters to set. An empty or absent value removes one. */
export type Changes = Record<string, string | null | undefined>;

export function href(path: string, changes: Changes, from?: URLSearchParams): string {
  const query = new URLSearchParams(from);
  for (const [name, value] of Object.entries(changes)) {
    if (value) query.set(name, value);
    else query.delete(name);
  }
  return query.size > 0 ? `${path}?${query}` : path;
}

export function workflowHref(id: string, changes: Changes = {}): string {
  return href(`/workflows/${encodeURIComponent(id)}`, changes);
}

/** The page's query parameters, which hold all that decides what it shows. */
export function useAddress() {
  const [path, navigate] = useLocation();
  const [query] = useSearchParams();
  return useMemo(() => {
    // The router's path is decoded, so it cannot be used as a link.
    const changed = (changes: Changes) => href(window.location.pathname, changes, query);
    return {
      path,
      get: <T extends string = string>(name: string) =>
        (query.get(name) || undefined) as T | undefined,
      with: changed,
      go: (changes: Changes, options?: { replace: boolean }) => navigate(changed(changes), options),
    };
  }, [path, query, navigate]);
}
