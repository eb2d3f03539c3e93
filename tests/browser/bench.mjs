// `make bench-viewer`: the time from a key or a click until the browser has drawn the result, beside
// flamegraph.pl's viewer on the same stacks. That leaves out frames under 2 pixels, or it takes minutes to measure.
import { execFileSync } from "node:child_process";
import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { pathToFileURL } from "node:url";
import { launch, stacktap } from "./browser.mjs";

const PEER = "/usr/share/perl5/Devel/NYTProf/flamegraph.pl";
const ROUNDS = 3;
const READING_TIME = 500; // in milliseconds, before the first key
const SOURCE = "#include <regex>\n#include <future>\nbool f(const char *a, const wchar_t *b) { return std::regex_match(a, std::regex(a)) && std::regex_match(b, std::wregex(b)); }\n";

// Each stack shares a random part of the one before, and three in ten end in malloc.
function makeStacks(count) {
  let [seed, stack] = [1, []];
  const random = (limit) => (seed = (seed * 48271) % 0x7fffffff) % limit;
  const line = () => {
    stack = stack.slice(0, Math.max(random(30), random(30), random(30)));
    for (let depth = 10 + random(30); stack.length < depth; ) stack.push(`module${random(20)}::function${random(200)}`);
    return `main;${stack.join(";")}${random(10) < 3 ? ";malloc" : ""} ${1 + random(9)}\n`;
  };
  return Array.from({ length: count }, line).join("");
}

function recordCompiler(directory) {
  const [source, saved] = ["slow.cc", "compiler.folded"].map((name) => join(directory, name));
  writeFileSync(source, SOURCE);
  stacktap(["record", "-o", saved, "--", "g++", "-O2", "-c", source, "-o", "/dev/null"]);
  return stacktap(["convert", saved, "-o", "-"]);
}

// Runs in the page. The task after the next frame begins when that frame has been painted.
async function timeAction([action, argument]) {
  const { document, window } = globalThis;
  const settle = () => new Promise((resolve) => window.requestAnimationFrame(() => setTimeout(resolve)));
  const actions = {
    type: () => Object.assign(document.getElementById("search"), { value: argument }).dispatchEvent(new window.Event("input", { bubbles: true })),
    press: () => window.dispatchEvent(new window.KeyboardEvent("keydown", { key: argument })),
    peerSearch: () => window.search(argument),
    peerZoom: () => window.zoom([...document.querySelectorAll("g > title")].find((title) => title.textContent.startsWith(argument)).parentNode),
  };
  await settle();
  const start = performance.now();
  actions[action]();
  await settle();
  return performance.now() - start;
}

// For each kind of action, the slowest of its steps; of that, the median over fresh pages.
async function timeKinds(page, url, kinds) {
  const times = Object.fromEntries(Object.keys(kinds).map((kind) => [kind, []]));
  for (let round = 0; round < ROUNDS; round++) {
    await page.goto("about:blank");
    await page.goto(url);
    await page.waitForTimeout(READING_TIME);
    for (const [kind, steps] of Object.entries(kinds)) {
      let slowest = 0;
      for (const step of steps) slowest = Math.max(slowest, await page.evaluate(timeAction, step));
      times[kind].push(slowest);
    }
  }
  return Object.fromEntries(Object.entries(times).map(([kind, all]) => [kind, all.sort((a, b) => a - b)[ROUNDS >> 1]]));
}

async function compare(page, directory, title, folded, flags) {
  const [ours, theirs] = ["ours.svg", "theirs.svg"].map((name) => join(directory, name));
  writeFileSync(ours, stacktap(["flamegraph"], folded));
  writeFileSync(theirs, execFileSync("perl", [PEER, "--minwidth=2", ...flags], { input: folded, maxBuffer: 1 << 30 }));
  const keys = (...names) => names.map((name) => ["press", name]);
  const own = await timeKinds(page, pathToFileURL(ours).href + (flags.length > 0 ? "#from=leaf" : ""), {
    search: [..."malloc"].map((_, count) => ["type", "malloc".slice(0, count + 1)]),
    "next match": keys("n", "n", "Escape"),
    zoom: keys("ArrowUp", "ArrowUp", "ArrowUp", "ArrowRight", "ArrowUp", "Escape"),
    "list of functions": keys("h", "h"),
    "other end": keys("r"),
  });
  const peer = await timeKinds(page, pathToFileURL(theirs).href, { search: [["peerSearch", "malloc"]], zoom: [["peerZoom", "all"]] });
  console.log(title);
  for (const [kind, time] of Object.entries(own)) {
    const ratio = peer[kind] ? `; flamegraph.pl ${peer[kind].toFixed(0)} ms, ${(peer[kind] / time).toFixed(1)} times as long` : "";
    console.log(`  ${kind}: ${time.toFixed(0)} ms${ratio}`);
  }
}

const directory = mkdtempSync(join(tmpdir(), "stacktap-"));
const browser = await launch();
try {
  const page = await browser.newPage({ viewport: { width: 1200, height: 800 } });
  await compare(page, directory, "100,000 stacks", makeStacks(100000), []);
  await compare(page, directory, "g++, from the leaf", recordCompiler(directory), ["--reverse"]);
} finally {
  await browser.close();
  rmSync(directory, { recursive: true });
}
