import dagre from "@dagrejs/dagre";
import { type CSSProperties, type ReactNode, useMemo, useRef } from "react";
import { useWidth } from "../lib/useWidth";
import { nameWidth } from "./agents";
import { Notice } from "./states";
import "./graph.css";

const NODE_HEIGHT = 54;
const LABEL = { width: 44, height: 24, labelpos: "c" as const };
const SMALLEST = 0.7;
/** Laying out more takes seconds, and the picture could not be read. */
const MOST_EDGES = 150;
const MOST_NODES = 100;

interface Point {
  x: number;
  y: number;
}

interface Edge {
  from: string;
  to: string;
}

interface GraphProps<E> {
  label: string;
  nodes: readonly string[];
  /** The most important first: the rest may be left out. */
  edges: readonly E[];
  node: (name: string, style: CSSProperties) => ReactNode;
  mark: (edge: E, style: CSSProperties) => ReactNode;
  stroke: (edge: E) => object;
}

/** Agents and the edges between them, laid out from left to right. */
export function Graph<E extends Edge>({ label, nodes, edges, node, mark, stroke }: GraphProps<E>) {
  const layout = useMemo(() => layOut(nodes, edges), [nodes, edges]);
  const frame = useRef<HTMLDivElement>(null);
  const zoom = Math.max(SMALLEST, Math.min(1, useWidth(frame) / layout.width));
  const { width, height } = layout;
  return (
    <>
      {layout.partial && (
        <Notice>There are too many to draw. This is a part, with any faults first.</Notice>
      )}
      <div ref={frame} className="graph" role="group" aria-label={label} tabIndex={0}>
        <div style={{ width, height, zoom }}>
          <svg width={width} height={height} aria-hidden>
            {layout.edges.map(({ edge, points }, index) => (
              <g key={index} {...stroke(edge)}>
                <path d={curve(points)} />
                <path className="head" d="M0 0l-8 -4.500v9z" transform={heading(points)} />
              </g>
            ))}
          </svg>
          {layout.nodes.map(({ name, x, y }) => node(name, { left: x, top: y, ...layout.size }))}
          {layout.edges.map(({ edge, x, y }) => mark(edge, { left: x, top: y }))}
        </div>
      </div>
    </>
  );
}

function layOut<E extends Edge>(allNodes: readonly string[], allEdges: readonly E[]) {
  const edges = allEdges.slice(0, MOST_EDGES);
  const joined = new Set(edges.flatMap(({ from, to }) => [from, to]));
  const names = [...new Set([...allNodes, ...joined])].filter(
    (name, index) => joined.has(name) || index < MOST_NODES,
  );
  // Names come from telemetry, and the library keeps ids as keys of plain objects.
  const ids = new Map(names.map((name, index) => [name, `n${index}`]));
  const id = (name: string) => ids.get(name) ?? "";

  const size = { width: nameWidth(names) + 70, height: NODE_HEIGHT };
  const graph = new dagre.graphlib.Graph();
  graph.setGraph({
    rankdir: "LR",
    nodesep: 22,
    ranksep: 56,
    edgesep: 22,
    marginx: 24,
    marginy: 24,
  });
  for (const name of names) graph.setNode(id(name), { ...size });
  for (const { from, to } of edges) graph.setEdge(id(from), id(to), { ...LABEL });
  dagre.layout(graph);

  return {
    size,
    partial: edges.length < allEdges.length || names.length < allNodes.length,
    width: graph.graph().width as number,
    height: graph.graph().height as number,
    nodes: names.map((name) => ({ name, ...(graph.node(id(name)) as Point) })),
    edges: edges.map((edge) => ({
      edge,
      ...(graph.edge(id(edge.from), id(edge.to)) as Point & { points: Point[] }),
    })),
  };
}

/** A smooth line that passes through every point, so that an edge's mark sits on it. */
function curve(points: readonly Point[]): string {
  const pieces = points.map((to, index) => {
    const from = points[index - 1];
    if (!from) return `M${to.x} ${to.y}`;
    const [before, after] = [points[index - 2] ?? from, points[index + 1] ?? to];
    const leaving = `${from.x + (to.x - before.x) / 6} ${from.y + (to.y - before.y) / 6}`;
    const arriving = `${to.x - (after.x - from.x) / 6} ${to.y - (after.y - from.y) / 6}`;
    return `C${leaving} ${arriving} ${to.x} ${to.y}`;
  });
  return pieces.join("");
}

function heading(points: readonly Point[]): string {
  const [from, to] = points.slice(-2) as [Point, Point];
  const degrees = (Math.atan2(to.y - from.y, to.x - from.x) * 180) / Math.PI;
  return `translate(${to.x} ${to.y}) rotate(${degrees})`;
}
