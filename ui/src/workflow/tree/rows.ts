import type { Handoff, Model, Step } from "../model";

/** A line of the tree: a step, or a handoff where it happened. */
export interface Row {
  key: string;
  step: Step;
  handoff?: Handoff;
  level: number;
  hasChildren: boolean;
}

export interface Shown {
  collapsed: ReadonlySet<string>;
  plumbing: boolean;
  /** Keeps only the steps with this text, as a flat list. */
  filter?: string;
  /** Shown even if it is plumbing. */
  selected?: Step;
}

export function treeRows(model: Model, { collapsed, plumbing, filter, selected }: Shown): Row[] {
  const wanted = filter?.toLowerCase();
  const rows: Row[] = [];
  const ancestors: { depth: number; row: Row }[] = [];
  let closedAt = Infinity;

  for (const step of model.steps) {
    if (step.depth > closedAt) continue;
    closedAt = Infinity;
    while ((ancestors.at(-1)?.depth ?? -1) >= step.depth) ancestors.pop();

    const handoffs = step.handoff_ids.flatMap((id) => model.handoffById.get(id) ?? []);
    if (wanted) {
      const text = [step.name, step.agent, step.text, step.span_id, step.decision?.outcome];
      if (!text.join(" ").toLowerCase().includes(wanted)) continue;
    } else if (step.plumbing && !plumbing) {
      const notable = step === selected || handoffs.length > 0 || model.findingsOn(step).length > 0;
      if (!notable) continue;
    }

    const level = ancestors.length;
    const own = step.kind === "handoff" ? handoffs.shift() : undefined;
    const row = { key: step.id, step, handoff: own, level, hasChildren: false };
    for (const handoff of handoffs) rows.push({ ...row, key: `${step.id} ${handoff.id}`, handoff });
    rows.push(row);
    if (wanted) continue;

    const parent = ancestors.at(-1);
    if (parent) parent.row.hasChildren = true;
    ancestors.push({ depth: step.depth, row });
    if (collapsed.has(step.id)) {
      row.hasChildren = true;
      closedAt = step.depth;
    }
  }
  return rows;
}
