import assert from "node:assert/strict";
import { statSync } from "node:fs";
import { describe, it } from "node:test";
import { isFirefox } from "./browser.mjs";
import { WINDOW, click, draw, drawDiff, frame, open, page, press, ranking, status, tooltipOf, useBrowser, visit, visitStill, widthOf, zoomTo } from "./picture.mjs";
import { pprof } from "./pprof.mjs";

const FOLDED = "main;parse;parse;lex 30000\nmain;parse 10000\nmain;emit 59990\nmain;rare;tiny 10\n";
const LABELLED = pprof([
  ["main;serve;read", 40, { thread: "io", state: "waiting", wait: "socket" }],
  ["main;serve;read", 10, { thread: "io", state: "running" }],
  ["main;serve;lock", 20, { thread: "worker", state: "waiting", wait: "mutex" }],
  ["main;crunch+mix", 25, { thread: "worker", state: "running" }],
  ["main;crunch;read", 5, { thread: "worker", state: "running" }],
]);
const CONTENDED = pprof([
  ["main;crunch", 10, { state: "running" }],
  ["main;crunch", 30, { state: "queued" }],
  ["main;put", 0, { state: "queued", holder: 1 }],
  ["main;get", 15, { state: "waiting", wait: "mutex", lock: "cache", held_by: 1 }],
  ["main;put;write", 0, { state: "waiting", wait: "file", holder: 2 }],
  ["main;get", 30, { state: "waiting", wait: "mutex", lock: "cache", held_by: 2 }],
  ["main;get", 15, { state: "waiting", wait: "mutex", lock: "cache" }],
], 2);

// Each frame's name, row from the top, left edge, label and colours.
function listFrames(groups) {
  const top = Math.min(...groups.map((group) => group.getBoundingClientRect().top));
  const describeFrame = (group) => {
    const name = group.getAttribute("aria-label") ?? group.querySelector("title").textContent.split(/ \([\d.]+ /)[0];
    const rect = group.querySelector("rect");
    const { x, y } = rect.getBoundingClientRect();
    const colours = [...group.classList, ...rect.classList, rect.getAttribute("fill")];
    return [name, Math.round((y - top) / 18), Math.round(x), group.querySelector("text")?.textContent, colours].join(" ");
  };
  return groups.map(describeFrame).sort();
}

describe("the flame graph in a browser", () => {
  useBrowser();

  it("draws what the still picture does, under each option", async () => {
    const folded = "m;z 20\nm;a;x_[k] 30\nm 10\nm;a b 5\nm;a 10\nm;z;x_[k] 15\nm;outer::inner::Type<int>::run(int) 10\n";
    const width = ["flamegraph", "--width=1020"];
    const options = [[], ["--inverted"], ["--reverse"], ["--flamechart"], ["--total=200"], ["--colors=java"]];
    const paths = [...options.map((flags) => draw(folded, [...width, ...flags])), draw(LABELLED, width)];
    paths.push(draw(CONTENDED, [...width, "--mode=blame"]));
    for (const flags of [[], ["--negate"]]) paths.push(draw("m;a 10 50\nm;b 80 41\nm;c 10 9\n", [...width, ...flags]));
    for (const path of paths) {
      await visitStill(path);
      const expected = await page.$$eval("#frames g", listFrames);
      await visit(path);
      const drawn = await page.$$eval("#frames g", listFrames);
      assert.ok(expected.length > 4);
      assert.deepEqual(drawn, expected);
    }
  });

  it("shows total, self, states, module and source on hover", async () => {
    await open(LABELLED);
    assert.equal(
      await tooltipOf("serve"),
      "serve\nTotal: 70 samples, 70.00%\nSelf: 0 samples, 0.00%\n14.29% running, 85.71% waiting\n" +
        "Waits: socket 67%, mutex 33%\nModule: app\nSource: app.c:20",
    );
    assert.match(await tooltipOf("mix"), /Self: 25 samples, 25.00%[^]*Inlined$/);
  });

  it("counts in the unit, factor and total that it was given", async () => {
    await open(FOLDED, "--countname=bytes", "--factor=2", "--total=200000");
    assert.match(await tooltipOf("parse"), /parse\nTotal: 80,000 bytes, 20.00%\nSelf: 20,000 bytes, 5.00%$/);
    await open(FOLDED);
    assert.equal(await page.locator("#cpu, #thread").count(), 0);
  });

  it("zooms by clicks and arrows, and reveals narrow frames", async () => {
    await open(FOLDED, "--minwidth=1");
    assert.deepEqual([await widthOf("lex"), await frame("tiny").count()], [300, 0]);
    await zoomTo("parse");
    assert.deepEqual([await widthOf("lex"), await frame("emit").count()], [750, 0]);
    await press("ArrowRight");
    assert.equal(await widthOf("tiny"), 1000);
    await press("ArrowLeft");
    await press("ArrowUp");
    assert.equal(await status(), "Zoomed to parse: 30,000 samples, 30.00%; self 0.00%.");
    await press("ArrowDown");
    assert.equal(await widthOf("lex"), 750);
    await click("#reset");
    assert.equal(await widthOf("lex"), 300);
  });

  it("counts each matching sample once, and steps through the matches", async () => {
    await open(FOLDED, "--minwidth=1");
    await page.keyboard.type("/^parse|tiny");
    assert.equal(await status(), "Matched 40,010 samples, 40.01%");
    assert.equal(await page.locator(".match").count(), 2);
    await press("Enter");
    assert.match(await status(), /match 1 of 2$/);
    await click("#next");
    assert.equal(await widthOf("tiny"), 1000);
    await press("n");
    assert.equal(await widthOf("lex"), 750);
    await click("#previous");
    assert.match(await status(), /match 2 of 2$/);
    await press("Control+f");
    await press("(");
    assert.match(await status(), /it is no regex/);
    await press("Escape");
    assert.equal(await status(), "Showing 100,000 samples.");
  });

  it("switches between wall, CPU and wait, and between threads", async () => {
    await open(LABELLED);
    await click("#cpu");
    assert.deepEqual([await status(), await widthOf("crunch")], ["Showing 40 samples.", 750]);
    await page.selectOption("#thread", "worker");
    assert.match(await tooltipOf("read"), /Total: 5 samples, 16.67%/);
    await click("#wait");
    assert.deepEqual([await status(), await widthOf("lock")], ["Showing 20 samples.", 1000]);
    await press("T");
    assert.equal(await status(), "Showing 40 samples.");
    await press("m");
    assert.equal(await status(), "Showing 50 samples.");
  });

  it("tells queued time from running, and offers the modes that would differ", async () => {
    const modes = () => page.locator("nav > :first-child button").allTextContents();
    await open(CONTENDED);
    assert.deepEqual(await modes(), ["Wall", "CPU", "Queued", "Runnable", "Wait"]);
    assert.match(await tooltipOf("main"), /10.00% running, 30.00% queued, 60.00% waiting/);
    const parts = (rects) => rects.map((rect) => `${rect.getAttribute("class")} ${Math.round(rect.getAttribute("width"))}`);
    assert.deepEqual(await page.$$eval('[aria-label="main"] rect', parts), ["r 999", "q 899", "w 599"]);
    for (const count of [10, 30, 40, 60, 100]) {
      await press("m");
      assert.equal(await status(), `Showing ${count} samples.`);
    }
    await open(CONTENDED, "--mode=runnable");
    assert.deepEqual(await modes(), ["All", "CPU", "Queued"]);
    await open(LABELLED);
    assert.deepEqual(await modes(), ["Wall", "CPU", "Wait"]);
  });

  it("describes the holder under blame", async () => {
    await open(CONTENDED, "--mode=blame");
    assert.match(await tooltipOf("all"), /Holder: 0.00% running, 25.00% queued, 50.00% waiting, 25.00% unknown\nHolder waits: file 100%/);
    assert.equal(await widthOf("put"), 750);
  });

  it("switches between the waiters' stacks and the holders'", async () => {
    await open(CONTENDED);
    await click("#blame");
    assert.deepEqual([await status(), await widthOf("put"), await frame("get").count()], ["Waits for locks, under the holders' stacks · Showing 60 samples.", 750, 0]);
    await click("#queued");
    await page.reload();
    assert.match(await status(), /Showing 15 samples.$/);
    await open(CONTENDED, "--mode=blame");
    await press("b");
    assert.equal(await widthOf("get"), 1000);
    await open(LABELLED);
    assert.equal(await page.locator("#blame, #choice, #strip").count(), 0);
  });

  it("ranks the functions of the chosen samples, and searches for one at a click", async () => {
    await open(LABELLED);
    assert.equal(await page.textContent("#hottest"), "Hottest on a CPU: mix 62%, read 38%");
    await press("h");
    assert.deepEqual((await ranking()).slice(0, 4), ["55.00% 55.00% read", "25.00% 25.00% mix", "20.00% 20.00% lock", "0.00% 100.00% main"]);
    await click("#cpu");
    await click("#ranking [value=total]");
    assert.deepEqual((await ranking()).slice(0, 3), ["0.00% 100.00% main", "0.00% 75.00% crunch", "62.50% 62.50% mix"]);
    await click("#ranking [value=crunch]");
    assert.equal(await status(), "Matched 30 samples, 75.00%");
    for (const flags of [[], ["--reverse"]]) {
      await visit(draw(FOLDED, ["flamegraph", ...flags]), "#list=self");
      assert.deepEqual((await ranking()).slice(1, 3), ["30.00% 30.00% lex", "10.00% 40.00% parse"]);
    }
  });

  it("merges from the leaf, and back", async () => {
    await open(LABELLED);
    await click("#leaf");
    assert.match(await tooltipOf("read"), /Total: 55 samples, 55.00%\nSelf: 55 samples/);
    await zoomTo("read");
    assert.match(await tooltipOf("serve"), /Total of read from here: 50 samples, 50.00%\nSelf of read from here: 50 samples/);
    await open(LABELLED, "--reverse");
    assert.equal(await widthOf("read"), 550);
    await press("r");
    assert.equal(await widthOf("serve"), 700);
  });

  it("has help, and a theme that follows the system until it is switched", async () => {
    const colour = () => page.$eval("#page", (rect) => rect.ownerDocument.defaultView.getComputedStyle(rect).fill);
    await open(FOLDED);
    await press("?");
    assert.ok(await page.isVisible("#help"));
    await press("Escape");
    assert.ok(await page.isHidden("#help"));
    await click("#keys");
    await click("#help");
    const light = await colour();
    await click("#dark");
    const dark = await colour();
    assert.notEqual(dark, light);
    if (isFirefox) return; // whose system theme Playwright cannot set
    await page.emulateMedia({ colorScheme: "dark" });
    await open(FOLDED);
    assert.equal(await colour(), dark);
    await press("d");
    assert.equal(await colour(), light);
    await page.emulateMedia({ colorScheme: "light" });
  });

  it("keeps the view in the URL, through a reload and going back", async () => {
    await open(LABELLED);
    await press("m");
    await press("r");
    await zoomTo("read");
    await page.keyboard.type("/(serve|lock)");
    await page.reload();
    assert.deepEqual([await status(), await widthOf("serve")], ["Matched 10 samples, 25.00% · Zoomed to read: 15 samples, 37.50%; app; app.c:30.", 667]);
    await page.goBack();
    await page.getByText(/^Zoomed to read: 15 samples/).waitFor();
    await page.goBack();
    await page.getByText("Showing 40 samples.").waitFor();
  });

  it("ignores a hostile hash, and runs no slow regex unasked", async () => {
    await visit(draw(LABELLED), "#zoom=0.999.1&mode=constructor&thread=<script>&theme=a%20b&__proto__=1&from=%");
    assert.equal(await status(), "Showing 100 samples.");
    await visit(draw(FOLDED), "#zoom=1.0.99999999999999999999&mode=cpu&search=emit");
    assert.equal(await status(), "Matched 59,990 samples, 59.99%");
    await visit(draw(`${"a".repeat(99)}! 1\n`), "#search=(a*)*$x");
    assert.match(await status(), /could be slow/);
    await visit(draw(FOLDED), "#search=(lex)");
    await page.press("#search", "Enter");
    assert.equal(await status(), "Matched 30,000 samples, 30.00%");
  });

  it("keeps markup in names as text", async () => {
    const name = `]]></frame><script>throw 1</script>"'&`;
    await open(pprof([[name, 2, { thread: name }], ["b", 1, { thread: "b" }]]));
    await page.selectOption("#thread", name);
    await page.locator("#frames rect").last().hover();
    assert.equal((await page.textContent("#tooltip")).split("\n")[0], name);
    assert.equal(await page.locator("script").count(), 1);
  });

  it("fits a narrow window with nothing overlapping", async () => {
    await open(LABELLED, "--title", "a long title ".repeat(20));
    await page.setViewportSize({ width: 340, height: 600 });
    await page.waitForFunction('document.getElementById("canvas").getAttribute("width") <= 340');
    const parts = await page.locator("h1, p, #legend, nav > *, #canvas, #status").all();
    const areas = await Promise.all(parts.map((part) => part.boundingBox()));
    const precedes = (a, b) => a.x + a.width <= b.x || a.y + a.height <= b.y;
    assert.ok(areas.every((a) => a.x >= 0 && a.x + a.width <= 340 && a.y + a.height <= 600));
    assert.ok(areas.every((a, i) => areas.slice(i + 1).every((b) => precedes(a, b))));
    await page.setViewportSize(WINDOW);
  });

  it("shows a diff's changes and vanished stacks, with zoom and search", async () => {
    await visit(drawDiff("main;emit 25\nmain;parse 25\nmain;parse;lex 50\n", "main;emit 150\nmain;parse 50\n"));
    assert.equal(
      await tooltipOf("parse"),
      "parse\nBefore: 75 samples, 75.00%\nAfter: 50 samples, 25.00%\nChange: -50.00 points",
    );
    assert.match(await tooltipOf("lex"), /Before: 50 samples, 50.00%\nAfter: 0 samples.*\n.*vanished/);
    assert.equal(await frame("emit").getAttribute("class"), "more4");
    assert.deepEqual([await widthOf("all"), await widthOf("lex")], [657, 328]);
    await zoomTo("lex");
    assert.equal(await widthOf("lex"), 1000);
    await zoomTo("[vanished]");
    assert.equal(await widthOf("lex"), 328);
    await page.keyboard.type("/parse");
    assert.equal(await status(), "Matched 50 samples, 25.00%; before, 75 samples, 75.00%");
  });

  it("opens a stack of 10,000 frames at its root, and reaches its leaf", async () => {
    await open(`${"f;".repeat(9999)}leaf 1\nwide 99\n`);
    assert.ok((await frame("wide").boundingBox()).y < WINDOW.height);
    assert.ok((await page.locator("#frames g").count()) < 100);
    await page.$eval("#scroller", (scroller) => scroller.scrollTo(0, 0));
    assert.equal(await widthOf("leaf"), 10);
    await page.keyboard.type("/leaf\n");
    await page.reload();
    const { y, width } = await frame("leaf").boundingBox();
    assert.ok(y > 0 && y < WINDOW.height && width > 990);
  });

  it("words another tool's unit as the still picture does", async () => {
    const sample = (event, period, name) => `app 1 1.000000: ${period} ${event}: 4010 ${name} (/app)\n`;
    await open(sample("cpu-clock", 59049171, "slow") + sample("cpu-clock", 1500000, "quick"));
    assert.equal(await status(), "Showing 61 ms.");
    assert.match(await tooltipOf("quick"), /Total: 1.5 ms, 2.48%/);
    await open(sample("cycles", 12000, "spin"));
    assert.match(await tooltipOf("spin"), /Total: 12,000 cycles/);
  });

  it("bounds the data of a huge profile, keeps its totals and marks lower bounds", async () => {
    const line = (_, i) => `main;part${i % 4};${"rare".repeat(20)}${i} 1\n`;
    const path = draw(Array.from({ length: 60000 }, line).join(""));
    assert.ok(statSync(path).size < 4.5e6);
    await visit(path);
    assert.match(await status(), /^Showing 60,000 samples. Narrow frames were omitted/);
    assert.match(await tooltipOf("part1"), /Total: 15,000 samples, 25.00%\nSelf: 0 samples.*\nIn omitted callees/);
    await page.fill("#search", "rare");
    assert.match(await status(), /^Matched at least/);
    await page.fill("#search", "main");
    assert.equal(await status(), "Matched 60,000 samples, 100.00%");
    await click("#leaf");
    assert.match(await tooltipOf("[omitted]"), /Total: [\d,]+ samples/);
  });
});
