// The TypeScript end of the cross-language tests: answers each JSON line on standard input with one.

import { createInterface } from "node:readline";
import { trace } from "@opentelemetry/api";
import * as tracebaton from "tracebaton";

const lines = createInterface({ input: process.stdin })[Symbol.asyncIterator]();
const reply = (answer) => console.log(JSON.stringify(answer));

const requests = {
  hash: ({ json }) => ({ sha256: tracebaton.payloadSha256(JSON.parse(json)) }),

  guard: ({ tool, arguments: given, wait = 0 }) =>
    tracebaton.agent("desk", { principal: "user:zoë", scope: "pay" }, () =>
      tracebaton.agent("clerk", async (run) => {
        const { id } = await tracebaton.guard(tool, given, { waitMillis: 1000 * wait });
        return { id, workflow: run.workflowId };
      }),
    ),

  send({ base64, json, shape, wait }) {
    const payload = base64 === undefined ? JSON.parse(json) : Buffer.from(base64, "base64");
    return tracebaton.agent("sender", { principal: "user:zoë", scope: "read:*" }, () =>
      tracebaton.handOff(
        "receiver",
        tracebaton.produced(payload),
        { shape, scope: "read:figures" },
        async (handoff) => {
          const body = Buffer.from(handoff.body).toString("base64");
          const sent = { envelope: handoff.envelope(), headers: handoff.headers, body };
          if (!wait) return sent;
          reply(sent);
          handoff.result(JSON.parse((await lines.next()).value));
          return {};
        },
      ),
    );
  },

  receive({ envelope, headers, body, strict, work }) {
    const payload = envelope ? undefined : Buffer.from(body, "base64");
    return tracebaton.receive("receiver", envelope ?? headers, { payload, strict }, (run) => {
      if (work) {
        trace
          .getTracer("other")
          .startSpan("lookup", { attributes: { applicant: "Dana Whitlock" } })
          .end();
        tracebaton.prompt("Assess Dana Whitlock.");
        tracebaton.decision("policy_check", "deny", {
          reasoning: "Whitlock owes too much.",
          options: ["pass", "deny"],
        });
        const letter = { arguments: { to: "Whitlock" }, reasoning: "The applicant must be told." };
        tracebaton.action("send_letter", letter, () => {});
      }
      const { verified = null, workflowId: workflow, principal, scope, depth } = run;
      return { verified, workflow, principal, scope, depth, result: run.result({ approved: true, rate: 4.5 }) };
    });
  },
};

tracebaton.setup({
  service: "typescript-peer",
  capturePayloads: process.argv.includes("capture"),
  mask: process.argv.includes("mask") ? (text) => text.replaceAll("Whitlock", "[name]") : undefined,
  sample: process.argv.includes("sample") ? 0 : undefined,
});
for await (const line of lines) {
  const request = JSON.parse(line);
  try {
    reply(await requests[request.do](request));
  } catch (error) {
    reply({ error: error.message });
  }
}
