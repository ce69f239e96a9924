import { test as base, expect, type Page } from "@playwright/test";
import axe from "axe-core";
import { Server } from "./server";

export { expect };

interface Fixtures {
  /** Not yet started. */
  server: Server;
  /** What the browser complained of. A test that provokes a complaint takes it out. */
  complaints: string[];
}

export const test = base.extend<Fixtures, { demo: Server }>({
  // The demo is shared, so tests leave it as it is.
  demo: [
    ({}, provide) => withServer(async (server) => provide(await server.demo())),
    { scope: "worker" },
  ],
  server: ({}, provide) => withServer(provide),
  complaints: [
    async ({ page }, provide) => {
      const complaints: string[] = [];
      page.on(
        "console",
        (message) => message.type() === "error" && complaints.push(message.text()),
      );
      page.on("pageerror", (error) => complaints.push(String(error)));
      page.on("dialog", (dialog) => complaints.push(`a dialog opened: ${dialog.message()}`));
      await provide(complaints);
      expect(complaints).toEqual([]);
    },
    { auto: true },
  ],
  // Naming the server here makes the page close first, so it never sees the server go.
  page: async ({ server, page }, provide) => {
    void server;
    await provide(page);
    await page.close();
  },
});

async function withServer(provide: (server: Server) => Promise<void>) {
  const server = new Server();
  try {
    await provide(server);
  } finally {
    await server.stop();
  }
}

/**
 * Checks the page as it stands, in both themes, for serious accessibility faults and sideways
 * scrolling. With SCREENSHOTS set to a folder, it also saves what it saw there.
 */
export async function audit(page: Page, name: string) {
  await expect(page.locator(".loading")).toHaveCount(0);
  await page.evaluate(axe.source);
  for (const colorScheme of ["dark", "light"] as const) {
    await page.emulateMedia({ colorScheme, reducedMotion: "reduce" });
    const folder = process.env.SCREENSHOTS;
    if (folder) await page.screenshot({ path: `${folder}/${name}-${colorScheme}.png` });
    const { violations } = await page.evaluate(() =>
      window.axe.run({ resultTypes: ["violations"] }),
    );
    const serious = violations.filter(
      ({ impact }) => impact === "serious" || impact === "critical",
    );
    const faults = serious.flatMap(({ id, nodes }) =>
      nodes.map(({ html, failureSummary }) => `${id}: ${html} ${failureSummary}`),
    );
    expect.soft(faults, `${name}, ${colorScheme}`).toEqual([]);
  }
  expect(
    await page.evaluate(() => document.documentElement.scrollWidth - innerWidth),
    name,
  ).toBeLessThanOrEqual(0);
}

export const region = (page: Page, name: string) => page.getByRole("region", { name, exact: true });
export const link = (page: Page, name: string | RegExp) =>
  page.getByRole("link", { name, exact: true });
export const button = (page: Page, name: string | RegExp) =>
  page.getByRole("button", { name, exact: true });

/** Clicks a button, and gives the path of the file that it saved. */
export async function download(page: Page, name: string) {
  const [file] = await Promise.all([page.waitForEvent("download"), button(page, name).click()]);
  return file.path();
}
