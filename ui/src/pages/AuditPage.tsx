import { ScrollText } from "lucide-react";
import { Link } from "wouter";
import { api, paged, type Schemas } from "../api/client";
import { Badge } from "../design/Badge";
import { NextPage } from "../design/buttons";
import { Choice, PeriodChoice, SearchBox } from "../design/fields";
import { Page } from "../design/Page";
import { Empty, Loaded } from "../design/states";
import { type Column, Table } from "../design/Table";
import { href, useAddress } from "../lib/address";
import { dateTime } from "../lib/format";

const ACTIONS = [
  ["content", "Reads of content"],
  ["export", "Exports"],
  ["erasure", "Erasures"],
  ["hold", "Holds"],
  ["key", "Keys"],
  ["rules", "Rules"],
  ["policies", "Policies"],
  ["approval", "Approvals"],
  ["session", "Sign-ins"],
] as const;

const filterBy = (name: string, value: string) => (
  <Link key={value} className="link mono clip" href={href("/audit", { [name]: value })}>
    {value}
  </Link>
);

const COLUMNS: Column<Schemas["AuditEntry"]>[] = [
  { name: "When", cell: ({ at }) => <span style={{ whiteSpace: "nowrap" }}>{dateTime(at)}</span> },
  { name: "Who", cell: ({ actor }) => filterBy("actor", actor) },
  {
    name: "Action",
    cell: ({ action, status }) => (
      <span className="row">
        <strong>{action}</strong>
        {status != null && status >= 400 && (
          <Badge tone="error">{status === 403 ? "Refused" : `Failed: ${status}`}</Badge>
        )}
      </span>
    ),
  },
  {
    name: "About",
    kind: "fills",
    cell: ({ about }) => (
      <span className="row">{about.slice(0, 3).map((id) => filterBy("about", id))}</span>
    ),
  },
  {
    name: "Request",
    kind: "fills",
    cell: ({ route }) => (
      <span className="row">
        <code className="clip muted" title={route ?? undefined}>
          {route}
        </code>
      </span>
    ),
  },
];

export default function AuditPage() {
  const address = useAddress();
  const query = Object.fromEntries(
    ["actor", "action", "about", "since"].map((name) => [name, address.get(name)]),
  );
  const list = api.useInfiniteQuery(
    "get",
    "/api/v1/audit",
    { params: { query } },
    { ...paged, staleTime: 0 },
  );
  return (
    <Page title="Audit log" about="Every read of content, export, erasure and change of access">
      <div className="card">
        <div className="card-head" style={{ paddingInline: 8 }}>
          <SearchBox parameter="actor" label="Who, such as key:ID or user:NAME" />
          <SearchBox parameter="about" label="The id of a workflow, key or erasure" />
          <Choice parameter="action" label="Action" unset="Any action" options={ACTIONS} />
          <PeriodChoice />
        </div>
        <Loaded query={list}>
          {({ pages }) => {
            const entries = pages.flatMap((page) => page.entries);
            if (entries.length === 0) return <Empty icon={ScrollText} title="No entries" />;
            return (
              <Table
                label="Audit log"
                columns={COLUMNS}
                rows={entries}
                rowKey={(it) => String(it.id)}
              />
            );
          }}
        </Loaded>
        <NextPage query={list} />
      </div>
    </Page>
  );
}
