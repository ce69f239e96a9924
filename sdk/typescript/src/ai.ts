// The Vercel AI SDK: agents that other agents call as tools.

import { handOff, type HandoffOptions } from "./handoff.js";
import type { Headers } from "./message.js";
import { compare, receive } from "./receive.js";
import { type AgentRun, currentRun } from "./run.js";

/** What each receiver was sent, until its first prompt has been seen. */
const awaited = new WeakMap<AgentRun, { headers: Headers; payload: unknown }>();

/**
 * Makes each call of `tool` a handoff to `receiver`, the agent that its `execute` runs.
 *
 * What is hashed is the tool's input, or its only member. Outside an agent the tool is unchanged.
 */
export function agentTool<Tool extends { execute?: (input: never, call: never) => unknown }>(
  receiver: string,
  tool: Tool,
  options: HandoffOptions = {},
): Tool {
  const { execute } = tool;
  if (!execute) throw new TypeError("agentTool needs a tool with an execute function");
  return {
    ...tool,
    execute(input: never, call: never) {
      if (!currentRun()) return execute.call(tool, input, call);
      const members = typeof input === "object" && input ? Object.values(input) : [];
      const payload: unknown = members.length === 1 ? members[0] : input;
      return handOff(receiver, payload, { ...options, shape: "tool" }, ({ headers }) =>
        receive(receiver, headers, (run) => {
          awaited.set(run, { headers, payload });
          return execute.call(tool, input, call);
        }),
      );
    },
  };
}

/**
 * For `wrapLanguageModel`. Verifies a handoff when all that was sent is in the receiver's first prompt.
 *
 * A tool is free to use only part of its input, so anything less leaves the hop unverified.
 */
export const handoffMiddleware = {
  specificationVersion: "v3" as const,
  async transformParams<Params extends { prompt: unknown }>({ params }: { params: Params }): Promise<Params> {
    const run = currentRun();
    const sent = run && awaited.get(run);
    if (run && sent && awaited.delete(run)) {
      const prompt = leaves(params.prompt).join("\n");
      const quoted = (text: string) => prompt.includes(text) || prompt.includes(JSON.stringify(text).slice(1, -1));
      if (leaves(sent.payload).every(quoted)) run.span.setAttributes(compare(sent.headers, sent.payload, "jcs"));
    }
    return params;
  },
};

function leaves(value: unknown): string[] {
  if (value === null || value === undefined || ArrayBuffer.isView(value)) return [];
  return typeof value === "object" ? Object.values(value).flatMap(leaves) : [String(value)];
}
