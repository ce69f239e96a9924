import { CircleCheck, Download, Eraser, Loader } from "lucide-react";
import { api, type Schemas } from "../../api/client";
import { Badge } from "../../design/Badge";
import { Capped } from "../../design/Capped";
import { Card } from "../../design/Card";
import { Empty, Loaded } from "../../design/states";
import { type Column, Table } from "../../design/Table";
import { When } from "../../design/When";
import { count, words } from "../../lib/format";
import { save } from "../../lib/save";

export const held = (workflows: Schemas["Affected"][]) =>
  workflows.filter(({ holds }) => holds.length > 0).length;

const COLUMNS: Column<Schemas["Erasure"]>[] = [
  { name: "Erasure", cell: ({ id }) => <code>{id}</code> },
  { name: "Cause", cell: ({ cause }) => words(cause) },
  {
    name: "State",
    cell: ({ state, error }) => (
      <span className="row wrap">
        <Badge
          tone={state === "done" ? "good" : "info"}
          icon={state === "done" ? CircleCheck : Loader}
        >
          {words(state)}
        </Badge>
        {error && (
          <span className="toned small" data-tone="error">
            {error}
          </span>
        )}
      </span>
    ),
  },
  {
    name: "Workflows erased",
    kind: "figure",
    cell: (it) => count(it.workflows.length - held(it.workflows)),
  },
  { name: "Kept by holds", kind: "figure", cell: (it) => count(held(it.workflows)) },
  { name: "Requested", kind: "figure", cell: (it) => <When time={it.requested_at} /> },
  {
    name: "",
    kind: "figure",
    cell: ({ id, receipt }) =>
      receipt && (
        <button
          className="button compact"
          onClick={() => save(`erasure-${id}.json`, JSON.stringify(receipt, null, 2))}
        >
          <Download />
          Receipt
        </button>
      ),
  },
];

export function Erasures() {
  const query = api.useQuery("get", "/api/v1/erasures", undefined, {
    refetchInterval: ({ state }) =>
      !!state.data?.erasures.some((it) => it.state !== "done") && 1000,
  });
  return (
    <Card title="Past erasures">
      <Loaded query={query}>
        {({ erasures }) =>
          erasures.length === 0 ? (
            <Empty icon={Eraser} title="Nothing has been erased" />
          ) : (
            <Capped items={erasures} first={50}>
              {(shown) => (
                <Table label="Erasures" columns={COLUMNS} rows={shown} rowKey={(it) => it.id} />
              )}
            </Capped>
          )
        }
      </Loaded>
    </Card>
  );
}
