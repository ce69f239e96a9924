import { readFileSync } from "node:fs";
import type { Page } from "@playwright/test";
import { audit, button, download, expect, link, region, test } from "./fixtures";
import { garbledTrace, Trace } from "./telemetry";

async function signIn(page: Page, key: string) {
  await page.getByLabel("API key").fill(key);
  await button(page, "Sign in").click();
}

test("an admin signs in, makes and revokes a key, and finds both in the audit log", async ({
  page,
  server,
  complaints,
}) => {
  server.key = server.createKey("admin");
  await server.serve();
  await page.goto(`${server.url}/keys`);
  await signIn(page, "tbk_wrong");
  await expect(page.getByRole("alert")).toBeVisible();
  expect(complaints.splice(0)).toEqual([expect.stringContaining("401")]);
  await audit(page, "sign-in");
  await signIn(page, server.key);

  await button(page, "New key").click();
  await page.getByLabel("Name").fill("staging collector");
  await audit(page, "new-key");
  await button(page, "Create key").click();
  await expect(page.getByRole("dialog")).toContainText(/tbk_[0-9a-f]{64}/);
  await button(page, "Close").click();
  const row = page.getByRole("row", { name: "staging collector" });
  await row.getByRole("button", { name: "Revoke" }).click();
  await page.getByRole("dialog").getByRole("button", { name: "Revoke" }).click();
  await expect(row).toContainText("Revoked");
  await audit(page, "keys");

  await link(page, "Audit log").click();
  await expect(page.getByRole("table")).toContainText(/key\.revoke.*key\.create/s);
  await audit(page, "audit");
  await button(page, "Sign out").click();
  await expect(page.getByRole("heading", { name: "Sign in" })).toBeVisible();
});

test("a viewer is shown no content, and offered nothing that it may not do", async ({
  page,
  server,
}) => {
  const viewer = server.createKey("viewer");
  server.key = server.createKey("admin");
  await server.serve();
  await page.goto(await server.import("langgraph-openinference-command-faulty"));
  await signIn(page, viewer);
  await expect(region(page, "Diagnosis")).toContainText("Meaning changed");
  await expect(region(page, "Inspector")).toContainText("Your role may not see content");
  await expect(page.locator("body")).not.toContainText(
    /96,?000|Evidence|Erase|Privacy|Keys|Audit log/,
  );
  await audit(page, "viewer");
  await button(page, /^Model call/)
    .last()
    .click();
  await expect(region(page, "Inspector")).toContainText("Your role may not see content");
  await expect(link(page, "Replay")).toHaveCount(0);
  await link(page, "Record").click();
  await expect(region(page, "Inspector")).toContainText("Attributes");
  await expect(page.locator("body")).not.toContainText(/96,?000/);

  await page.goto(`${server.url}/findings`);
  await expect(link(page, /^Open workflow/)).toBeVisible();
  await expect(button(page, "Resolve")).toHaveCount(0);
  await page.goto(`${server.url}/keys`);
  await expect(page.getByRole("heading", { name: "Not for your role" })).toBeVisible();
});

test("an erasure is previewed, spares what is held, and ends with a receipt", async ({
  page,
  server,
}) => {
  await server.serve();
  const [erased, held] = [1, 2].map(() => garbledTrace({ "user.id": "customer-4471" }));
  const other = new Trace();
  other.agent("clerk");
  await server.send([erased, held, other].flatMap((trace) => trace.spans));

  await page.goto(`${server.url}/workflows/${held.id}`);
  await link(page, "Erase or hold").click();
  await link(page, "Legal holds").click();
  await page.getByLabel("Reason").fill("Case 2027-114");
  await button(page, "Place hold").click();
  await expect(page.getByRole("table", { name: "Holds" })).toContainText("Case 2027-114");
  await audit(page, "holds");

  await page.goto(`${server.url}/privacy`);
  await page.getByLabel("Name, address or id").fill("customer-4471");
  await button(page, "Preview").click();
  await expect(page.getByText("This affects 1 workflow. Holds keep back 1 more.")).toBeVisible();
  expect(await server.workflows()).toHaveLength(3);
  await audit(page, "erasure-preview");
  await button(page, "Erase").click();
  await page.getByRole("dialog").getByRole("button", { name: "Erase" }).click();

  const receipt = await download(page, "Receipt");
  expect(readFileSync(receipt, "utf8")).not.toContain("customer-4471");
  const key = await (await fetch(`${server.url}/api/v1/ledger/key`)).text();
  server.run("verify", receipt, "--key", server.write("key", key));
  expect((await server.workflows()).map(({ id }) => id).sort()).toEqual([held.id, other.id].sort());
  await audit(page, "erasures");

  await link(page, "Legal holds").click();
  await button(page, "Release").click();
  await page.getByRole("dialog").getByRole("button", { name: "Release" }).click();
  await expect(page.getByText("No holds")).toBeVisible();
});
