import { keepPreviousData, QueryClient } from "@tanstack/react-query";
import createFetchClient from "openapi-fetch";
import createQueryHooks from "openapi-react-query";
import type { components, paths } from "./schema";

export type Schemas = components["schemas"];

export class ApiError extends Error {
  constructor(
    message: string,
    readonly status?: number,
  ) {
    super(message);
  }
}

export const http = createFetchClient<paths>();

/** `?project=` picks a project for as long as the tab is open. */
const named = new URLSearchParams(location.search).get("project");
if (named !== null) sessionStorage.setItem("project", named);

http.use({
  onRequest({ request }) {
    const project = sessionStorage.getItem("project");
    if (project) request.headers.set("x-tracebaton-project", encodeURIComponent(project));
  },
  async onResponse({ response }) {
    if (response.ok) return;
    if (response.status === 401) void refresh("/auth/session");
    // A proxy in between may answer with something other than a problem document.
    const problem: Partial<Schemas["Problem"]> = await response.json().catch(() => ({}));
    throw new ApiError(problem.detail ?? `the server answered ${response.status}`, response.status);
  },
  onError: () => new ApiError("the server cannot be reached"),
});

export const api = createQueryHooks(http);

export const queries = new QueryClient({
  defaultOptions: {
    // The server is often on this machine, so being offline says nothing about reaching it.
    queries: { networkMode: "always", retry: false, staleTime: 5000, refetchOnReconnect: false },
    mutations: { networkMode: "always" },
  },
});

/** Marks the answers of every route under `prefix` as out of date. */
export function refresh(prefix: string) {
  return queries.invalidateQueries({
    predicate: ({ queryKey }) => String(queryKey[1]).startsWith(prefix),
  });
}

/** Options for a list that comes in pages. */
export const paged = {
  pageParamName: "cursor",
  initialPageParam: "",
  getNextPageParam: (page: { next?: string | null }) => page.next,
  placeholderData: keepPreviousData,
};
