// Two agents and a handoff. Where the telemetry goes is left to the environment.

import { trace } from "@opentelemetry/api";
import { logs, SeverityNumber } from "@opentelemetry/api-logs";
import { NodeSDK } from "@opentelemetry/sdk-node";

const sdk = new NodeSDK({ autoDetectResources: false });
sdk.start();

function span(name, attributes, inside) {
  trace.getTracer("agents").startActiveSpan(name, { attributes }, (started) => {
    inside(started);
    started.end();
  });
}

function agent(name, inside) {
  const attributes = { "gen_ai.operation.name": "invoke_agent", "gen_ai.agent.name": name };
  span(`invoke_agent ${name}`, attributes, inside);
}

const handoff = {
  "handoff.sender": "intake",
  "handoff.receiver": "compliance",
  "handoff.scope": ["read:a", "read:b"],
  "handoff.payload_sha256": "a".repeat(64),
};
agent("intake", () =>
  span("agent.handoff", handoff, () =>
    agent("compliance", (receiver) => {
      receiver.setAttribute("handoff.received_payload_sha256", "b".repeat(64));
      receiver.addEvent("values", { text: "café 🙂", int: 2 ** 53 - 1, double: 0.5, bool: true });
      logs.getLogger("agents").emit({ body: "checked", severityNumber: SeverityNumber.WARN });
    }),
  ),
);

await sdk.shutdown();
