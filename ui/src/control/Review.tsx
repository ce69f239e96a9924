import { Link } from "wouter";
import { api, refresh } from "../api/client";
import { tidyJson } from "../content/syntax";
import { Section } from "../design/Card";
import { Dialog } from "../design/Dialog";
import { Fact, Facts } from "../design/Facts";
import { Loaded, Refusal } from "../design/states";
import { workflowHref } from "../lib/address";
import { dateTime, words } from "../lib/format";
import { AuthorityFacts, OutcomeBadge } from "./authority";
import "../content/content.css";

/** Whole, and with nothing that could hide or reorder a part of what is being approved. */
function spelledOut(json: string) {
  const visible = (hidden: string) => `\\u{${hidden.codePointAt(0)?.toString(16)}}`;
  return (tidyJson(json) ?? json).replace(/\p{Cf}/gu, visible);
}

/** One held call, and the buttons that answer it. */
export function Review({ id, onClose }: { id: string; onClose: () => void }) {
  const named = { params: { path: { id } } };
  const query = api.useQuery("get", "/api/v1/approvals/{id}", named);
  const changed = { onSettled: () => refresh("/api/v1/approvals") };
  const approve = api.useMutation("post", "/api/v1/approvals/{id}/approve", changed);
  const reject = api.useMutation("post", "/api/v1/approvals/{id}/reject", changed);
  const busy = approve.isPending || reject.isPending;
  return (
    <Dialog title="Held call" onClose={onClose}>
      <Loaded query={query}>
        {(held) => (
          <>
            <Facts>
              <Fact name={words(held.action)}>
                <strong>{held.resource}</strong>
              </Fact>
              <Fact name="Why">{held.reason}</Fact>
              <AuthorityFacts authority={held.authority} />
              <Fact name="Workflow">
                <Link className="link mono" href={workflowHref(held.trace_id, { step: held.id })}>
                  {held.trace_id.slice(0, 8)}
                </Link>
              </Fact>
              <Fact name="State">
                <OutcomeBadge outcome={held.state} />
              </Fact>
              <Fact name="Answered by">{held.answered_by}</Fact>
              <Fact name="Expires">
                {["pending", "approved"].includes(held.state) && dateTime(held.expires_at)}
              </Fact>
            </Facts>
            <Section title="Arguments">
              <div className="passage-text mono">{spelledOut(held.arguments ?? "None")}</div>
            </Section>
            <Refusal error={approve.error ?? reject.error} />
            {held.state === "pending" && (
              <div className="row push">
                <button className="button" disabled={busy} onClick={() => reject.mutate(named)}>
                  Reject
                </button>
                <button
                  className="button primary"
                  disabled={busy}
                  onClick={() => approve.mutate(named)}
                >
                  Approve once
                </button>
              </div>
            )}
          </>
        )}
      </Loaded>
    </Dialog>
  );
}
