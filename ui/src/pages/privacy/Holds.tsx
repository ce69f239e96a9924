import { Scale } from "lucide-react";
import { Link } from "wouter";
import { useMay } from "../../access/session";
import { api, refresh, type Schemas } from "../../api/client";
import { Card } from "../../design/Card";
import { Confirm } from "../../design/Dialog";
import { Field, submitted } from "../../design/fields";
import { Empty, Loaded, Refusal } from "../../design/states";
import { type Column, Table } from "../../design/Table";
import { When } from "../../design/When";
import { workflowHref } from "../../lib/address";
import { count } from "../../lib/format";
import { TargetFields, targetOf } from "./TargetFields";

const LINKED = 3;
const changed = { onSuccess: () => refresh("/api/v1/holds") };

const COLUMNS: Column<Schemas["Hold"]>[] = [
  {
    name: "Reason",
    cell: ({ reason }) => <strong className="prose">{reason || "None given"}</strong>,
  },
  {
    name: "Workflows",
    cell: ({ workflow_ids: ids }) => (
      <span className="row">
        {ids.slice(0, LINKED).map((id) => (
          <Link key={id} className="link mono" href={workflowHref(id)}>
            {id.slice(0, 8)}
          </Link>
        ))}
        {ids.length > LINKED && <span className="count">+{count(ids.length - LINKED)}</span>}
      </span>
    ),
  },
  { name: "Placed", cell: (it) => <When time={it.placed_at} /> },
  { name: "", kind: "figure", cell: ({ id }) => <Release id={id} /> },
];

export function Holds() {
  const query = api.useQuery("get", "/api/v1/holds");
  return (
    <Card title="Holds in force">
      <Loaded query={query}>
        {({ holds }) =>
          holds.length > 0 ? (
            <Table label="Holds" columns={COLUMNS} rows={holds} rowKey={(it) => it.id} />
          ) : (
            <Empty icon={Scale} title="No holds">
              A hold keeps workflows from retention, sampling and erasure.
            </Empty>
          )
        }
      </Loaded>
    </Card>
  );
}

export function HoldForm() {
  const place = api.useMutation("post", "/api/v1/holds", changed);
  const submit = submitted((field, form) =>
    place.mutate(
      { body: { ...targetOf(field), reason: field("reason") } },
      { onSuccess: () => form.reset() },
    ),
  );
  return (
    <Card title="Place a hold">
      <div className="stack padded">
        <form className="form-row" onSubmit={submit}>
          <TargetFields />
          <Field label="Reason" grow>
            <input className="input" name="reason" placeholder="Such as a case reference" />
          </Field>
          <button className="button primary" disabled={place.isPending}>
            Place hold
          </button>
        </form>
        <Refusal error={place.error} />
      </div>
    </Card>
  );
}

function Release({ id }: { id: string }) {
  const release = api.useMutation("delete", "/api/v1/holds/{id}", changed);
  if (!useMay()("privacy")) return null;
  return (
    <Confirm
      label="Release"
      title="Release this hold?"
      state={release}
      onConfirm={() => release.mutate({ params: { path: { id } } })}
    >
      Retention may then remove its workflows at once.
    </Confirm>
  );
}
