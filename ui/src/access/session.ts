import { createContext, use } from "react";
import type { Schemas } from "../api/client";

export const Session = createContext<Schemas["SessionState"]>({
  oidc: false,
  grants: [],
  permissions: [],
});

/** Decides only what is offered: the server makes the real check. */
export function useMay() {
  const { permissions } = use(Session);
  return (permission: Schemas["Permission"]) => permissions.includes(permission);
}
