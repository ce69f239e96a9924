// Whose work this is and what it may do. It stays out of baggage, which every outgoing call carries.

export type Scope = string | readonly string[];

/** A handoff would grant more than its sender holds. */
export class ScopeError extends Error {
  override name = "ScopeError";
}

export interface Authority {
  workflow?: string;
  principal?: string;
  /** Absent when nobody has declared one. */
  scope?: string[];
  /** The agents that passed the work on, oldest first. */
  actors: string[];
  depth: number;
}

export function names(scope: Scope | undefined): string[] | undefined {
  return typeof scope === "string" ? scope.split(/\s+/).filter(Boolean) : scope && [...scope];
}

/** What `wanted` has that `held` does not cover. `read:*` covers `read:x`. */
export function beyond(wanted: string[], held: string[] | undefined): string[] {
  const covers = (name: string) => (own: string) =>
    own === name || (own.endsWith("*") && name.startsWith(own.slice(0, -1)));
  return held ? wanted.filter((name) => !held.some(covers(name))) : [];
}

/** What both scopes allow. */
export function narrowed(held: string[] | undefined, wanted: string[] | undefined): string[] | undefined {
  if (!held || !wanted) return wanted ?? held;
  const excess = [...beyond(wanted, held), ...beyond(held, wanted)];
  return [...new Set([...wanted, ...held])].filter((name) => !excess.includes(name));
}
