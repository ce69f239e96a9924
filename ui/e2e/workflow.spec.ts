import { readFileSync } from "node:fs";
import type { Page } from "@playwright/test";
import { audit, button, download, expect, link, region, test } from "./fixtures";

const FAULTY = "loan-application-8841";

const stage = (page: Page, title: string) =>
  page.locator(".stage", { hasText: title }).locator(".excerpt");

test("the dropped word and its hop are one click from the demo's front page", async ({
  page,
  demo,
}) => {
  await page.goto(demo.url);
  await expect(link(page, /96,000 was annual/).first()).toBeVisible();
  await audit(page, "workflows");

  await page.getByRole("link", { name: FAULTY }).click();
  await expect(region(page, "Diagnosis")).toContainText(
    /96,000 was annual.*handoff to compliance dropped that/,
  );
  const hop = button(page, "Handoff from extraction to compliance: Meaning changed");
  await expect(hop).toHaveAttribute("aria-pressed", "true");
  await expect(hop).toBeInViewport();
  await expect(stage(page, "Produced by").locator("mark", { hasText: /annual/i })).toBeInViewport();
  await expect(stage(page, "Sent by")).toContainText("income 96,000");
  await expect(stage(page, "Sent by")).not.toContainText(/annual/i);
  await expect(page.locator("del", { hasText: "annual" })).toBeVisible();
  await expect(region(page, "Inspector")).toContainText(/Mismatch.*Verified/s);
  await audit(page, "workflow");
});

test("a handoff shows its authority and its task", async ({ page, demo }) => {
  await page.goto(`${demo.url}/workflows/${FAULTY}`);
  await link(page, "Authority").click();
  const hops = page.getByRole("table", { name: "Authority at each hop" }).locator("tbody tr");
  await expect(hops).toHaveText([/user:amara.*read:documents/, /user:amara.*read:extracted/]);
  await audit(page, "authority");
  await link(page, "Task").click();
  await page.reload();
  await expect(region(page, "Inspector")).toContainText("t-103");
  await audit(page, "task");
});

test("clicking a value shows its trail", async ({ page, demo }) => {
  await page.goto(`${demo.url}/workflows/${FAULTY}`);
  await region(page, "Diagnosis").getByRole("button", { name: "96,000" }).click();
  const appearances = page.locator(".trail li");
  await expect(appearances.first()).toContainText(/extraction.*ocr_service.*annual/s);
  await expect(appearances.filter({ hasText: "not said: annual" }).first()).toBeVisible();
  await expect(appearances.last()).toContainText(/recommender.*monthly/s);
  await audit(page, "trail");
  await page.goBack();
  await expect(stage(page, "Sent by")).toBeVisible();
});

test("the graph, findings, suspects and coverage each show the workflow", async ({
  page,
  demo,
}) => {
  await page.goto(`${demo.url}/workflows/${FAULTY}`);
  const expected = {
    Graph: /extract-v7/,
    Findings: /something other than what it produced/,
    Suspects: /extraction/,
    Coverage: /Reasoning/,
  };
  for (const [view, text] of Object.entries(expected)) {
    await region(page, "Views").getByRole("link", { name: view }).click();
    await expect(region(page, "Views")).toContainText(text);
    await audit(page, view.toLowerCase());
  }
});

test("the keyboard moves among findings, handoffs, steps and pages", async ({ page, demo }) => {
  await page.goto(`${demo.url}/workflows/${FAULTY}?view=steps`);
  await expect(page.getByRole("tree")).toContainText("policy_check");
  await page.keyboard.press("n");
  await expect(region(page, "Diagnosis")).toContainText("Sent is not what was produced");
  await page.keyboard.press("j");
  const selected = page.getByRole("treeitem", { selected: true });
  await expect(selected).toHaveText(/compliance.*recommender/);

  await page.getByRole("tree").focus();
  await page.keyboard.press("ArrowDown");
  await expect(selected).toHaveText(/^recommender/);
  await page.keyboard.press("ArrowDown");
  await expect(region(page, "Inspector")).toContainText(
    /tokens in.*\$0.*Prompt.*Reply.*Reasoning.*per month/s,
  );
  await audit(page, "steps");
  await page.keyboard.press("Home");
  await expect(selected).toHaveText(new RegExp(FAULTY));
  await page.keyboard.press("ArrowLeft");
  await expect(page.getByRole("treeitem")).toHaveCount(1);

  await page.keyboard.press("?");
  await audit(page, "shortcuts");
  await page.keyboard.press("Escape");
  await expect(page.getByRole("dialog")).toHaveCount(0);
  await page.keyboard.type("gf");
  await expect(page).toHaveURL(/findings$/);
});

test("an action says why it was taken, and shows its record", async ({ page, server }) => {
  await server.serve();
  await page.goto(await server.import("pydanticai-native-delegation-faulty"));
  await button(page, "Tool call: send_decision_email").click();
  await audit(page, "tool-call");
  await link(page, "Why").click();
  await expect(region(page, "Inspector")).toContainText(
    /Reasoning.*Chose\s*send_decision_email.*Authority/s,
  );
  await audit(page, "why");
  await link(page, "Record").click();
  await expect(region(page, "Inspector")).toContainText("gen_ai.tool.name");
  await audit(page, "record");
});

test("two workflows are compared where they part", async ({ page, demo }) => {
  await page.goto(`${demo.url}/workflows/${FAULTY}`);
  await link(page, "Compare").click();
  const repaired = await demo.request("/api/v1/workflows/loan-application-8842");
  await page.getByLabel("Second workflow").selectOption(repaired.id);
  await expect(page.getByText("They first part here")).toBeVisible();
  await expect(page.locator("mark", { hasText: "annual" }).first()).toBeVisible();
  await audit(page, "compare");
});

test("downloaded evidence verifies with the downloaded key", async ({ page, demo }) => {
  await page.goto(`${demo.url}/workflows/${FAULTY}`);
  await button(page, "Evidence").click();
  await audit(page, "evidence");
  const [bundle, key] = [
    await download(page, "Download evidence"),
    await download(page, "Public key"),
  ];
  expect(readFileSync(bundle).subarray(0, 2).toString()).toBe("PK");
  demo.run("verify", bundle, "--key", key);
});

test("each framework's capture opens on its faulty hop", async ({ page, server }) => {
  await server.serve();
  const captures = {
    "openaiagents-openinference-handoffs": "Handoff from extraction to compliance",
    "langgraph-openinference-supervisor": "Answer from extraction to intake",
    "a2a-native-propagated": "Handoff from extraction to compliance",
    "autogen-native-swarm": "Handoff from extraction to compliance",
    "plain-handoffspan-mixed": "Handoff from extraction to compliance",
  };
  for (const [capture, hop] of Object.entries(captures)) {
    await page.goto(await server.import(`${capture}-faulty`));
    await expect(page.getByRole("button", { name: hop, pressed: true })).toBeInViewport();
    await expect(region(page, "Inspector")).toContainText(
      capture.startsWith("plain") ? "Recorded" : "Inferred",
    );
    await audit(page, capture);
  }
});
