// Times large workflows in the browser. Run it with `npm run benchmark`, on an optimised binary.
import { link, region, test } from "./fixtures";
import { largeTrace, Trace } from "./telemetry";

const ROUNDS = 5;

const median = (values: number[]) =>
  Math.round(values.toSorted((a, b) => a - b)[values.length >> 1]);

/** Runs in the page: milliseconds from navigation until `selector` matches. */
async function timeUntil(selector: string) {
  while (!document.querySelector(selector)) await new Promise(requestAnimationFrame);
  return performance.now();
}

/** Runs in the page: scrolls a little on each of 200 frames, and gives their lengths. */
async function frames(frame: Element, by: ScrollToOptions) {
  const lengths = [];
  for (let last = await new Promise(requestAnimationFrame); lengths.length < 200;) {
    frame.scrollBy(by);
    const now = await new Promise(requestAnimationFrame);
    lengths.push(now - last);
    last = now;
  }
  return lengths.sort((a, b) => a - b);
}

test("a workflow of 10,000 spans", async ({ page, server }) => {
  await server.serve();
  const trace = largeTrace();
  await server.send(trace.spans);
  await server.seal();
  const [drawn, inspected] = [[], []];
  for (let round = 0; round < ROUNDS; round++) {
    await page.goto(`${server.url}/workflows/${trace.id}`, { waitUntil: "commit" });
    drawn.push(await page.evaluate(timeUntil, ".hop-button[data-finding]"));
    inspected.push(await page.evaluate(timeUntil, ".stage"));
  }
  console.log(`lanes drawn: ${median(drawn)} ms; inspector filled: ${median(inspected)} ms`);

  const lanes = await page
    .getByRole("group", { name: "Agents over time" })
    .evaluate(frames, { left: -60 });
  await link(page, "Steps").click();
  const tree = await page.getByRole("tree").evaluate(frames, { top: -60 });
  for (const [name, lengths] of Object.entries({ lanes, tree })) {
    console.log(
      `${name}, frame while scrolling: p50 ${median(lengths)} ms, p95 ${Math.round(lengths[190])} ms`,
    );
  }
});

test("a prompt of 5 MB", async ({ page, server }) => {
  await server.serve();
  const trace = new Trace();
  trace.agent("reader", () => trace.model("Line 1234 of the ledger. ".repeat(200_000), "Read."));
  await server.send(trace.spans);
  await page.addInitScript(() => {
    window.stalls = [0];
    const note = (list) => window.stalls.push(...list.getEntries().map((it) => it.duration));
    new PerformanceObserver(note).observe({ type: "longtask" });
  });
  await page.goto(`${server.url}/workflows/${trace.id}`);
  await region(page, "Inspector").getByText("more characters").waitFor();
  console.log(
    `longest stall: ${await page.evaluate(() => Math.max(...window.stalls))} ms (0 is under 50)`,
  );
});
