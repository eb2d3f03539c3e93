import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { symlinkSync } from "node:fs";
import { dirname, join } from "node:path";
import { describe, it } from "node:test";
import { program } from "./browser.mjs";
import { NIGHT, at, click, directory, download, drag, drawn, graph, night, page, pointAt, shows, type, usePage, view, visit } from "./page.mjs";

const SELECTION = `${NIGHT}&target=shop&from=${at("03:12")}&to=${at("03:13")}&mode=cpu`;

describe("comparing on the page", () => {
  usePage();

  it("takes a dragged range as the baseline, and then as the selection again", async () => {
    await visit(SELECTION);
    await click("#compare");
    assert.deepEqual(await drawn(), ["minute11", "minute12", "spike"]);
    await drag(await pointAt("03:01:15"), await pointAt("03:01:45"));
    assert.deepEqual(await drawn(), ["minute1", "minute12", "spike"]);
    assert.equal(await graph().locator('[aria-label="minute1"] rect').getAttribute("class"), "vanished");
    assert.equal(await graph().locator('[aria-label="minute12"] rect').getAttribute("class"), "more4");
    await drag(await pointAt("03:15:15"), await pointAt("03:15:45"));
    await page.reload();
    assert.deepEqual(await drawn(), ["minute1", "minute15"]);
    await click("#compare");
    assert.deepEqual(await drawn(), ["minute15"]);
    assert.ok(await page.isHidden("#table"));
  });

  it("has the table of the command that it gives", async () => {
    await visit(`${SELECTION}&baseFrom=${at("03:01")}&baseTo=${at("03:03")}`);
    symlinkSync(night.store, join(directory, "DIR"));
    const env = { ...process.env, PATH: `${dirname(program)}:${process.env.PATH}` };
    const printed = execFileSync("bash", ["-c", await page.textContent("#command")], { cwd: directory, stdio: "pipe", env, encoding: "utf8" });
    const table = await page.textContent("#table");
    assert.equal(table, printed.replace(/DIR \((.*?)\)/g, "$1"));
    assert.match(table, /\* +0.0% +83.3% +\+83.3 .* minute12 \(new\)/);
    assert.ok(await page.isHidden("#profile"));
    assert.equal(String(await download("#changes")), table);
    assert.match(String(await download("#picture")), /\[vanished\]/);
  });

  it("compares a single moment with the window before, and says what is wrong with a baseline", async () => {
    await visit(`${NIGHT}&target=shop&from=${at("03:12:15")}&to=${at("03:12:15") + 1}`);
    await click("#compare");
    assert.deepEqual(await drawn(), ["minute11", "minute12", "spike"]);
    await type("#baseTo", "03:13");
    await shows("#outcome", "The two ranges overlap");
    await page.fill("#baseFrom", "03:06");
    await type("#baseTo", "03:07");
    await shows("#outcome", "Before: no samples were recorded in this range");
    assert.equal(Number(view().baseFrom), at("03:06"));
  });
});
