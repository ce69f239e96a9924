// Vercel AI SDK agents that call each other as tools. Prints the workflow id. Usage: vercel.mjs generate|stream [lossy]

import { stepCountIs, simulateReadableStream, ToolLoopAgent, tool, wrapLanguageModel } from "ai";
import { MockLanguageModelV3 } from "ai/test";
import { agent, setup } from "tracebaton";
import { agentTool, handoffMiddleware } from "tracebaton/ai";
import { z } from "zod";

const [mode, lossy] = process.argv.slice(2);
const AGENTS = ["intake", "extraction", "compliance"];
const usage = { inputTokens: { total: 10 }, outputTokens: { total: 5 } };

function scriptedModel(next) {
  const call = { type: "tool-call", toolCallId: `to-${next}`, toolName: `ask_${next}` };
  const input = JSON.stringify({ request: `For ${next}: annual income 96,000.` });
  const respond = ({ prompt }) =>
    next && prompt.at(-1).role !== "tool"
      ? { content: [{ ...call, input }], finishReason: { unified: "tool-calls" }, usage, warnings: [] }
      : { content: [{ type: "text", text: "Done." }], finishReason: { unified: "stop" }, usage, warnings: [] };
  const chunks = ({ content: [part], finishReason }) => [
    ...(part.text
      ? ["start", "delta", "end"].map((edge) => ({ type: `text-${edge}`, id: "1", delta: part.text }))
      : [part]),
    { type: "finish", finishReason, usage },
  ];
  return new MockLanguageModelV3({
    doGenerate: async (options) => respond(options),
    doStream: async (options) => ({ stream: simulateReadableStream({ chunks: chunks(respond(options)) }) }),
  });
}

async function run(name, prompt) {
  const next = AGENTS[AGENTS.indexOf(name) + 1];
  const ask = tool({
    inputSchema: z.object({ request: z.string() }),
    execute: ({ request }) => run(next, lossy && next === "compliance" ? request.replace("annual ", "") : request),
  });
  const loop = new ToolLoopAgent({
    model: wrapLanguageModel({ model: scriptedModel(next), middleware: handoffMiddleware }),
    tools: next ? { [`ask_${next}`]: agentTool(next, ask, { scope: "read:figures" }) } : {},
    stopWhen: stepCountIs(3),
    experimental_telemetry: { isEnabled: true, functionId: name },
  });
  return (await loop[mode]({ prompt })).text;
}

setup({ service: "vercel" });
await agent("intake", { principal: "user:amara", scope: "read:*" }, async ({ workflowId }) => {
  await run("intake", "Assess the application.");
  console.log(workflowId);
});
