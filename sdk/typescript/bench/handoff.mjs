// One handoff of 2 KB, through this package and by hand on plain OpenTelemetry.

import { createHash } from "node:crypto";
import { readFileSync } from "node:fs";
import { context, propagation } from "@opentelemetry/api";
import { logs } from "@opentelemetry/api-logs";
import { LoggerProvider } from "@opentelemetry/sdk-logs";
import { NodeTracerProvider } from "@opentelemetry/sdk-trace-node";
import canonicalize from "canonicalize";
import { agent, handOff, receive } from "tracebaton";

const payload = JSON.parse(readFileSync(new URL("../../../fixtures/payload-2kb.json", import.meta.url)));
const provider = new NodeTracerProvider();
provider.register();
logs.setGlobalLoggerProvider(new LoggerProvider({ processors: [{ onEmit() {} }] }));
const [tracer, logger] = [provider.getTracer("by hand"), logs.getLogger("by hand")];
const digest = () => createHash("sha256").update(canonicalize(payload)).digest("hex");

function byHand(startEvent) {
  const sent = digest();
  const attributes = {
    "handoff.task_id": "t-1",
    "handoff.sender": "extraction",
    "handoff.receiver": "compliance",
    "handoff.principal": "user:amara",
    "handoff.scope": ["read:extracted"],
    "handoff.payload_sha256": sent,
  };
  tracer.startActiveSpan("agent.handoff", { attributes }, (handoff) => {
    if (startEvent) logger.emit({ eventName: "agent.handoff", attributes });
    const headers = { "x-payload-sha256": sent };
    propagation.inject(context.active(), headers);

    const received = digest();
    const checks = {
      "gen_ai.operation.name": "invoke_agent",
      "gen_ai.agent.name": "compliance",
      "handoff.received_payload_sha256": received,
      "handoff.payload_hash_match": received === headers["x-payload-sha256"],
    };
    const parent = propagation.extract(context.active(), headers);
    tracer.startActiveSpan("invoke_agent compliance", { attributes: checks }, parent, (run) => run.end());
    handoff.end();
  });
}

const ways = {
  tracebaton: () =>
    handOff("compliance", payload, { shape: "remote", scope: ["read:extracted"] }, ({ headers }) =>
      receive("compliance", headers, { payload, strict: true }, () => {}),
    ),
  "by hand": () => byHand(true),
  "by hand, no start event": () => byHand(false),
};

// The fastest of many short rounds, which a busy machine does not disturb.
const best = {};
agent("extraction", { principal: "user:amara", scope: "read:*" }, () => {
  for (let round = 0; round < 1000; round++) {
    for (const [name, way] of Object.entries(ways)) {
      const start = performance.now();
      for (let i = 0; i < 10; i++) way();
      best[name] = Math.min(best[name] ?? Infinity, (performance.now() - start) * 100);
    }
  }
});
for (const [name, micros] of Object.entries(best)) {
  console.log(`${name.padEnd(24)} ${micros.toFixed(1)} µs  tracebaton takes ${(best.tracebaton / micros).toFixed(2)}x`);
}
