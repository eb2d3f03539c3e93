// Serves stores, and works the page in a browser.
import assert from "node:assert/strict";
import { mkdtempSync, readFileSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { after, afterEach, before } from "node:test";
import { goTo, isFirefox, launch, program } from "./browser.mjs";
import { WINDOW, addIncident, addWindow, createStore, start, stopAll } from "./store.mjs";

export const MINUTE = 60_000;
// The browser is in Berlin.
export const at = (clock) => Date.parse(`2025-03-01T${clock}+01:00`);
export const NIGHT = `#span=${20 * MINUTE}&end=${at("03:20")}`;
export const HOSTILE = "<img src=x onerror=alert(1)>'$(x)& +";
export const DUMP = "deadlock\n<script>alert(1)</script> &amp; waits for <b>oven</b>\n";

let browser;
export let directory, page, night;
const errors = [];

export async function serve(store, port = 0, options = []) {
  const { match, pid, stop } = await start(program, ["serve", store, "--listen", `127.0.0.1:${port}`, ...options], /at (http:\S+)\n/);
  return { url: match[1], store, pid, stop };
}

// "shop" runs minuteN from 03:00 to 03:20, but for a gap from 03:05 to 03:08 and a spike at 03:12:10.
function layOutNight() {
  const store = createStore(join(directory, "night"));
  for (let time = at("03:00"); time < at("03:20"); time += WINDOW) {
    const minute = Math.floor((time - at("03:00")) / MINUTE);
    if (minute < 5 || minute >= 8) addWindow(store, "shop", time, time === at("03:12:10") ? "spike" : `minute${minute}`);
  }
  addWindow(store, HOSTILE, at("03:10"), "lurk", 1, 1);
  addIncident(store, "shop", at("03:12:14.250"), "deadlock", DUMP);
  addIncident(store, HOSTILE, at("03:10:05"), "stall", "stalled\n");
  return store;
}

async function openPage(options) {
  const context = await browser.newContext({ viewport: { width: 1200, height: 800 }, timezoneId: "Europe/Berlin", ...options });
  page = await context.newPage();
  page.setDefaultTimeout(20_000);
  page.on("pageerror", (error) => errors.push(error.message));
  page.on("dialog", (dialog) => errors.push(dialog.message()) && dialog.dismiss());
  page.on("console", (message) => /Content Security Policy/.test(message.text()) && errors.push(message.text()));
}

// Runs a test in a page of its own.
export const inPage = (options, test) => async () => {
  const shared = page;
  await openPage(options);
  try {
    await test();
  } finally {
    await page.context().close();
    page = shared;
  }
};

export const until = (condition) => page.waitForFunction(condition, null, { polling: 10 });
export const settle = () => until(() => !globalThis.document.querySelector('[aria-busy="true"]'));
export const view = () => Object.fromEntries(new URLSearchParams(new URL(page.url()).hash.slice(1)));
export const graph = () => page.frameLocator("iframe");
export const plot = (target = "shop") => page.locator(`[data-target="${target}"] .plot`);
export const shows = (selector, text) => page.locator(selector, { hasText: text }).waitFor();

export async function visit(hash = NIGHT, { url } = night) {
  await goTo(page, url + hash);
  await settle();
}

export async function click(selector) {
  await page.click(selector, { force: true });
  await settle();
}

export async function type(selector, text) {
  await page.fill(selector, text);
  await page.keyboard.press("Enter");
  await settle();
}

// The functions in the graph, but for those that every window has.
export async function drawn() {
  await settle();
  const names = await graph().locator("#frames g[aria-label]").evaluateAll((all) => all.map((each) => each.getAttribute("aria-label")));
  return names.filter((name) => /^(minute|spike|lurk|fresh|starve)/.test(name)).sort();
}

// In the lane of "shop", while the timeline is NIGHT.
export async function pointAt(clock) {
  const { x, y, width, height } = await plot().boundingBox();
  return [x + (width * (at(clock) - at("03:00"))) / (20 * MINUTE), y + height * 0.7];
}

export async function drag(from, to) {
  await page.mouse.move(...from);
  await page.mouse.down();
  await page.mouse.move(...to, { steps: 2 });
  await page.mouse.up();
}

export async function download(selector) {
  const [file] = await Promise.all([page.waitForEvent("download"), page.click(selector, { force: true })]);
  // Playwright does not learn where Firefox puts the file.
  const bytes = isFirefox ? Buffer.from(await (await fetch(file.url())).arrayBuffer()) : readFileSync(await file.path());
  return Object.assign(bytes, { name: file.suggestedFilename() });
}

// Gives a suite its browser and the night's store, and fails a test in which the page throws.
export function usePage() {
  before(async () => {
    directory = mkdtempSync(join(tmpdir(), "stacktap-page-"));
    [browser, night] = await Promise.all([launch({ downloads: directory }), serve(layOutNight())]);
    await openPage();
  });
  after(async () => {
    await Promise.all([browser?.close(), stopAll()]);
    rmSync(directory, { recursive: true });
  });
  afterEach(() => assert.deepEqual(errors.splice(0), []));
}
