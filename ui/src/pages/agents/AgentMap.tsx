import { useMemo } from "react";
import { Link } from "wouter";
import { api, type Schemas } from "../../api/client";
import { useTotals } from "../../api/statistics";
import { Graph } from "../../design/Graph";
import { KINDS, SeverityIcon, worstFirst } from "../../findings/kinds";
import { href, useAddress } from "../../lib/address";
import { compact, plural } from "../../lib/format";

/** Edges are as thick as they are busy, and marked where they have open findings. */
export function AgentMap({ agents }: { agents: Schemas["SightedAgent"][] }) {
  const since = useAddress().get("since");
  const traffic = useTotals("edge", since).data?.points;
  const work = useTotals("agent", since).data?.points;
  const groups = api.useQuery("get", "/api/v1/findings/groups", { params: { query: { since } } })
    .data?.groups;

  const nodes = useMemo(() => agents.map(({ name }) => name), [agents]);
  const edges = useMemo(() => {
    const volumes = new Map(traffic?.map(({ key, volume }) => [key, volume]));
    const faults = worstFirst(groups ?? []).filter(({ severity }) => severity !== "info");
    const all = agents.flatMap(({ name: from, hands_to }) =>
      hands_to.map(({ name: to }) => {
        // A fault in an answer runs against the edge.
        const isAnswer = !agents
          .find(({ name }) => name === to)
          ?.hands_to.some(({ name }) => name === from);
        const here = faults.filter(
          ({ sender, receiver }) =>
            (sender === from && receiver === to) ||
            (isAnswer && sender === to && receiver === from),
        );
        const unexpected = here.find(({ kind }) => kind === "unexpected_edge");
        return {
          from,
          to,
          volume: volumes.get(`${from} -> ${to}`) ?? 0,
          unexpected,
          fault: unexpected ?? here[0],
        };
      }),
    );
    return all.sort((a, b) => Number(!a.fault) - Number(!b.fault) || b.volume - a.volume);
  }, [agents, traffic, groups]);
  const busiest = edges.reduce((most, { volume }) => Math.max(most, volume), 1);

  return (
    <Graph
      label="Map of agents"
      nodes={nodes}
      edges={edges}
      stroke={({ volume, fault }) => ({
        className: "hop",
        "data-tone": fault?.severity,
        style: { strokeWidth: 1 + 2 * Math.sqrt(volume / busiest) },
      })}
      node={(name, style) => {
        const unknown = agents.find((agent) => agent.name === name)?.known === false;
        const volume = work?.find(({ key }) => key === name)?.volume ?? 0;
        return (
          <Link
            key={name}
            className="graph-node"
            style={style}
            href={href("/", { agent: name, since })}
          >
            <span className="row">
              <strong className="clip grow">{name}</strong>
              {unknown && <SeverityIcon severity="warning" />}
            </span>
            <span className="small muted">
              {unknown ? "Not in the rules" : work && plural(volume, "workflow")}
            </span>
          </Link>
        );
      }}
      mark={({ from, to, volume, fault, unexpected }, style) => {
        const label = `${from} to ${to}: ${plural(volume, "handoff")}${fault ? `, ${KINDS[fault.kind]}` : ""}`;
        return (
          <Link
            key={JSON.stringify([from, to])}
            className="graph-mark"
            style={style}
            data-tone={fault?.severity}
            title={label}
            href={
              fault ? href("/findings", { group: fault.id }) : href("/dashboards", { by: "edge" })
            }
          >
            <span className="unseen">{`Handoffs from ${from} to ${to}: `}</span>
            {fault && <SeverityIcon {...fault} />}
            {traffic && compact(volume)}
            {unexpected && <span className="graph-caption">Unexpected</span>}
          </Link>
        );
      }}
    />
  );
}
