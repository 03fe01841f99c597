import { join } from "node:path";
import { chromium } from "playwright-core";

/** No name resolves, so the browser reaches nothing but the addresses that a test gives it. */
const FLAGS = ["--disable-gpu", "--disable-quic", "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"];

export const launchBrowser = (executablePath) => chromium.launch({ executablePath, args: FLAGS });

/** `faults` collects the page's own errors, and what its content security policy refuses. */
export async function openPage(browser, address, options = {}) {
  const context = await browser.newContext({ viewport: { width: 1280, height: 760 }, ...options });
  const page = await context.newPage();
  const faults = [];
  page.setDefaultTimeout(90_000);
  page.on("pageerror", (error) => faults.push(error.message));
  page.on("console", (message) => message.text().includes("Content Security Policy") && faults.push(message.text()));
  await page.goto(address);
  return { page, faults };
}

/** Saves a picture if UI_SCREENSHOTS names a folder. */
export async function photograph(page, name) {
  const folder = process.env.UI_SCREENSHOTS;
  if (folder) await page.screenshot({ path: join(folder, `${name}.png`) });
}
