import { api, queries } from "../api/client";
import { Field, submitted } from "../design/fields";
import { Refusal } from "../design/states";
import { href } from "../lib/address";
import { Brand } from "../shell/Brand";

export function SignIn({ oidc }: { oidc: boolean }) {
  // The key is traded for a cookie that scripts cannot read, and is kept nowhere.
  const start = api.useMutation("post", "/auth/session", {
    onSuccess: () => queries.resetQueries(),
  });
  const signIn = submitted((field) =>
    start.mutate({ headers: { authorization: `Bearer ${encodeURIComponent(field("key"))}` } }),
  );
  return (
    <main className="sign-in stack">
      <title>Sign in · tracebaton</title>
      <Brand />
      <form className="card stack" onSubmit={signIn}>
        <h1>Sign in</h1>
        {oidc && (
          <a
            className="button primary"
            href={href("/auth/login", { next: location.pathname + location.search })}
          >
            Continue with single sign-on
          </a>
        )}
        <Field label={oidc ? "Or use an API key" : "API key"}>
          <input
            className="input"
            name="key"
            type="password"
            placeholder="tbk_…"
            required
            autoFocus={!oidc}
          />
        </Field>
        <Refusal error={start.error} />
        <button className={oidc ? "button" : "button primary"} disabled={start.isPending}>
          Sign in
        </button>
      </form>
      <p className="small muted">
        An admin makes keys with <code>tracebaton keys create</code>.
      </p>
    </main>
  );
}
