import { useMemo } from "react";
import { Link } from "wouter";
import { AgentName } from "../design/agents";
import { Graph } from "../design/Graph";
import { SeverityIcon, worstFirst } from "../findings/kinds";
import { useAddress } from "../lib/address";
import { compact, dollars, plural } from "../lib/format";
import { HopButton, hopStroke } from "./hops";
import { Legend } from "./Legend";
import { type Handoff, type Model, useModel } from "./model";
import { select, useSelection } from "./selection";

/** One edge for each pair of agents. It stands for its worst handoff, or else its first. */
function edgesOf(model: Model) {
  const pairs = new Map<string, [Handoff, ...Handoff[]]>();
  for (const handoff of model.workflow.handoffs) {
    if (handoff.receiver == null) continue;
    const key = JSON.stringify([handoff.sender, handoff.receiver]);
    if (!pairs.get(key)?.push(handoff)) pairs.set(key, [handoff]);
  }
  const edges = [...pairs].map(([key, handoffs]) => {
    const [finding] = worstFirst(handoffs.flatMap((handoff) => model.findingsOn(handoff)));
    const handoff = (finding && model.handoffOf(finding)) ?? handoffs[0];
    return { key, from: handoff.sender, to: handoff.receiver ?? "", handoff, handoffs, finding };
  });
  return edges.sort((a, b) => Number(!a.finding) - Number(!b.finding));
}

export default function AgentGraph() {
  const model = useModel();
  const address = useAddress();
  const selection = useSelection();
  const nodes = useMemo(() => [...model.cast.keys()], [model]);
  const edges = useMemo(() => edgesOf(model), [model]);

  const node = (name: string, style: object) => {
    const agent = model.workflow.agents.find((it) => it.name === name);
    const first = model.steps.find((step) => step.agent === name);
    const finding = model.findings.find((it) => it.agent === name);
    const tokens = agent ? agent.usage.input_tokens + agent.usage.output_tokens : 0;
    const cost = agent?.usage.cost_usd;
    const about = [
      agent?.version,
      tokens && `${compact(tokens)} tokens`,
      cost && dollars(cost),
    ].filter(Boolean);
    return (
      <Link
        key={name}
        className="graph-node"
        style={style}
        href={address.with(first ? select.step(first) : {})}
        aria-current={selection.step?.agent === name}
      >
        <span className="row">
          <AgentName name={name} />
          <span className="row push">{finding && <SeverityIcon {...finding} />}</span>
        </span>
        {about.length > 0 && (
          <span className="small muted clip" title={about.join(" · ")}>
            {about.slice(0, 2).join(" · ")}
          </span>
        )}
      </Link>
    );
  };
  return (
    <>
      <Graph
        label="Agents and handoffs"
        nodes={nodes}
        edges={edges}
        node={node}
        stroke={({ handoff, finding }) => hopStroke(handoff, finding)}
        mark={({ key, handoff, handoffs, finding }, style) => (
          <HopButton
            key={key}
            handoff={handoff}
            leg={finding?.leg ?? "request"}
            finding={finding}
            caption={handoffs.length > 1 ? plural(handoffs.length, "time") : undefined}
            selected={handoffs.some((it) => it === selection.handoff)}
            style={style}
            onClick={() => address.go(select.handoff(handoff, finding?.leg ?? undefined))}
          />
        )}
      />
      <Legend />
    </>
  );
}
