import { Link } from "wouter";
import type { Schemas } from "../../api/client";
import { Capped } from "../../design/Capped";
import { type Column, Table } from "../../design/Table";
import { workflowHref } from "../../lib/address";

const LONGEST_CELL = 300;

type Rows = Schemas["SqlAnswer"] & { rows: unknown[][] };

/** Keeps the digits of a 64-bit integer, which a JavaScript number would round. */
export function readAnswer(json: string): Rows {
  const exact = (_key: string, value: unknown, context?: { source?: string }) =>
    Number.isInteger(value) && !Number.isSafeInteger(value) ? (context?.source ?? value) : value;
  return JSON.parse(json, exact);
}

export function Answer({ columns, rows }: Rows) {
  const shown = columns.map((name, index): Column<unknown[]> => ({
    name,
    kind: rows.some((row) => typeof row[index] === "number") ? "figure" : undefined,
    cell: (row) => <Cell column={name} value={row[index]} />,
  }));
  return (
    <Capped items={rows} first={100}>
      {(some) => <Table label="Answer" columns={shown} rows={some} />}
    </Capped>
  );
}

function Cell({ column, value }: { column: string; value: unknown }) {
  if (value === null) return <code className="muted">null</code>;
  const text = typeof value === "string" ? value : JSON.stringify(value);
  if (column === "workflow_id" || column === "trace_id") {
    return (
      <Link className="link mono" href={workflowHref(text)}>
        {text}
      </Link>
    );
  }
  const cut = text.length > LONGEST_CELL ? `${text.slice(0, LONGEST_CELL)}…` : text;
  return (
    <code className="clip" style={{ display: "block", maxWidth: 480 }} title={cut}>
      {cut}
    </code>
  );
}
