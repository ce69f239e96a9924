import { readFileSync } from "node:fs";
import { audit, button, download, expect, link, test } from "./fixtures";
import { garbledTrace } from "./telemetry";

test("an empty server says how to connect, and turns live with the first span", async ({
  page,
  server,
}) => {
  await server.serve();
  await page.goto(server.url);
  await expect(page.getByText("Waiting for the first span")).toBeVisible();
  await link(page, "LangGraph").click();
  await expect(page.getByRole("main")).toContainText(`OTEL_EXPORTER_OTLP_ENDPOINT=${server.url}`);
  await expect(page.getByRole("main")).toContainText("LangChainInstrumentor");
  await audit(page, "connect");
  await server.send(garbledTrace().spans);
  await expect(page.getByRole("table", { name: "Workflows" })).toContainText("planner, worker");
});

test("pages with nothing to show, or no server, say so", async ({ page, server, complaints }) => {
  await server.serve();
  const empty = {
    findings: "No open findings",
    sessions: "No sessions",
    agents: "No agents yet",
    dashboards: "No workflow started in this period",
    keys: "No keys",
    "workflows/none": "No workflow has that id",
    "keys/none": "There is no page at this address",
  };
  for (const [path, text] of Object.entries(empty)) {
    await page.goto(`${server.url}/${path}`);
    await expect(page.getByRole("main")).toContainText(text);
  }
  await server.stop();
  await link(page, "Workflows").click();
  await expect(page.getByRole("alert")).toContainText("The server cannot be reached");
  await audit(page, "unreachable");
  for (const complaint of complaints.splice(0))
    expect(complaint).toMatch(/404|ERR_CONNECTION_REFUSED/);
});

test("findings arrive live, grouped, and can be triaged", async ({ page, server }) => {
  await server.serve();
  await page.goto(`${server.url}/findings`);
  await expect(page.getByText("Live", { exact: true })).toBeVisible();
  await server.send(
    [garbledTrace(), garbledTrace(), garbledTrace()].flatMap((trace) => trace.spans),
  );
  const group = page
    .getByRole("navigation", { name: "Groups" })
    .getByRole("link", { name: "Changed in transit" });
  await expect(group).toContainText(/transit\s*3/);
  await audit(page, "inbox");

  await button(page, "Resolve this finding").first().click();
  await expect(group).toContainText(/transit\s*2/);
  await button(page, "Acknowledge").click();
  await expect(group).toHaveCount(0);
  await link(page, "Acknowledged").click();
  await link(page, /^Open workflow/)
    .first()
    .click();
  await expect(page.getByRole("heading", { name: "Changed in transit" })).toBeVisible();
});

test("workflows are filtered and searched, and the address keeps it", async ({ page, demo }) => {
  await page.goto(demo.url);
  const rows = page.locator("tbody tr");
  await page.getByRole("searchbox").fill("okafor");
  await page.keyboard.press("Enter");
  await expect(rows).toHaveText([/8841/, /8842/]);
  await page.getByLabel("Finding", { exact: true }).selectOption("source_mismatch");
  await page.reload();
  await expect(rows).toHaveText([/8841/]);
  await button(page, "More filters").click();
  await page.getByLabel("Principal").fill("user:nobody");
  await audit(page, "filters");
  await button(page, "Apply").click();
  await button(page, "Clear filters").click();
  await expect(rows.nth(5)).toBeVisible();
});

test("a search hit leads to its step", async ({ page, demo }) => {
  await page.goto(`${demo.url}/search?q=Lindqvist`);
  await expect(page.locator("mark")).toHaveText(["Lindqvist"]);
  await audit(page, "search");
  await link(page, /loan-application-8836/).click();
  await expect(page.getByRole("region", { name: "Inspector" })).toContainText("Lindqvist");
});

test("a session leads to its workflows", async ({ page, server }) => {
  await server.serve();
  for (const session of ["chat-1", "chat-1", "chat-2"])
    await server.send(garbledTrace({ "session.id": session }).spans);
  await server.seal();
  await page.goto(`${server.url}/sessions`);
  await expect(page.locator("tbody tr")).toHaveCount(2);
  await audit(page, "sessions");
  await link(page, "chat-1").click();
  await expect(page.getByRole("table", { name: "Workflows" }).locator("tbody tr")).toHaveCount(2);
});

test("the map shows traffic, unknown agents and unexpected edges", async ({ page, server }) => {
  const rules = `known_agents = ["intake", "extraction", "compliance"]
    [[workflow]]
    edges = ["intake -> extraction", "extraction -> compliance"]`;
  await server.serve({ rules });
  await server.import("plain-handoffspan-switch-clean");
  await server.import("strands-native-swarm-clean");
  await page.goto(`${server.url}/agents`);
  await expect(link(page, /^Handoffs from intake to extraction:\s*2$/)).toBeVisible();
  await expect(link(page, /compliance to recommender.*Unexpected/)).toBeVisible();
  await expect(page.getByRole("row", { name: "recommender" })).toContainText("Not in the rules");
  await audit(page, "agents");
});

test("dashboards total what the server holds", async ({ page, demo }) => {
  await page.goto(`${demo.url}/dashboards`);
  await expect(page.locator(".chart-card > strong").first()).toHaveText(
    String((await demo.workflows()).length),
  );
  await audit(page, "dashboards");
  await link(page, "By agent").click();
  await expect(page.getByRole("table", { name: "Totals" })).toContainText("recommender");
  await page.getByRole("img", { name: "Tokens over time" }).hover();
  await expect(page.locator(".chart-tip")).toBeVisible();
  await audit(page, "dashboards-by-agent");
});

test("SQL is answered exactly, saved, and refused with a reason", async ({
  page,
  demo,
  complaints,
}) => {
  await page.goto(`${demo.url}/sql`);
  await button(page, "Run").click();
  await expect(page.getByRole("table")).toContainText("recommender");
  await audit(page, "sql");
  expect(readFileSync(await download(page, "CSV"), "utf8")).toContain("extraction,compliance");

  await page.getByLabel("Query").fill("SELECT 9007199254740993 AS big");
  await page.keyboard.press("Control+Enter");
  await expect(page.getByRole("cell")).toHaveText("9007199254740993");
  await page.getByLabel("Query").fill("SELECT missing FROM spans");
  await button(page, "Run").click();
  await expect(page.getByRole("alert")).toContainText("missing");
  expect(complaints.splice(0)).toEqual([expect.stringContaining("400")]);
});

test("the chosen theme outlasts a reload", async ({ page, demo }) => {
  await page.goto(demo.url);
  await button(page, "Switch theme").click();
  await page.reload();
  await expect(page.locator("html")).toHaveCSS("color-scheme", "dark");
});

test("a note and a score are kept on a handoff", async ({ page, server }) => {
  await server.serve();
  const trace = garbledTrace();
  await server.send(trace.spans);
  await page.goto(`${server.url}/workflows/${trace.id}?view=notes`);
  await page.getByRole("textbox", { name: "Note" }).fill("The queue swapped two digits.");
  await page.getByLabel("About").selectOption("selected");
  await page.getByLabel("Measure").fill("correctness");
  await page.getByLabel("Score").fill("0");
  await button(page, "Add note").click();
  await expect(page.getByRole("article")).toHaveText(
    /correctness: 0.*planner.*worker.*swapped two digits/s,
  );
  await audit(page, "notes");
});
