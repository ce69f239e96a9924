import { UserCheck } from "lucide-react";
import { Link } from "wouter";
import { api, paged, type Schemas } from "../api/client";
import { AgentName } from "../design/agents";
import { NextPage } from "../design/buttons";
import { Page } from "../design/Page";
import { Empty, Loaded } from "../design/states";
import { type Column, Table } from "../design/Table";
import { type Tab, Tabs, useTab } from "../design/Tabs";
import { When } from "../design/When";
import { useAddress } from "../lib/address";
import { OutcomeBadge } from "./authority";
import { Review } from "./Review";

const REFRESH_MS = 3000;
const VIEWS: [Tab, Tab] = [
  { id: "pending", label: "Waiting" },
  { id: "all", label: "All" },
];

export default function ApprovalsPage() {
  const address = useAddress();
  const [waiting, id] = [useTab("view", VIEWS).id === "pending", address.get("id")];
  const list = api.useInfiniteQuery(
    "get",
    "/api/v1/approvals",
    { params: { query: { state: waiting ? "pending" : undefined } } },
    { ...paged, staleTime: 0, refetchInterval: REFRESH_MS },
  );
  const columns: Column<Schemas["HeldCall"]>[] = [
    { name: "Agent", cell: (it) => <AgentName name={it.authority.agent} /> },
    { name: "Call", cell: (it) => <strong>{it.resource}</strong> },
    {
      name: "Why",
      kind: "fills",
      cell: (it) => (
        <span className="row">
          <span className="clip muted">{it.reason}</span>
        </span>
      ),
    },
    { name: "State", cell: (it) => <OutcomeBadge outcome={it.state} /> },
    { name: "Asked", cell: (it) => <When time={it.requested_at} /> },
    {
      name: "",
      kind: "figure",
      cell: (it) => (
        <Link className="button compact" href={address.with({ id: it.id })}>
          {it.state === "pending" ? "Review" : "Open"}
        </Link>
      ),
    },
  ];
  return (
    <Page title="Approvals" about="Calls that a policy holds for a person">
      <div className="card">
        <div className="card-head">
          <Tabs label="Views" parameter="view" tabs={VIEWS} />
        </div>
        <Loaded query={list}>
          {({ pages }) => {
            const rows = pages.flatMap((page) => page.approvals);
            return rows.length > 0 ? (
              <Table label="Approvals" columns={columns} rows={rows} rowKey={(it) => it.id} />
            ) : (
              <Empty icon={UserCheck} title={waiting ? "No call is waiting" : "No approvals"}>
                A policy marked <code>@approval</code> holds the calls that it matches.
              </Empty>
            );
          }}
        </Loaded>
        <NextPage query={list} />
      </div>
      {id && <Review key={id} id={id} onClose={() => address.go({ id: null })} />}
    </Page>
  );
}
