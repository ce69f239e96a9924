import { keepPreviousData } from "@tanstack/react-query";
import { Inbox } from "lucide-react";
import { Link } from "wouter";
import { api, type Schemas } from "../../api/client";
import { useLiveFindings } from "../../api/live";
import { Capped } from "../../design/Capped";
import { Choice, PeriodChoice } from "../../design/fields";
import { Page } from "../../design/Page";
import { Empty, Loaded } from "../../design/states";
import { type Tab, Tabs, useTab } from "../../design/Tabs";
import { When } from "../../design/When";
import { KINDS, SEVERITY_ICONS, SeverityIcon, Where } from "../../findings/kinds";
import { useAddress } from "../../lib/address";
import { count, words } from "../../lib/format";
import { GroupDetail } from "./GroupDetail";

type Status = Schemas["FindingStatus"];

const STATUSES: [Tab & { id: Status }, ...(Tab & { id: Status })[]] = [
  { id: "open", label: "Open" },
  { id: "acknowledged", label: "Acknowledged" },
  { id: "resolved", label: "Resolved" },
  { id: "muted", label: "Muted" },
];

export default function FindingsPage() {
  const address = useAddress();
  const connected = useLiveFindings();
  const filters = {
    status: useTab("status", STATUSES).id,
    kind: address.get<Schemas["Kind"]>("kind"),
    severity: address.get<Schemas["Severity"]>("severity"),
    since: address.get("since"),
  };
  const query = api.useQuery(
    "get",
    "/api/v1/findings/groups",
    { params: { query: filters } },
    { placeholderData: keepPreviousData },
  );
  const live = (
    <span className="live small muted" data-tone={connected ? "good" : "neutral"} role="status">
      {connected ? "Live" : "Connecting"}
    </span>
  );
  const severities = Object.keys(SEVERITY_ICONS).map((it) => [it, words(it)] as const);
  return (
    <Page title="Findings" status={live} about="Grouped by kind and edge, the most serious first">
      <div className="row wrap">
        <Tabs label="Status" parameter="status" tabs={STATUSES} />
        <div className="row push">
          <Choice parameter="severity" label="Severity" unset="Any severity" options={severities} />
          <Choice parameter="kind" label="Kind" unset="Any kind" options={Object.entries(KINDS)} />
          <PeriodChoice />
        </div>
      </div>
      <Loaded query={query}>
        {({ groups }) => {
          const current = groups.find(({ id }) => id === address.get("group")) ?? groups[0];
          if (!current) {
            return (
              <div className="card">
                <Empty icon={Inbox} title={`No ${filters.status} findings`}>
                  New findings appear here as they are raised.
                </Empty>
              </div>
            );
          }
          return (
            <div className="master-detail">
              <nav className="card rows" aria-label="Groups">
                <Capped items={groups} first={100}>
                  {(shown) =>
                    shown.map((it) => <Group key={it.id} group={it} current={it === current} />)
                  }
                </Capped>
              </nav>
              <GroupDetail
                key={current.id}
                group={current}
                status={filters.status}
                since={filters.since}
              />
            </div>
          );
        }}
      </Loaded>
    </Page>
  );
}

function Group({ group, current }: { group: Schemas["FindingGroup"]; current: boolean }) {
  const address = useAddress();
  return (
    <Link
      className="stack choice"
      style={{ gap: 2 }}
      href={address.with({ group: group.id })}
      aria-current={current}
    >
      <span className="row">
        <SeverityIcon {...group} />
        <strong className="clip grow">{KINDS[group.kind]}</strong>
        <span className="badge" data-tone="neutral">
          {count(group.count)}
        </span>
      </span>
      <span className="row small muted" style={{ paddingLeft: 23 }}>
        <Where {...group} />
        <span className="push">
          <When time={group.last_seen} />
        </span>
      </span>
    </Link>
  );
}
