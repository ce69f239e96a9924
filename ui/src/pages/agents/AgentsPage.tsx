import { Network } from "lucide-react";
import { Link } from "wouter";
import { api, type Schemas } from "../../api/client";
import { Badge } from "../../design/Badge";
import { Capped } from "../../design/Capped";
import { Card } from "../../design/Card";
import { Tokens } from "../../design/Facts";
import { PeriodChoice } from "../../design/fields";
import { Page } from "../../design/Page";
import { Empty, Loaded } from "../../design/states";
import { type Column, Table } from "../../design/Table";
import { When } from "../../design/When";
import { href } from "../../lib/address";
import { AgentMap } from "./AgentMap";

const MOST_NAMES = 6;

function names(sighted: Schemas["Sighted"][]) {
  if (sighted.length === 0) return <span className="muted">–</span>;
  const more = sighted.length > MOST_NAMES ? [`+${sighted.length - MOST_NAMES}`] : [];
  return <Tokens names={[...sighted.slice(0, MOST_NAMES).map(({ name }) => name), ...more]} />;
}

const COLUMNS: Column<Schemas["SightedAgent"]>[] = [
  {
    name: "Agent",
    cell: ({ name, known }) => (
      <Link className="covers row" href={href("/", { agent: name })}>
        <strong className="clip" style={{ maxWidth: 240 }}>
          {name}
        </strong>
        {known === false && <Badge tone="warning">Not in the rules</Badge>}
      </Link>
    ),
  },
  { name: "Versions", cell: (it) => names(it.versions) },
  { name: "Tools called", cell: (it) => names(it.tools) },
  { name: "Scopes granted", cell: (it) => names(it.scopes) },
  { name: "First seen", kind: "figure", cell: (it) => <When time={it.first_seen} /> },
  { name: "Last seen", kind: "figure", cell: (it) => <When time={it.last_seen} /> },
];

export default function AgentsPage() {
  const query = api.useQuery("get", "/api/v1/agents", undefined, { refetchInterval: 10_000 });
  return (
    <Page title="Agents" about="Every agent seen, and who hands off to whom">
      <Loaded query={query}>
        {({ agents }) =>
          agents.length === 0 ? (
            <Card>
              <Empty icon={Network} title="No agents yet">
                An agent is listed once a workflow that it took part in has gone quiet.
              </Empty>
            </Card>
          ) : (
            <>
              <Card title="Map" actions={<PeriodChoice />}>
                <AgentMap agents={agents} />
              </Card>
              <Card>
                <Capped items={agents} first={100}>
                  {(shown) => (
                    <Table label="Agents" columns={COLUMNS} rows={shown} rowKey={(it) => it.name} />
                  )}
                </Capped>
              </Card>
            </>
          )
        }
      </Loaded>
    </Page>
  );
}
