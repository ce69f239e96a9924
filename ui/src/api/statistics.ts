import { keepPreviousData } from "@tanstack/react-query";
import { api, type Schemas } from "./client";

export type Point = Schemas["Point"];
export type Dimension = "all" | "name" | "agent" | "edge" | "model";

/** One point for each key, over the whole period. */
export function useTotals(by: Dimension, since = "1970-01-02") {
  const query = { by, since, interval: "100y" };
  return api.useQuery(
    "get",
    "/api/v1/statistics",
    { params: { query } },
    { placeholderData: keepPreviousData },
  );
}
