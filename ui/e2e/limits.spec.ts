import { audit, button, expect, link, region, test } from "./fixtures";
import { largeTrace, Trace } from "./telemetry";

test("markup in telemetry stays text on every page", async ({ page, server }) => {
  await server.serve();
  const markup = `<img src="${server.url}/planted"><script>alert(1)</script><a href="/planted">x</a> ![x](${server.url}/planted)`;
  const trace = new Trace();
  const work = () => [trace.tool(markup, markup), trace.model(markup, markup)];
  const run = () => trace.handoff(markup, "__proto__", work, { payload: markup, garbled: true });
  trace.span(markup, { "session.id": markup }, () => trace.agent(markup, run));
  await server.send(trace.spans);
  await server.seal();

  const planted: string[] = [];
  page.on(
    "request",
    (request) => new URL(request.url()).pathname === "/planted" && planted.push(request.url()),
  );
  const check = async () => {
    await expect(page.getByRole("main")).toContainText("<script>alert(1)</script>");
    await expect(page.locator(".loading")).toHaveCount(0);
    await expect(page.locator('main :is(img, script, a[href="/planted"])')).toHaveCount(0);
    expect(
      await page.evaluate(() => document.documentElement.scrollWidth - innerWidth),
      page.url(),
    ).toBeLessThanOrEqual(0);
  };
  const views = ["graph", "steps", "findings", "coverage", "lanes"].map(
    (view) => `workflows/${trace.id}?view=${view}`,
  );
  for (const path of [
    "",
    "findings",
    "sessions",
    "agents",
    "search?q=planted",
    "dashboards?by=agent",
    ...views,
  ]) {
    await page.goto(`${server.url}/${path}`);
    await check();
  }
  await button(page, /^Model call/).click();
  await expect(region(page, "Inspector")).toContainText(markup);
  await check();
  await audit(page, "markup");
  expect(planted).toEqual([]);
});

test("the content security policy refuses markup and inline script", async ({
  page,
  demo,
  complaints,
}) => {
  const response = await page.goto(demo.url);
  expect(response.headers()["content-security-policy"]).toMatch(
    /^default-src 'none'; script-src 'self';/,
  );
  await expect(page.evaluate(() => (document.body.innerHTML = "<b>x</b>"))).rejects.toThrow(
    /TrustedHTML/,
  );
  await expect(page.addScriptTag({ content: "window.ran = true" })).rejects.toThrow();
  expect(await page.evaluate(() => window.ran)).toBeUndefined();
  for (const complaint of complaints.splice(0))
    expect(complaint).toMatch(/Trusted|Content Security Policy/);
});

for (const path of ["/", "/workflows/loan-application-8841"]) {
  test(`the first load of ${path} is under 300 KB`, async ({ page, demo }) => {
    await page.goto(demo.url + path);
    await expect(page.getByText(/was annual/).first()).toBeVisible();
    await expect(page.locator(".loading")).toHaveCount(0);
    const loaded = await page.evaluate(async () => {
      await document.fonts.ready;
      const entries = ["navigation", "resource"].flatMap((type) =>
        performance.getEntriesByType(type),
      );
      return entries.map(({ name, transferSize }) => ({ name, transferSize }));
    });
    expect(loaded.filter(({ name }) => !name.startsWith(demo.url))).toEqual([]);
    const bytes = loaded.reduce((sum, { transferSize }) => sum + transferSize, 0);
    expect(bytes).toBeGreaterThan(50_000);
    expect(bytes).toBeLessThan(300_000);
  });
}

test("of 10,000 spans, only those in view are drawn", async ({ page, server }) => {
  await server.serve();
  const trace = largeTrace();
  await server.send(trace.spans);
  await server.seal();
  const elements = () => page.locator("main *").count();

  await page.goto(`${server.url}/workflows/${trace.id}`);
  await expect(
    button(page, "Handoff from supervisor to worker-0: Changed in transit"),
  ).toBeInViewport();
  expect(await elements()).toBeLessThan(1000);
  await audit(page, "large");
  while (await button(page, "Zoom out").isEnabled()) await button(page, "Zoom out").click();
  expect(await elements()).toBeLessThan(4000);
  await audit(page, "large-whole");

  await link(page, "Steps").click();
  await expect(page.getByRole("treeitem", { selected: true })).toContainText("Changed in transit");
  await page.getByRole("tree").press("End");
  await expect(page.getByRole("treeitem", { selected: true })).toContainText("look_up_499_8");
  expect(await page.getByRole("treeitem").count()).toBeLessThan(80);
});

test("a 5 MB prompt is shown a piece at a time", async ({ page, server }) => {
  await server.serve();
  const trace = new Trace();
  let step;
  trace.agent(
    "reader",
    () => (step = trace.model("Line 1234 of the ledger. ".repeat(200_000), "Read.")),
  );
  await server.send(trace.spans);

  await page.goto(`${server.url}/workflows/${trace.id}?step=${step}`);
  const shown = async () => (await page.locator(".passage-text").first().textContent()).length;
  await expect(region(page, "Inspector")).toContainText("4,998,500 more characters");
  expect(await shown()).toBe(1500);
  await audit(page, "long-prompt");
  await button(page, "Show more").click();
  await expect.poll(shown).toBe(21_500);
});
