import assert from "node:assert/strict";
import { it } from "node:test";
import { launch, stacktap } from "./browser.mjs";

const PROFILE = 'main;parse;parse;lex<"\\> 300\nmain;parse 100\nmain;emit 600\n';

it("speedscope's own importer reads our file, with the same totals", async () => {
  const buffer = stacktap(["flamegraph", "--format", "speedscope"], PROFILE);
  const browser = await launch("--enable-unsafe-swiftshader");
  try {
    const page = await browser.newPage();
    await page.route(/^https?:/, (route) => route.abort());
    await page.goto(new URL("node_modules/speedscope/dist/release/index.html", import.meta.url).href);
    await page.setInputFiles("#file", { name: "a.speedscope.json", mimeType: "application/json", buffer });
    await page.getByText("Sandwich").click();
    const row = async (name) => (await page.locator("tr", { hasText: name }).innerText()).replace(/\s+/g, " ").trim();
    assert.equal(await row("main"), "1,000 (100%) 0 (<0.01%) main");
    assert.equal(await row("parse"), "400 (40%) 100 (10%) parse");
    assert.equal(await row("lex"), '300 (30%) 300 (30%) lex<"\\>');
  } finally {
    await browser.close();
  }
});
