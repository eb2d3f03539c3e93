// The picture's figures and names are those of `stacktap report`, however they are asked for.
import assert from "node:assert/strict";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { describe, it } from "node:test";
import { stacktap } from "./browser.mjs";
import { WINDOW, click, directory, draw, drawDiff, frame, open, page, press, ranking, search, status, tooltipOf, useBrowser, visit, visitStill, widthOf, zoomTo } from "./picture.mjs";
import { pprof } from "./pprof.mjs";

// 100,000 stacks that do not all fit in a picture, of which three in ten end in malloc.
function manyStacks() {
  const line = (_, i) => `main;part${i % 7};${[3, 5, 11, 13, 17, 19].map((prime) => `step${(i * prime) % 1009}`).join(";")};item${i % 997}${i % 10 < 3 ? ";malloc" : ""}${i % 20 === 0 ? ";_int_malloc" : ""} 1\n`;
  return Array.from({ length: 100000 }, line).join("");
}

describe("the flame graph's answers", () => {
  useBrowser();

  it("finds a name as it is shown", async () => {
    const names = [
      ["libz.so.1.2.13+0x5d80"],
      ["Grid::operator[]"],
      ["[truncated]"],
      ["net/http.(*conn).serve", "http.(*conn).serve"],
      ["std::vector<int, std::allocator<int> >::push_back", "std::vector<…>::push_back", "vector<…>::push_b…", "…::push_back"],
    ];
    for (const [name, ...labels] of names) {
      await open(`main;${name} 37\nmain;other 63\n`);
      for (const text of [name, ...labels]) assert.equal(await search(text), "Matched 37 samples, 37.00%", text);
    }
    assert.equal(await search("[truncated]"), "Matched 0 samples, 0.00%");
    assert.equal(await search("[Mb]"), "Matched 37 samples, 37.00%");
    assert.equal(await search("^o|back$"), "Matched 100 samples, 100.00%");
    await visit(draw("main;f;g 1\nmain;f.cold 1\nmain;(*T).run 2\n"), "#search=(*T).run");
    assert.equal(await status(), "Matched 2 samples, 50.00%");
    assert.equal(await search("f"), "Matched 2 samples, 50.00% · f alone has 1 sample, 25.00%");
  });

  it("gives a function's exact total when stacks are cut, and marks narrow matches", async () => {
    await open(manyStacks());
    assert.match(await status(), /Narrow frames were omitted/);
    assert.equal(await search("_int_malloc"), "Matched 5,000 samples, 5.00%");
    assert.equal(await search("malloc"), "Matched at least 30,000 samples, 30.00% · malloc alone has 30,000 samples, 30.00%");
    assert.ok((await page.getAttribute("#marks", "d")).split("M").length > 50);
    assert.ok((await page.locator("#canvas *").count()) < 3000);
    await press("Enter");
    assert.match(await status(), /Zoomed to malloc: /);
    await press("Escape");
    await press("h");
    assert.equal((await ranking())[0], "25.00% 30.00% malloc");
    assert.equal(await page.getAttribute("#marks", "d"), "");
  });

  it("can point at and zoom to a frame that has no element of its own", async () => {
    await open(Array.from({ length: 250 }, (_, i) => `main;f${1000 + i};a;b;c 1\n`).join(""));
    const { x, y } = await frame("main").boundingBox();
    assert.equal(await frame("f1010").count(), 0);
    await page.mouse.move(x + 42, y - 9);
    assert.match(await page.textContent("#tooltip"), /^f1010\n/);
    await page.mouse.click(x + 42, y - 9);
    assert.equal(await widthOf("f1010"), 1000);
  });

  it("tells a thread from a function of its name", async () => {
    const profile = pprof([["main;bake", 30, { thread: "bake", state: "running" }], ["main;rest", 70, { thread: "bake", state: "running" }]]);
    await open(profile, "--threads");
    const classes = await page.$$eval('#frames [aria-label="bake"]', (groups) => groups.map((group) => group.getAttribute("class")));
    assert.deepEqual(classes, ["group", "program"]);
    assert.equal(await search("bake"), "Matched 30 samples, 30.00%");
    const { functions } = JSON.parse(stacktap(["report", "-", "--threads", "--json"], profile));
    assert.deepEqual(functions.filter(({ name }) => name === "bake").map(({ total }) => total), [30, 100]);
  });

  it("describes the zoomed frame at a key, and says when a switch moves the zoom", async () => {
    await open(pprof([["main;serve;read", 60, { state: "waiting" }], ["main;serve", 40, { state: "running" }]]));
    for (const key of ["ArrowUp", "ArrowUp", "i"]) await press(key);
    assert.equal(await status(), "Zoomed to serve: 100 samples, 100.00%; self 40.00%; app; app.c:20.");
    assert.match(await page.textContent("#details"), /^serve\n.*\nSelf: 40 samples[^]*Module: app\nSource: app.c:20$/);
    await press("ArrowUp");
    assert.match(await page.textContent("#details"), /^read\n/);
    await press("m");
    assert.match(await status(), /^The frame that you zoomed to has no samples here. · Zoomed to serve: 40 samples/);
    await press("m");
    assert.match(await status(), /^Zoomed to read: /);
  });

  it("gives each of several functions of one name its own source", async () => {
    const profile = pprof([["main;a;call@1", 10, {}], ["main;b;call@2", 30, {}], ["main;c;call@1", 20, {}], ["main;c;call@2", 40, {}]]);
    writeFileSync(join(directory, "namesakes.pb.gz"), profile);
    for (const path of [draw(profile), draw(profile, ["diff", join(directory, "namesakes.pb.gz"), "-"])]) {
      await visit(path);
      const sources = [];
      for (const rect of await page.locator('#frames [aria-label="call"] rect').all()) {
        await rect.hover({ force: true });
        sources.push((await page.textContent("#tooltip")).split("Source: ")[1]);
      }
      assert.deepEqual(sources, ["app.c:30", "app.c:50", "app.c:50, app.c:30"]);
    }
  });

  it("gives a caller's share of a function's total, as well as of its self time, from the leaf", async () => {
    const folded = "main;a;f 10\nmain;b;f 5\nmain;b;f;g 85\n";
    for (const path of [draw(folded), draw(folded, ["flamegraph", "--reverse"])]) {
      await visit(path, "#from=leaf");
      await click('#frames [aria-label="f"] rect');
      assert.equal(await tooltipOf("f"), "f\nTotal: 100 samples, 100.00%\nSelf: 15 samples, 15.00%");
      assert.equal(await tooltipOf("b"), "b\nTotal of f from here: 90 samples, 90.00%\nSelf of f from here: 5 samples, 5.00%");
    }
  });

  it("compares by mode and by thread, and reaches what vanished by keys", async () => {
    const [io, worker] = [{ thread: "io", state: "waiting" }, { thread: "worker", state: "running" }];
    await visit(drawDiff(
      pprof([["main;read", 50, io], ["main;read", 25, worker], ["main;crunch", 25, worker]]),
      pprof([["main;read", 50, io], ["main;crunch", 50, worker]]),
    ));
    assert.equal(await frame("[vanished]").count(), 0);
    await press("m");
    assert.match(await tooltipOf("crunch"), /^crunch\nBefore: 25 samples, 50.00%\nAfter: 50 samples, 100.00%\nChange: \+50.00 points\nModule: app\nSource: app.c:30$/);
    for (const key of ["ArrowRight", "ArrowUp", "ArrowUp"]) await press(key);
    assert.equal(await status(), "Zoomed to read, in stacks that vanished: 25 samples, 50.00% before.");
    for (const key of ["Escape", "h"]) await press(key);
    assert.deepEqual(await ranking(), ["50.00% 100.00% +50.00 crunch", "50.00% 0.00% -50.00 read", "100.00% 100.00% +0.00 main"]);
    await click("#wall");
    await page.selectOption("#thread", "io");
    assert.equal(await search("read"), "Matched 50 samples, 100.00%; before, 50 samples, 100.00%");
  });

  it("keeps a tooltip's figures in a small window", async () => {
    const name = "very_long_name_".repeat(200);
    await page.setViewportSize({ width: 360, height: 300 });
    await open(pprof([[`main;${name}`, 1, { state: "waiting", wait: "pipe" }]]));
    await tooltipOf(name);
    const { x, y, width, height } = await page.locator("#tooltip span").boundingBox();
    await page.setViewportSize(WINDOW);
    assert.ok(x >= 0 && y >= 0 && x + width <= 360 && y + height <= 300);
  });

  it("leaves two columns for a wide character, and shows a command's line breaks as spaces", async () => {
    const path = draw(`${"関数".repeat(20)} 10\n${"🔥".repeat(30)} 10\nrest 80\n`, ["flamegraph", "--width=1020", "--title=sh -c a\n\tb"]);
    for (const show of [visit, visitStill]) {
      await show(path);
      assert.deepEqual(await page.locator("#frames text").allTextContents(), ["all", "rest", "関数関数関数…", `${"🔥".repeat(6)}…`]);
      assert.equal(await page.textContent("svg > title"), "sh -c a  b");
    }
  });

  it("keeps a link's zoom in a picture of other samples", async () => {
    const drawStacks = (...stacks) => draw(pprof(stacks.map((stack) => [stack, 1, {}])));
    for (const [hash, name] of [["", "b"], ["#from=leaf", "z"]]) {
      await visit(drawStacks("main;b;a", "main;d", "x;z"), hash);
      await zoomTo(name);
      await visit(drawStacks("main;a", "main;b;c", "main;b;z", "y;z"), new URL(page.url()).hash);
      assert.match(await status(), new RegExp(`^Zoomed to ${name}: 2 samples`));
    }
  });
});
