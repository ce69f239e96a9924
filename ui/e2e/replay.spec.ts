import { once } from "node:events";
import { createServer } from "node:http";
import { json } from "node:stream/consumers";
import { audit, button, expect, link, region, test } from "./fixtures";
import { Trace } from "./telemetry";

test("an edited prompt is replayed beside the original", async ({ page, server }) => {
  const model = createServer(async (request, response) => {
    const asked = JSON.stringify(await json(request));
    const message = {
      role: "assistant",
      content: asked.includes("a year") ? "Decline." : "Approve.",
    };
    response.setHeader("content-type", "application/json");
    response.end(JSON.stringify({ choices: [{ message, finish_reason: "stop" }] }));
  }).listen(0, "127.0.0.1");
  await once(model.unref(), "listening");
  await server.serve({
    config: `[replay]\nendpoint = "http://127.0.0.1:${model.address().port}/v1"`,
  });
  const trace = new Trace();
  trace.agent("recommender", () => trace.model("Income: 96,000.", "Approve."));
  await server.send(trace.spans);

  await page.goto(`${server.url}/workflows/${trace.id}`);
  await button(page, /^Model call/).click();
  await link(page, "Replay").click();
  await page.getByRole("textbox", { name: "User" }).fill("Income: 96,000 a year.");
  await button(page, "Run").click();
  await expect(region(page, "Inspector")).toContainText(
    /Original\s*Approve\..*Run 1.*Decline\..*Different text/s,
  );
  await audit(page, "replay");
  model.close();
});
