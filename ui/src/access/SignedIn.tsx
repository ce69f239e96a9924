import type { ReactNode } from "react";
import { api } from "../api/client";
import { Loaded } from "../design/states";
import { Session } from "./session";
import { SignIn } from "./SignIn";

/** Shows its children to someone who is signed in or need not be. */
export function SignedIn({ children }: { children: ReactNode }) {
  const query = api.useQuery("get", "/auth/session");
  return (
    <Loaded query={query}>
      {(session) =>
        session.actor ? (
          <Session value={session}>{children}</Session>
        ) : (
          <SignIn oidc={session.oidc} />
        )
      }
    </Loaded>
  );
}
