// Draws flame graphs, and works them in a browser.
import assert from "node:assert/strict";
import { mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { after, afterEach, before } from "node:test";
import { pathToFileURL } from "node:url";
import { goTo, launch, stacktap } from "./browser.mjs";

// The frames then span 1,000 pixels.
export const WINDOW = { width: 1020, height: 600 };

let browser;
export let directory, page;
let files = 0;
const errors = [];

export function draw(input, args = ["flamegraph"]) {
  const path = join(directory, `${files++}.svg`);
  stacktap([...args, "-o", path], input);
  return path;
}

export const visit = (path, hash = "") => goTo(page, pathToFileURL(path).href + hash);
export const open = (input, ...flags) => visit(draw(input, ["flamegraph", ...flags]));

// The picture as a reader without scripts shows it.
export function visitStill(path) {
  writeFileSync(`${path}.still.svg`, readFileSync(path, "utf8").replace(/<script>[^]*<\/script>/, ""));
  return visit(`${path}.still.svg`);
}

export function drawDiff(earlier, later) {
  const path = join(directory, `${files++}.folded`);
  writeFileSync(path, earlier);
  return draw(later, ["diff", path, "-"]);
}

export const frame = (name) => page.locator(`#frames g[aria-label="${name}"] rect`).first();
// A pixel of each frame is the gap to its neighbour.
export const widthOf = async (name) => Math.round(await frame(name).getAttribute("width")) + 1;
export const status = () => page.textContent("#status");
export const press = (key) => page.keyboard.press(key);
export const click = (selector) => page.click(selector, { force: true });
export const zoomTo = (name) => frame(name).click({ force: true });

export async function tooltipOf(name) {
  await frame(name).hover({ force: true });
  return page.textContent("#tooltip");
}

export async function search(text) {
  await page.fill("#search", text);
  return status();
}

// The rows of the list of functions, as texts.
export const ranking = () => page.$$eval("#ranking tr:has(td)", (rows) => rows.map((row) => [...row.cells].map((cell) => cell.textContent).join(" ")));

// Gives a suite its browser, and fails a test in which the viewer throws.
export function useBrowser() {
  before(async () => {
    directory = mkdtempSync(join(tmpdir(), "stacktap-"));
    browser = await launch({ flags: ["--disable-gpu"] });
    page = await browser.newPage({ viewport: WINDOW });
    page.setDefaultTimeout(20000);
    page.on("pageerror", (error) => errors.push(error));
    // A gutter for the scroll bar would take part of the window.
    await open("main 1\n");
    WINDOW.width += WINDOW.width - (await page.getAttribute("#canvas", "width"));
    await page.setViewportSize(WINDOW);
  });

  afterEach(() => assert.deepEqual(errors.splice(0), []));

  after(async () => {
    await browser?.close();
    rmSync(directory, { recursive: true });
  });
}
