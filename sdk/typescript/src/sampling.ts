// Sampling that cannot lose the evidence.

import { AlwaysOnSampler, type Sampler } from "@opentelemetry/sdk-trace-node";

// A handoff's span means little without the runs at its two ends.
const KEPT = /^(agent\.handoff|agent\.decision|invoke_agent|invoke_workflow)/;
const ALWAYS = new AlwaysOnSampler();

/** Always records agent runs, handoffs, denials and high-stakes actions. `others` decides the rest. */
export function evidenceSampler(others: Sampler): Sampler {
  return {
    shouldSample(parent, traceId, name, kind, attributes, links) {
      const kept = KEPT.test(name) || attributes["decision.high_stakes"] || attributes["decision.outcome"] === "deny";
      return (kept ? ALWAYS : others).shouldSample(parent, traceId, name, kind, attributes, links);
    },
    toString: () => `EvidenceSampler{${others.toString()}}`,
  };
}
