import { MessagesSquare } from "lucide-react";
import { Link } from "wouter";
import { api, type Schemas } from "../api/client";
import { PeriodChoice } from "../design/fields";
import { Page } from "../design/Page";
import { Empty, Loaded } from "../design/states";
import { type Column, Table } from "../design/Table";
import { When } from "../design/When";
import { href, useAddress } from "../lib/address";
import { between, compact, count } from "../lib/format";

const LIMIT = 200;

const COLUMNS: Column<Schemas["Session"]>[] = [
  {
    name: "Session",
    kind: "fills",
    cell: ({ id }) => (
      <Link className="covers row" href={href("/", { session: id })}>
        <strong className="clip">{id}</strong>
      </Link>
    ),
  },
  { name: "Principal", cell: (it) => it.principal ?? <span className="muted">–</span> },
  { name: "Workflows", kind: "figure", cell: (it) => count(it.workflows) },
  { name: "Failed steps", kind: "figure", cell: (it) => count(it.errors) },
  { name: "Tokens", kind: "figure", cell: (it) => compact(it.input_tokens + it.output_tokens) },
  { name: "Duration", kind: "figure", cell: (it) => between(it.started_at, it.ended_at) },
  { name: "Last active", kind: "figure", cell: (it) => <When time={it.ended_at} /> },
];

export default function SessionsPage() {
  const since = useAddress().get("since");
  const query = api.useQuery("get", "/api/v1/sessions", {
    params: { query: { since, limit: LIMIT } },
  });
  const cut = query.data?.sessions.length === LIMIT ? `: the latest ${LIMIT}` : "";
  return (
    <Page
      title="Sessions"
      about={`Workflows that share a conversation${cut}`}
      actions={<PeriodChoice />}
    >
      <div className="card">
        <Loaded query={query}>
          {({ sessions }) =>
            sessions.length > 0 ? (
              <Table label="Sessions" columns={COLUMNS} rows={sessions} rowKey={(it) => it.id} />
            ) : (
              <Empty icon={MessagesSquare} title="No sessions">
                Workflows are grouped here when their spans carry <code>session.id</code> or{" "}
                <code>gen_ai.conversation.id</code>.
              </Empty>
            )
          }
        </Loaded>
      </div>
    </Page>
  );
}
