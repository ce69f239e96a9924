import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { createRequire } from "node:module";
import { beforeEach, test } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";
import { context, propagation, trace } from "@opentelemetry/api";
import { logs } from "@opentelemetry/api-logs";
import { LoggerProvider } from "@opentelemetry/sdk-logs";
import { InMemorySpanExporter, NodeTracerProvider, SimpleSpanProcessor } from "@opentelemetry/sdk-trace-node";
import {
  agent,
  currentRun,
  handOff,
  logFields,
  payloadRef,
  receive,
  RejectedPayload,
  ScopeError,
  setup,
} from "tracebaton";
import { z } from "zod";

// An application with providers of its own.
const exporter = new InMemorySpanExporter();
const records = [];
const provider = new NodeTracerProvider({ spanProcessors: [new SimpleSpanProcessor(exporter)] });
provider.register();
logs.setGlobalLoggerProvider(new LoggerProvider({ processors: [{ onEmit: (record) => records.push(record) }] }));
setup();

beforeEach(() => {
  exporter.reset();
  records.length = 0;
});
const spans = (name) => exporter.getFinishedSpans().filter((span) => span.name === name);
const logged = (key) => records.map((record) => record.attributes[key]).filter(Boolean);
const envelope = (options = {}, payload = "go") =>
  agent("a", { principal: "user:amara", scope: "read:*" }, () => handOff("b", payload, options, (h) => h.envelope()));

test("the application's provider is kept, and require gives the same copy as import", () => {
  assert.equal(trace.getTracerProvider().getDelegate(), provider);
  assert.equal(createRequire(import.meta.url)("tracebaton").handOff, handOff);
});

test("scope only narrows unless widened", () => {
  assert.throws(() => envelope({ scope: "read:x write:x" }), ScopeError);
  const scopeOf = (run) => run.scope;
  assert.deepEqual(receive("b", envelope({ scope: "write:x", widen: true }), scopeOf), ["write:x"]);
  assert.deepEqual(receive("b", envelope({ scope: "read:x" }), { scope: "read:* write:x" }, scopeOf), ["read:x"]);
});

test("other outgoing calls and external receivers learn nothing of the principal", () => {
  const headers = {};
  receive("b", envelope(), () => propagation.inject(context.active(), headers));
  assert.deepEqual(Object.keys(headers), ["traceparent"]);
  assert.doesNotMatch(envelope({ external: true }), /amara|read:/);
});

for (const schema of [z.object({ period: z.string() }), (figures) => "period" in figures]) {
  test(`an artifact is checked by hash and by a schema ${typeof schema}`, () => {
    const [whole, bare] = [{ income: 96000, period: "annual" }, { income: 96000 }];
    const check = (sent, stored) => {
      const message = envelope({ ref: "store:1" }, sent);
      assert.deepEqual([payloadRef(message), JSON.parse(message).payload], ["store:1", undefined]);
      const payload = Buffer.from(JSON.stringify(stored));
      return receive("b", message, { payload, schema, strict: true }, (run) => run.payload);
    };
    assert.deepEqual(check(whole, whole), whole);
    assert.throws(() => check(whole, bare), RejectedPayload);
    assert.throws(() => check(bare, bare), /schema/);
    assert.deepEqual(logged("task.state"), ["rejected", "rejected"]);
  });
}

test("a retry keeps its id, and an error keeps its message to itself", async () => {
  let first;
  await agent("a", async () => {
    const attempt = handOff("b", "go", async (handoff) => {
      first = handoff;
      assert.deepEqual(logged("handoff.id"), [handoff.id]);
      throw new RangeError("secret");
    });
    await assert.rejects(attempt, /secret/);
    handOff("b", "go", { retryOf: first }, () => {});
  });
  const [one, two] = spans("agent.handoff");
  assert.deepEqual([one.status.message, two.status.code], ["RangeError", 0]);
  assert.deepEqual([two.attributes["handoff.id"], two.attributes["handoff.attempt"]], [first.id, 2]);
});

test("a working task ends with its run, and a parked one does not", async () => {
  receive("b", envelope(), (run) => run.state("working"));
  receive("b", envelope(), (run) => run.state("input-required"));
  await assert.rejects(receive("b", envelope(), async () => AbortSignal.abort().throwIfAborted()));
  assert.deepEqual(logged("task.state"), ["working", "completed", "input-required", "canceled"]);
});

test("switching back returns to the earlier depth", () => {
  let message = envelope({ shape: "switch" });
  const depths = ["ba", "ab", "bc", "ca"].map(([name, next]) =>
    receive(name, message, ({ depth }) => {
      message = handOff(next, "go", { shape: "switch" }, (handoff) => handoff.envelope());
      return depth;
    }),
  );
  assert.deepEqual(depths, [1, 0, 1, 2]);
});

test("concurrent runs each stamp their own log lines", async () => {
  const fields = (taskId, delay) =>
    receive("b", new Headers(JSON.parse(envelope({ taskId })).headers), () => sleep(delay).then(logFields));
  const [slow, fast] = await Promise.all([fields("t-1", 5), fields("t-2", 0)]);
  assert.deepEqual([slow.task_id, fast.task_id, fast.agent, logFields()], ["t-1", "t-2", "b", {}]);
  assert.notEqual(slow["workflow.id"], fast["workflow.id"]);
});

test("a run lasts as long as its generator or its thenable", async () => {
  const names = agent("a", async function* () {
    yield currentRun().name;
    yield currentRun().name;
  });
  for await (const name of names) assert.deepEqual([name, spans("invoke_agent a").length], ["a", 0]);
  const answer = agent("a", () => ({ then: (resolve) => setTimeout(resolve, 1, 7) }));
  assert.equal(spans("invoke_agent a").length, 1);
  assert.deepEqual([await answer, spans("invoke_agent a").length], [7, 2]);
});

test("with no tracing set up, a handoff is still verified", () => {
  const program = `const t = require("tracebaton");
    t.agent("a", () => t.handOff("b", 1, (h) => t.receive("b", h.envelope(), (run) => console.log(run.verified))))`;
  assert.equal(String(execFileSync(process.execPath, ["-e", program])), "true\n");
});
