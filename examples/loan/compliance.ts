// The third agent, an HTTP server: checks policy and queues the outcome for the recommender. Prints its URL.

import { createServer, type IncomingMessage } from "node:http";
import type { AddressInfo } from "node:net";
import { buffer } from "node:stream/consumers";
import { createClient } from "redis";
import { decision, handOff, payloadRef, produced, receive, setup } from "tracebaton";
import { z } from "zod";

const Figures = z.object({
  email: z.string(),
  income: z.object({ amount: z.number(), period: z.enum(["annual", "monthly"]) }),
});

setup({ service: "compliance", capturePayloads: true });
const redis = await createClient({ url: process.env.REDIS_URL }).connect();

/** Passes on what it was told: it cannot restore a period that it never saw. */
function scriptedModel(input: string | z.infer<typeof Figures>) {
  if (typeof input === "string") return { email: input.split(" ")[1], findings: `Policy passed. ${input}` };
  const { amount, period } = input.income;
  return { email: input.email, findings: `Policy passed with ${period} income ${amount.toLocaleString("en")}.` };
}

async function check(request: IncomingMessage) {
  const ref = payloadRef(request.headers);
  if (ref && !ref.startsWith("figures:")) throw new Error("the reference is not to an artifact");
  const options = ref
    ? { payload: Buffer.from((await redis.get(ref)) ?? ""), schema: Figures, strict: true }
    : { payload: await buffer(request) };

  return receive("compliance", request.headers, options, async (run) => {
    const checked = produced(scriptedModel(run.payload as string | z.infer<typeof Figures>));
    decision("policy_check", "pass", { policy: "retail-lending", options: ["pass", "deny"], input: run.payload });
    await handOff("recommender", checked, { shape: "queue", scope: "send:email" }, (handoff) =>
      redis.rPush("recommender", handoff.envelope()),
    );
    return run.result({ policy: "pass" });
  });
}

const server = createServer((request, response) =>
  check(request).then(
    (answer) => response.end(JSON.stringify(answer)),
    (error: unknown) => response.writeHead(422).end(String(error)),
  ),
);
server.listen(0, "127.0.0.1", () => console.log(`http://127.0.0.1:${(server.address() as AddressInfo).port}`));
process.once("SIGTERM", () => server.close(() => redis.destroy()));
