import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { after, before, describe, it } from "node:test";
import { fileURLToPath, pathToFileURL } from "node:url";
import { chromium } from "playwright-core";

const stacktap = process.env.STACKTAP ?? fileURLToPath(new URL("../../build/stacktap", import.meta.url));
const PROFILE = "main;parse;parse;lex 30000\nmain;parse 10000\nmain;emit 59990\nmain;rare;tiny 10\n";

describe("the flame graph in a browser", () => {
  let browser, directory;
  let files = 0;
  const errors = [];

  before(async () => {
    directory = mkdtempSync(join(tmpdir(), "stacktap-"));
    browser = await chromium.launch({
      executablePath: execFileSync("sh", ["-c", "command -v chromium"], { encoding: "utf8" }).trim(),
      args: ["--disable-gpu", "--disable-quic", "--disable-background-networking"],
    });
  });

  after(async () => {
    await browser?.close();
    rmSync(directory, { recursive: true });
    assert.deepEqual(errors, []);
  });

  // With `earlier` stacks, the graph is differential.
  async function open(folded, earlier) {
    const path = join(directory, `${files++}.svg`);
    if (earlier) writeFileSync(`${path}.folded`, earlier);
    const command = earlier ? ["diff", `${path}.folded`, "-"] : ["flamegraph"];
    execFileSync(stacktap, [...command, "-o", path], { input: folded });
    const page = await browser.newPage({ viewport: { width: 1032, height: 600 } });
    page.on("pageerror", (error) => errors.push(error));
    await page.goto(pathToFileURL(path).href);
    return page;
  }

  const frame = (page, name) => page.locator(`#frames g[aria-label="${name}"] rect`).first();
  const widthOf = async (page, name) => Math.round(await frame(page, name).getAttribute("width"));

  it("shows total and self on hover", async () => {
    const page = await open(PROFILE);
    await frame(page, "parse").hover();
    assert.equal(
      await page.textContent("#tooltip"),
      "parse\nTotal: 40,000 samples, 40.00%\nSelf: 10,000 samples, 10.00%",
    );
  });

  it("fits the window, zooms on a click and resets on Escape", async () => {
    const page = await open(PROFILE);
    assert.equal(await widthOf(page, "lex"), 299);
    await frame(page, "parse").click();
    assert.equal(await widthOf(page, "lex"), 749);
    assert.equal(await frame(page, "emit").count(), 0);
    await page.keyboard.press("Escape");
    assert.equal(await widthOf(page, "lex"), 299);
  });

  it("reveals narrow frames on zooming", async () => {
    const page = await open("big 99000\nsmall 990\nsmall;tiny 10\n");
    assert.equal(await frame(page, "tiny").count(), 0);
    await frame(page, "small").click();
    assert.equal(await widthOf(page, "tiny"), 9);
  });

  it("counts each matching sample once, in frames too narrow to draw too", async () => {
    const page = await open(PROFILE);
    await page.keyboard.press("/");
    await page.keyboard.type("^parse|tiny");
    assert.equal(await page.textContent("#status"), "Matched 40,010 samples, 40.01%");
    assert.equal(await page.locator(".match").count(), 2);
    await page.keyboard.type("(");
    assert.match(await page.textContent("#status"), /Invalid regular expression/);
  });

  it("keeps markup in names as text", async () => {
    const name = `]]></name><script>throw 1</script>"'&`;
    const page = await open(`${name} 1\n`);
    await page.locator("#frames rect").last().hover();
    assert.equal((await page.textContent("#tooltip")).split("\n")[0], name);
    assert.equal(await page.locator("script").count(), 1);
  });

  it("shows a diff's changes and vanished stacks, with zoom and search", async () => {
    const page = await open("main;emit 150\nmain;parse 50\n", "main;emit 25\nmain;parse 25\nmain;parse;lex 50\n");
    const tooltipOf = async (name) => {
      await frame(page, name).hover();
      return page.textContent("#tooltip");
    };
    assert.equal(
      await tooltipOf("parse"),
      "parse\nBefore: 75 samples, 75.00%\nAfter: 50 samples, 25.00%\nChange: -50.00 points",
    );
    assert.match(await tooltipOf("lex"), /Before: 50 samples, 50.00%\nAfter: 0 samples.*\n.*vanished/);
    assert.equal(await frame(page, "emit").getAttribute("class"), "more4");
    assert.deepEqual([await widthOf(page, "all"), await widthOf(page, "lex")], [656, 327]);

    await frame(page, "lex").click();
    assert.equal(await widthOf(page, "lex"), 999);
    await frame(page, "[vanished]").click();
    assert.equal(await widthOf(page, "lex"), 327);

    await page.keyboard.type("/parse");
    assert.equal(
      await page.textContent("#status"),
      "Matched 50 samples, 25.00%; in stacks that vanished, 50 samples, 50.00%",
    );
  });

  it("draws a stack of 10,000 frames", async () => {
    const page = await open(`${"f;".repeat(9999)}leaf 1\n`);
    assert.equal(await page.locator("#frames g[aria-label]").count(), 10001);
  });
});
