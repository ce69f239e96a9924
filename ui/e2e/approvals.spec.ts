import { audit, button, expect, link, region, test } from "./fixtures";

test("the demo's link signs its visitor in, who sees why the letter is held and answers", async ({
  page,
  server,
}) => {
  await server.demo();
  const supplier = `${server.url}/workflows/supplier-review-3107`;
  await page.goto(supplier);
  await expect(page.getByRole("main")).toContainText("held by letters-need-leave");
  await expect(link(page, "Review")).toHaveCount(0);

  await page.goto(server.link);
  expect(page.url()).not.toContain("tbk_");
  await page.goto(supplier);
  await link(page, "send_rejection_email").first().click();
  await expect(region(page, "Inspector")).toContainText(/Principal\s*user:priya\s*Attested/);
  await audit(page, "held");
  await link(page, "Review").click();
  const dialog = page.getByRole("dialog");
  await expect(dialog).toContainText("We cannot take you on as a supplier.");
  await audit(page, "approval");
  await button(page, "Reject").click();
  await expect(dialog).toContainText(/Rejected\s*Answered by\s*the demo's visitor/);
  await button(page, "Close").click();
  await expect(page.getByText("No call is waiting")).toBeVisible();
  await link(page, "All").click();
  await expect(page.getByRole("table")).toContainText("Rejected");
  await audit(page, "approvals");
});
