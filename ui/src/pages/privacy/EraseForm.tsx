import { Link } from "wouter";
import { api, queries, type Schemas } from "../../api/client";
import { Badge } from "../../design/Badge";
import { Capped } from "../../design/Capped";
import { Card } from "../../design/Card";
import { Confirm } from "../../design/Dialog";
import { submitted } from "../../design/fields";
import { Refusal } from "../../design/states";
import { type Column, Table } from "../../design/Table";
import { workflowHref } from "../../lib/address";
import { count, plural } from "../../lib/format";
import { held } from "./Erasures";
import { TargetFields, targetOf } from "./TargetFields";

const COLUMNS: Column<Schemas["Affected"]>[] = [
  {
    name: "Workflow",
    cell: ({ workflow_id: id }) =>
      id ? (
        <Link className="link mono" href={workflowHref(id)}>
          {id}
        </Link>
      ) : (
        "Records outside any workflow"
      ),
  },
  {
    name: "Effect",
    cell: ({ effect, holds }) => {
      if (holds.length > 0) return <Badge tone="info">Kept by a hold</Badge>;
      return effect === "whole" ? (
        <Badge tone="error">Erased whole</Badge>
      ) : (
        <Badge tone="warning">Mentions erased</Badge>
      );
    },
  },
  { name: "Spans", kind: "figure", cell: (it) => count(it.spans) },
  { name: "Log records", kind: "figure", cell: (it) => count(it.logs) },
  { name: "Content values", kind: "figure", cell: (it) => count(it.content_values) },
  { name: "Labels", kind: "figure", cell: (it) => count(it.labels) },
];

/** Erasing is offered only after a preview, and only for what was previewed. */
export function EraseForm() {
  const preview = api.useMutation("post", "/api/v1/erasures/preview");
  const erase = api.useMutation("post", "/api/v1/erasures", {
    onSuccess: () => {
      preview.reset();
      // What was erased must not linger in this tab's memory.
      queries.removeQueries({ type: "inactive" });
      return queries.invalidateQueries();
    },
  });
  const affected = preview.data?.workflows;
  const kept = held(affected ?? []);
  return (
    <Card title="Erase">
      <div className="stack padded">
        <form
          key={erase.data?.id}
          className="form-row"
          onChange={() => preview.reset()}
          onSubmit={submitted((field) => preview.mutate({ body: targetOf(field) }))}
        >
          <TargetFields />
          <button className="button primary" disabled={preview.isPending}>
            Preview
          </button>
        </form>
        <Refusal error={preview.error} />
        {affected && affected.length > 0 && (
          <div className="card">
            <Capped items={affected} first={10}>
              {(shown) => <Table label="What would be erased" columns={COLUMNS} rows={shown} />}
            </Capped>
          </div>
        )}
        {affected && preview.variables && (
          <div className="row">
            <p className="grow" role="status">
              {affected.length === 0
                ? "Nothing stored matches."
                : `This affects ${plural(affected.length - kept, "workflow")}.`}
              {kept > 0 && ` Holds keep back ${count(kept)} more.`} Nothing has been changed yet.
            </p>
            <Confirm
              prominent
              label="Erase"
              title="Erase for good?"
              state={erase}
              onConfirm={() => erase.mutate(preview.variables)}
            >
              It is hidden at once and then removed from every file. This cannot be undone.
            </Confirm>
          </div>
        )}
      </div>
    </Card>
  );
}
