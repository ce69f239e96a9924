import { api } from "../../api/client";
import { Route } from "../../design/agents";
import { Badge } from "../../design/Badge";
import { Loaded } from "../../design/states";
import { type Tab, Tabs, useTab } from "../../design/Tabs";
import { useAddress } from "../../lib/address";
import { words } from "../../lib/format";
import { OriginBadge } from "../badges";
import { type Handoff, type Leg, useModel } from "../model";
import { select } from "../selection";
import { Authority } from "./Authority";
import { FindingsHere } from "./FindingsHere";
import { Payloads } from "./Payloads";
import { Task } from "./Task";

const PANELS: [Tab, ...Tab[]] = [
  { id: "payload", label: "Payload" },
  { id: "authority", label: "Authority" },
  { id: "task", label: "Task" },
];

const UNHASHED = { transit: "unverified", source: "unverified" } as const;

export function HandoffInspector({ handoff, leg }: { handoff: Handoff; leg: Leg }) {
  const model = useModel();
  const address = useAddress();
  const panel = useTab("panel", PANELS).id;
  const query = api.useQuery("get", "/api/v1/workflows/{id}/handoffs/{handoff}", {
    params: { path: { id: model.workflow.id, handoff: handoff.id } },
  });
  const back = leg === "result";
  const ends = back ? [handoff.receiver, handoff.sender] : [handoff.sender, handoff.receiver];
  return (
    <>
      <header className="card-head">
        <h2 className="row">
          <Route through={ends} />
        </h2>
        <Badge>{back ? "Answer" : words(handoff.shape)}</Badge>
        <OriginBadge origin={handoff.origin} />
        {query.data?.result && (
          <button
            className="button quiet compact"
            onClick={() => address.go(select.handoff(handoff, back ? "request" : "result"))}
          >
            {back ? "See the request" : "See the answer"}
          </button>
        )}
        <div className="push inspector-tabs">
          <Tabs label="Parts of the handoff" parameter="panel" tabs={PANELS} />
        </div>
      </header>
      <Loaded query={query}>
        {(inspection) => (
          <div className="stack padded">
            {panel === "payload" && (
              <Payloads
                payload={back ? (handoff.result ?? UNHASHED) : handoff.payload}
                content={(back && inspection.result) || inspection.request}
                ends={ends}
              />
            )}
            {panel === "authority" && <Authority handoff={handoff} inspection={inspection} />}
            {panel === "task" && <Task handoff={handoff} inspection={inspection} />}
            <FindingsHere findings={model.findingsOn(handoff)} />
          </div>
        )}
      </Loaded>
    </>
  );
}
