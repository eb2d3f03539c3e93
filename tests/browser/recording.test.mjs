// Pictures of real recordings: the timeline, the findings, and the switch for frames.
import assert from "node:assert/strict";
import { dirname, join } from "node:path";
import { after, before, describe, it } from "node:test";
import { program, stacktap } from "./browser.mjs";
import { click, directory, draw, frame, page, press, search, status, useBrowser, visit, visitStill } from "./picture.mjs";
import { start, stopAll } from "./store.mjs";

const BUSY_SCRIPT = "function spin() { for (;;) JSON.stringify(process.versions); } require('fs').writeSync(1, 'ready'); spin();";

let saved, picture;

const report = (...options) => JSON.parse(stacktap(["report", saved, "--json", ...options]));
const findings = () => report().findings.map(({ text }) => text.split(" Next: ")[0]);
const matchedCount = async (name) => Number(/Matched ([\d.]+) /.exec(await search(name))[1]);
const totalIn = ({ functions }, wanted) => functions.find(({ name }) => name === wanted).total;

function assertNear(value, expected, slack) {
  assert.ok(Math.abs(value - expected) <= slack, `${value} is not ${expected}`);
}

describe("the flame graph of a recording", () => {
  useBrowser();

  // A thread holds a lock for 0.3 s, from 0.6 s and from 1.8 s.
  before(async () => {
    [saved, picture] = ["stalls.pb.gz", "stalls.svg"].map((name) => join(directory, name));
    const target = await start(join(dirname(program), "targets/slow_service"), ["stall-locked"], /ready/);
    const recorder = await start(program, ["record", String(target.pid), "-d", "2.7s", "-o", saved, "-o", picture], /Sampling/);
    target.stdin.write("\n");
    await recorder.ended;
    await target.stop();
  });
  after(stopAll);

  it("has the findings, the timeline and its episodes without scripts", async () => {
    const { episodes } = report("--timeline");
    assert.ok(findings().length > 0 && episodes.length > 0);
    for (const path of [picture, draw(undefined, ["flamegraph", saved])]) {
      await visitStill(path);
      assert.equal((await page.locator("svg > .finding:not(.episode) text").allTextContents()).join(" "), findings().join(" "));
      assert.deepEqual(await page.locator(".episode text").allTextContents(), episodes.map((episode) => episode.function));
      const [strip, span] = await Promise.all(["#strip .lane", ".episode .span"].map((selector) => page.locator(selector).first().boundingBox()));
      assertNear(((span.x - strip.x) / strip.width) * report().seconds, episodes[0].start, 0.02);
    }
  });

  it("narrows to a dragged range, as --since and --until do", async () => {
    await visit(picture);
    assert.deepEqual(await page.locator("p.finding").allTextContents(), findings());
    const { x, y, width } = await page.locator("#strip .lane").first().boundingBox();
    await page.mouse.move(x + 0.5 * width, y + 5);
    await page.mouse.down();
    await page.mouse.move(x + 0.1 * width, y + 200, { steps: 2 });
    await page.mouse.up();
    const [, since, until] = /^(\+\S+) to (\+\S+) · /.exec(await status());
    assertNear(parseFloat(until), report().seconds / 2, 0.02);
    const part = ["--since", since, "--until", until];
    assertNear(await matchedCount("rebuild_index"), totalIn(report(...part), "rebuild_index"), 0.1);
    await click("#blame");
    await page.reload();
    assertNear(await matchedCount("rebuild_index"), totalIn(report(...part, "--mode=blame"), "rebuild_index"), 0.1);
  });

  it("narrows to an episode by a click or a key, and widens again", async () => {
    await visit(picture);
    const [whole, [{ start: since, seconds }]] = [await status(), report("--timeline").episodes];
    await click(".episode .span");
    const narrowed = await status();
    assert.ok(narrowed.startsWith(`+${Number(since.toFixed(3))}s to +${Number((since + seconds).toFixed(3))}s`), narrowed);
    await press("Escape");
    assert.equal(await status(), whole);
    await press("e");
    assert.equal(await status(), narrowed);
    await visit(draw(undefined, ["flamegraph", saved, "--mode=wait"]));
    assert.ok(await page.locator(".episode").count());
    await visit(picture, "#range=9-1e9");
    assert.equal(await status(), whole);
  });

  it("switches between a language's frames and native ones", async () => {
    const target = await start(process.execPath, ["-e", BUSY_SCRIPT], /ready/);
    const path = draw(undefined, ["record", String(target.pid), "-d", "300ms", "--mode=runnable"]);
    await target.stop();
    await visit(path);
    const counts = async () => [await frame("spin").count(), await frame("node::Start").count()];
    const seen = [await counts()];
    await page.selectOption("#choice", "native");
    seen.push(await counts());
    await press("f");
    assert.deepEqual([...seen, await counts()], [[1, 1], [0, 1], [1, 0]]);
  });
});
