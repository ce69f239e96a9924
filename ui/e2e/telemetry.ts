import { randomBytes } from "node:crypto";

type Attributes = Record<string, string>;

const messages = (role: string, content: string) =>
  JSON.stringify([{ role, parts: [{ type: "text", content }] }]);

/** Writes one trace as OTLP/JSON spans. Spans nest as the callbacks do. */
export class Trace {
  readonly id = randomBytes(16).toString("hex");
  readonly spans: object[] = [];
  private parent?: string;
  private clock = Date.now() - 600_000;

  span(name: string, attributes: Attributes = {}, inside?: () => void) {
    const [parentSpanId, spanId, start] = [
      this.parent,
      randomBytes(8).toString("hex"),
      this.tick(),
    ];
    this.parent = spanId;
    inside?.();
    this.parent = parentSpanId;
    this.spans.push({
      traceId: this.id,
      spanId,
      parentSpanId,
      name,
      startTimeUnixNano: start,
      endTimeUnixNano: this.tick(),
      attributes: Object.entries(attributes).map(([key, stringValue]) => ({
        key,
        value: { stringValue },
      })),
    });
    return spanId;
  }

  agent(name: string, inside?: () => void, attributes: Attributes = {}) {
    const stated = {
      "gen_ai.operation.name": "invoke_agent",
      "gen_ai.agent.name": name,
      ...attributes,
    };
    return this.span(`invoke_agent ${name}`, stated, inside);
  }

  model(prompt: string, reply: string) {
    return this.span("chat gpt-4o-mini", {
      "gen_ai.operation.name": "chat",
      "gen_ai.request.model": "gpt-4o-mini",
      "gen_ai.input.messages": messages("user", prompt),
      "gen_ai.output.messages": messages("assistant", reply),
    });
  }

  tool(name: string, result: string) {
    return this.span(`execute_tool ${name}`, {
      "gen_ai.operation.name": "execute_tool",
      "gen_ai.tool.name": name,
      "gen_ai.tool.call.result": result,
    });
  }

  /** A recorded handoff to an agent that then does `inside`. If `garbled`, the hashes differ. */
  handoff(
    sender: string,
    receiver: string,
    inside?: () => void,
    { payload = "task", garbled = false } = {},
  ) {
    const stated = {
      "handoff.sender": sender,
      "handoff.receiver": receiver,
      "handoff.payload": payload,
      "handoff.payload_sha256": "a".repeat(64),
    };
    const received = { "handoff.received_payload_sha256": (garbled ? "b" : "a").repeat(64) };
    return this.span("agent.handoff", stated, () => this.agent(receiver, inside, received));
  }

  private tick() {
    this.clock += 5;
    return `${this.clock}000000`;
  }
}

/** A planner whose handoff to a worker is changed in transit. */
export function garbledTrace(attributes: Attributes = {}) {
  const trace = new Trace();
  const work = () => trace.model("Book 12 seats.", "Booked.");
  trace.agent(
    "planner",
    () => trace.handoff("planner", "worker", work, { payload: "Book 21 seats.", garbled: true }),
    attributes,
  );
  return trace;
}

/** About 10,000 spans: a supervisor gives 500 tasks to 8 workers, and one handoff is garbled. */
export function largeTrace() {
  const trace = new Trace();
  trace.agent("supervisor", () => {
    for (let task = 0; task < 500; task++) {
      const work = () => {
        for (let turn = 0; turn < 9; turn++) {
          trace.model(`Check part ${turn} of order A-${task}.`, `Looking up part ${turn}.`);
          trace.tool(`look_up_${task}_${turn}`, `Part ${turn} of order A-${task} is in stock.`);
        }
      };
      trace.handoff("supervisor", `worker-${task % 8}`, work, {
        payload: `Order A-${task}`,
        garbled: task === 400,
      });
    }
  });
  return trace;
}
