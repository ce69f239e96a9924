import { useVirtualizer } from "@tanstack/react-virtual";
import { SearchX } from "lucide-react";
import { type KeyboardEvent, useEffect, useEffectEvent, useMemo, useRef, useState } from "react";
import { SearchBox } from "../../design/fields";
import { Empty } from "../../design/states";
import { useAddress } from "../../lib/address";
import { useModel } from "../model";
import { select, useSelection } from "../selection";
import { type Row, treeRows } from "./rows";
import { TreeRow } from "./TreeRow";
import "./tree.css";

const ROW_HEIGHT = 30;

/** Every span, log record and decision in its place. Only the rows in view are drawn. */
export function Tree() {
  const model = useModel();
  const address = useAddress();
  const { step, handoff } = useSelection();
  const [collapsed, setCollapsed] = useState<ReadonlySet<string>>(new Set());
  const plumbing = address.get("internals") === "shown";
  const filter = address.get("filter");
  const rows = useMemo(
    () => treeRows(model, { collapsed, plumbing, filter, selected: step }),
    [model, collapsed, plumbing, filter, step],
  );
  const current = useMemo(
    () => rows.findLastIndex((row) => (handoff ? row.handoff === handoff : row.step === step)),
    [rows, handoff, step],
  );
  const hasPlumbing = useMemo(() => model.steps.some((it) => it.plumbing), [model]);

  const frame = useRef<HTMLDivElement>(null);
  const list = useVirtualizer({
    count: rows.length,
    getScrollElement: () => frame.current,
    estimateSize: () => ROW_HEIGHT,
    overscan: 12,
  });
  const reveal = useEffectEvent(() => {
    const { startIndex = 0, endIndex = 0 } = list.range ?? {};
    const isNear = current >= startIndex - 1 && current <= endIndex + 1;
    if (current >= 0) list.scrollToIndex(current, { align: isNear ? "auto" : "center" });
  });
  useEffect(() => void reveal(), [step?.id, handoff?.id]);

  const choose = (row: Row | undefined, replace = false) =>
    row &&
    address.go(row.handoff ? select.handoff(row.handoff) : select.step(row.step), { replace });
  const fold = ({ step, hasChildren }: Row, closed: boolean) => {
    const next = new Set(collapsed);
    if (closed && hasChildren) next.add(step.id);
    else next.delete(step.id);
    setCollapsed(next);
  };
  const onKeyDown = (event: KeyboardEvent) => {
    const row = rows[current];
    const actions: Record<string, (() => unknown) | undefined> = {
      ArrowDown: () => choose(rows[current + 1], true),
      ArrowUp: () => choose(rows[current - 1], true),
      Home: () => choose(rows[0], true),
      End: () => choose(rows.at(-1), true),
      ArrowLeft: () => row && fold(row, true),
      ArrowRight: () => row && fold(row, false),
    };
    const action = actions[event.key];
    if (action) event.preventDefault();
    action?.();
  };

  const items = list.getVirtualItems();
  return (
    <>
      <div className="row tree-tools">
        <SearchBox parameter="filter" label="Filter steps" />
        {hasPlumbing && (
          <button
            className="button"
            aria-pressed={plumbing}
            onClick={() => address.go({ internals: plumbing ? null : "shown" })}
          >
            Framework internals
          </button>
        )}
      </div>
      {rows.length === 0 && <Empty icon={SearchX} title="No step matches" />}
      <div
        ref={frame}
        className="tree"
        hidden={rows.length === 0}
        role="tree"
        aria-label="Steps"
        aria-activedescendant={
          items.some((it) => it.index === current) ? `row-${current}` : undefined
        }
        tabIndex={0}
        onKeyDown={onKeyDown}
      >
        <div style={{ height: list.getTotalSize() }} role="none">
          {items.map(({ index, start }) => {
            const row = rows[index] as Row;
            const closed = collapsed.has(row.step.id);
            return (
              <div
                key={row.key}
                id={`row-${index}`}
                className="tree-row"
                role="treeitem"
                aria-level={row.level + 1}
                aria-selected={index === current}
                aria-expanded={row.hasChildren ? !closed : undefined}
                style={{ height: ROW_HEIGHT, top: start }}
                onClick={() => choose(row)}
              >
                <TreeRow row={row} onFold={() => fold(row, !closed)} />
              </div>
            );
          })}
        </div>
      </div>
    </>
  );
}
