// What the test files share: the program under test, and a browser.
import { execFileSync } from "node:child_process";
import { fileURLToPath } from "node:url";
import playwright from "playwright-core";

export const program = process.env.STACKTAP ?? fileURLToPath(new URL("../../build/stacktap", import.meta.url));

export const stacktap = (args, input) => execFileSync(program, args, { input, stdio: "pipe", maxBuffer: 1 << 28 });

export const isFirefox = process.env.STACKTAP_BROWSER === "firefox";

const find = (name) => execFileSync("sh", ["-c", `command -v ${name}`], { encoding: "utf8" }).trim();

// Playwright never hears from Firefox that a change of the hash alone is done.
export async function goTo(page, url) {
  if (isFirefox) await page.goto("about:blank");
  await page.goto(url);
}

// A stock Firefox is driven by WebDriver BiDi, since Playwright's usual protocol needs a patched one.
export function launch({ flags = [], downloads } = {}) {
  // Its panel of downloads would take the focus.
  const firefoxUserPrefs = downloads && {
    "browser.download.folderList": 2,
    "browser.download.dir": downloads,
    "browser.download.alwaysOpenPanel": false,
    "browser.download.panel.shown": true,
    "focusmanager.testmode": true,
  };
  if (isFirefox) return playwright._bidiFirefox.launch({ executablePath: find("firefox-esr"), firefoxUserPrefs });
  return playwright.chromium.launch({ executablePath: find("chromium"), args: ["--disable-quic", "--disable-background-networking", ...flags] });
}
