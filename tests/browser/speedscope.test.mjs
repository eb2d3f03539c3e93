import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { after, before, it } from "node:test";
import { launch, stacktap } from "./browser.mjs";

const PROFILE = 'main;parse;parse;lex<"\\> 300\nmain;parse 100\nmain;emit 600\n';

// tests/harness/ordered_profiles.h shows what this holds.
const IN_ORDER = Buffer.from(readFileSync(new URL("../fixtures/format-2.pb.gz.base64", import.meta.url), "ascii"), "base64");

let browser;
before(async () => (browser = await launch({ flags: ["--enable-unsafe-swiftshader"] })));
after(() => browser.close());

async function open(name, buffer) {
  const page = await browser.newPage();
  await page.route(/^https?:/, (route) => route.abort());
  await page.goto(new URL("node_modules/speedscope/dist/release/index.html", import.meta.url).href);
  await page.setInputFiles("#file", { name, mimeType: "application/json", buffer });
  await page.getByText("Sandwich").click();
  const row = async (text) => (await page.locator("tr", { hasText: text }).innerText()).replace(/\s+/g, " ").trim();
  return { page, row };
}

it("speedscope's own importer reads our file, with the same totals", async () => {
  const { page, row } = await open("a.speedscope.json", stacktap(["flamegraph", "--format", "speedscope"], PROFILE));
  assert.equal(await row("main"), "1,000 (100%) 0 (<0.01%) main");
  assert.equal(await row("parse"), "400 (40%) 100 (10%) parse");
  assert.equal(await row("lex"), '300 (30%) 300 (30%) lex<"\\>');
  await page.close();
});

// Exporting shows the order and nesting that the importer made of the file.
async function importedThreads(page) {
  const [download] = await Promise.all([page.waitForEvent("download"), page.getByText("Export").click()]);
  const { profiles, shared } = JSON.parse(readFileSync(await download.path(), "utf8"));
  const perSecond = { microseconds: 1e6, nanoseconds: 1e9 };
  const show = ({ type, frame, at }, unit) => `${at / perSecond[unit]}${type === "O" ? "+" : "-"}${shared.frames[frame].name}`;
  return profiles.map(({ name, events, unit }) => `${name}: ${events.map((event) => show(event, unit)).join(" ")}`);
}

const exported = (format) => stacktap(["convert", "-", "--format", format, "-o", "-"], IN_ORDER);

it("speedscope reads a trace as threads of nested slices, in order", async () => {
  const { page } = await open("a.trace.json", exported("trace"));
  const threads = await importedThreads(page);
  assert.equal(threads.length, 3);
  assert.equal(
    threads[0],
    "app (pid 7), app (tid 7): 0+main 0+parse 1+[queued] 2-[queued] 2-parse 2+put " +
      "2+[waiting: mutex cache_lock] 3-[waiting: mutex cache_lock] 3-put 3+parse 4-parse 4-main",
  );
  await page.close();
});

it("speedscope reads its own format in order, with a thread's gaps", async () => {
  const { page } = await open("a.speedscope.json", exported("speedscope"));
  const threads = await importedThreads(page);
  assert.equal(threads[0], "app (7): 0+main 0+parse 2-parse 2+put 3-put 3+parse 4-parse 4-main");
  assert.equal(threads[2], 'a"<b (9): 1+other 1+work 2-work 2-other 3+other 3+work 4-work 4-other');
  await page.close();
});
