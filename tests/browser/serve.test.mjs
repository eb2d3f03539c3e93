import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { readFileSync, symlinkSync } from "node:fs";
import { dirname, join } from "node:path";
import { describe, it } from "node:test";
import { isFirefox, program, stacktap } from "./browser.mjs";
import {
  DUMP, HOSTILE, MINUTE, NIGHT, at, click, directory, download, drag, drawn, graph, inPage, night, page, plot, pointAt, serve, shows, type,
  usePage, view, visit,
} from "./page.mjs";
import { WINDOW, addIncident, addWindow, createStore, start } from "./store.mjs";

describe("the page of stacktap serve", () => {
  usePage();

  it("opens on the busiest target's last minutes, in local time", async () => {
    await visit("");
    assert.deepEqual(await drawn(), ["minute15", "minute16", "minute17", "minute18", "minute19"]);
    assert.equal(await page.textContent("#period"), "2025-03-01 02:20:00 to 03:20:00 · Europe/Berlin (UTC+1)");
    assert.ok((await page.locator("#axis text").allTextContents()).includes("03:10"));
  });

  it("gives CPU and waiting a scale each, and leaves a gap empty", async () => {
    await visit();
    assert.deepEqual(await page.locator('[data-target="shop"] .top').allTextContents(), ["2", "100"]);
    const topmost = async (clock, share) => {
      const [[x], { y, height }] = [await pointAt(clock), await plot().boundingBox()];
      return page.evaluate((point) => globalThis.document.elementFromPoint(...point).getAttribute("class"), [x, y + height * share]);
    };
    assert.deepEqual([await topmost("03:02", 0.1), await topmost("03:02", 0.6)], ["area", "area"]);
    assert.deepEqual([await topmost("03:06", 0.4), await topmost("03:06", 0.9)], ["cpu", "wait"]);
    await page.mouse.move(...(await pointAt("03:02:30")));
    assert.match(await page.textContent("#readout"), /^2025-03-01 03:02:(29|30)\nshop: 2 running, 98 waiting$/);
    await page.mouse.move(...(await pointAt("03:06:30")));
    assert.match(await page.textContent("#readout"), /shop: nothing recorded$/);
  });

  it("stacks queued threads on running ones, and draws them alone", inPage({}, async () => {
    const store = createStore(join(directory, "starved"));
    addWindow(store, "shop", at("03:02"), "minute2");
    addWindow(store, "shop", at("03:10"), "minute10", 2, 98, 6);
    await visit(`${NIGHT}&target=shop&from=${at("03:10")}&to=${at("03:11")}&mode=queued`, await serve(store));
    assert.deepEqual(await drawn(), ["starve"]);
    assert.deepEqual(await page.locator(".top").allTextContents(), ["8", "100"]);
    const heights = await page.$$eval("svg.cpu :is(.queued, .area)", (paths) => paths.map((path) => path.getBBox().height));
    assert.deepEqual(heights, [1, 0.25]);
    await page.mouse.move(...(await pointAt("03:10:05")));
    assert.match(await page.textContent("#readout"), /shop: 2 running, 6 queued, 98 waiting$/);
    await click("#modes [value=runnable]");
    assert.deepEqual(await drawn(), ["minute10", "starve"]);
    await click("#modes [value=blame]");
    await shows("#outcome", "lock-waiting");
  }));

  it("draws a dragged range, in either direction and ending outside", async () => {
    await visit();
    await drag(await pointAt("03:01:15"), await pointAt("03:02:45"));
    assert.deepEqual(await drawn(), ["minute1", "minute2"]);
    await drag(await pointAt("03:10:45"), await pointAt("03:09:15"));
    assert.deepEqual(await drawn(), ["minute10", "minute9"]);
    await drag(await pointAt("03:01:45"), [5, 700]);
    assert.deepEqual(await drawn(), ["minute0", "minute1"]);
    assert.equal(Number(view().from), at("03:00"));
  });

  it("draws a clicked moment's window, or says that there is none", async () => {
    await visit();
    await page.mouse.click(...(await pointAt("03:12:15")));
    assert.deepEqual(await drawn(), ["spike"]);
    await page.mouse.click(...(await pointAt("03:06:30")));
    await shows("#outcome", /no (samples|windows)/i);
    assert.equal(await page.locator("iframe, #downloads [href]").count(), 0);
  });

  it("answers what happened at a typed time", async () => {
    await visit();
    await type("#moment", "3:12");
    assert.deepEqual(await drawn(), ["minute12", "spike"]);
    await type("#to", "03:14");
    assert.deepEqual(await drawn(), ["minute12", "minute13", "spike"]);
    for (const [field, text] of [["#moment", "25:00"], ["#moment", "2025-02-30"], ["#moment", "2025-03-30 02:30"], ["#to", "03:11"]]) {
      await type(field, text);
      assert.ok(await page.$eval(field, (input) => input.validationMessage), text);
      assert.deepEqual([view().from, view().to].map(Number), [at("03:12"), at("03:14")]);
    }
    await type("#moment", "2025-02-01 12:00");
    await shows("#vacancy", "The store reaches from 2025-03-01 03:00:00 to 03:20:00");
  });

  it("labels the hour that comes twice when summer time ends", async () => {
    await visit(`#span=${240 * MINUTE}&end=${Date.parse("2024-10-27T03:10Z")}`);
    const hours = (await page.locator("#axis text").allTextContents()).filter((label) => label.endsWith(":00"));
    assert.deepEqual(hours, ["02:00", "02:00", "03:00", "04:00"]);
    assert.match(await page.textContent("#period"), /UTC\+2, then UTC\+1/);
  });

  it("zooms and pans without touching the graph", async () => {
    await visit(`${NIGHT}&target=shop&from=${at("03:10")}&to=${at("03:12")}`);
    const frame = await page.$("iframe");
    const steps = [
      ["#closer", "03:09:54 to 03:12:06"],
      ["#spans :text-is('5m')", "03:08:30 to 03:13:30"],
      ["#earlier", "03:06:00 to 03:11:00"],
      ["#later", "03:08:30 to 03:13:30"],
      ["#wider", "03:03:30 to 03:18:30"],
      ["#everything", "02:59:36 to 03:20:24"],
    ];
    for (const [button, period] of steps) {
      await click(button);
      assert.match(await page.textContent("#period"), new RegExp(period));
    }
    assert.ok(await frame.evaluate((element) => element.isConnected));
  });

  it("shows an incident's dump as text, with the graph around it", async () => {
    await visit();
    await page.click('[data-target="shop"] .marker', { position: { x: 0, y: 6 }, force: true });
    await shows("#headline", "Deadlock in shop at 2025-03-01 03:12:14");
    assert.equal(await page.textContent("#dump"), DUMP);
    assert.deepEqual(await drawn(), ["minute11", "minute12", "spike"]);
    assert.equal(String(await download("#transcript")), DUMP);
    await click("#incidents button:last-child");
    await page.reload();
    await shows("#dump", "stalled");
    assert.equal(await page.textContent("#headline"), `Stall in ${HOSTILE} at 2025-03-01 03:10:05`);
    assert.deepEqual(await drawn(), ["lurk"]);
    assert.equal(await page.locator("img, #dump *").count(), 0);
    await click("#dismiss");
    assert.ok(await page.isHidden("#incident"));
  });

  it("keeps a frame's file and line in sight, on its row where there is room", inPage({}, async () => {
    const store = createStore(join(directory, "wide"));
    const frame = `    ${"take_oven".padEnd(52)}  kitchen_schedule.cc:1234\n`;
    addIncident(store, "shop", at("03:12"), "stall", frame);
    addIncident(store, "shop", at("03:11"), "stall", `    ${"x".repeat(200)}  oven.c:7\n`);
    await visit(NIGHT, await serve(store));
    const measure = () => page.$eval("#dump", (dump) => {
      const text = dump.ownerDocument.createRange();
      text.selectNodeContents(dump);
      return { hidden: dump.scrollWidth - dump.clientWidth, rows: new Set([...text.getClientRects()].map(({ top }) => top)).size };
    });
    await click("#incidents button:first-child");
    await shows("#dump", "take_oven");
    assert.deepEqual(await measure(), { hidden: 0, rows: 1 });
    await click("#incidents button:last-child");
    await shows("#dump", "oven.c:7");
    assert.equal((await measure()).hidden, 0);
  }));

  it("gives the same samples in the graph, the downloads and the command line", async () => {
    await visit(`${NIGHT}&from=${at("03:10")}&to=${at("03:11")}`);
    assert.deepEqual(await drawn(), ["lurk", "minute10"]);
    await page.selectOption("#target", HOSTILE);
    await click("#modes [value=cpu]");
    await click("#threads");
    await type("#only", "^lu(r|\x1b)k$");
    assert.equal(await graph().locator('#frames [aria-label="worker"]').count(), 1);
    assert.match(String(await download("#picture")), /<svg[^]*lurk/);
    assert.match(String(stacktap(["convert", "-", "-o", "-"], await download("#profile"))), /^(worker;)?main;lurk 1000\n$/);
    const command = await page.textContent("#command");
    assert.doesNotMatch(command, /\p{C}/u);
    symlinkSync(night.store, join(directory, "DIR"));
    execFileSync("bash", ["-c", command], { cwd: directory, stdio: "pipe", env: { ...process.env, PATH: `${dirname(program)}:${process.env.PATH}` } });
    const svg = readFileSync(join(directory, "flamegraph.svg"), "utf8");
    assert.deepEqual(["worker", "lurk", "minute10", "idler"].map((name) => svg.includes(name)), [true, true, false, false]);
  });

  it("keeps the view, with the graph's search, across a reload and Back", async () => {
    await visit(`${NIGHT}&target=shop&from=${at("03:01")}&to=${at("03:02")}`);
    await graph().locator("#search").fill("minute");
    await type("#moment", "03:03");
    await page.reload();
    assert.deepEqual(await drawn(), ["minute3"]);
    assert.equal(await graph().locator("#search").evaluate((field) => field.value), "minute");
    await page.goBack();
    assert.deepEqual(await drawn(), ["minute1"]);
    assert.equal(await page.inputValue("#from"), "2025-03-01 03:01:00");
  });

  it("says that it is drawing when a link with no range replaces a graph", async () => {
    await visit(`${NIGHT}&target=shop&from=${at("03:01")}&to=${at("03:02")}`);
    let release;
    const released = new Promise((resolve) => (release = resolve));
    await page.route("**/flamegraph.svg*", (route) => released.then(() => route.continue()), { times: 1 });
    await page.evaluate((hash) => (globalThis.location.hash = hash), NIGHT);
    await shows("#outcome", "Drawing…").finally(release);
    assert.equal((await drawn()).length, 5);
  });

  it("takes a garbled link for a plain one", async () => {
    await visit(`#span=-1&end=1e99&from=${"9".repeat(30)}&to=x&mode=constructor&incident=5`);
    assert.equal((await drawn()).length, 5);
    assert.ok(await page.isHidden("#incident"));
  });

  it("is usable by keyboard", async () => {
    await visit();
    await page.focus("#wider");
    const press = async (...keys) => {
      for (const key of keys) await page.keyboard.press(key);
    };
    await press("Tab", "Home", "ArrowRight", "ArrowRight", "Shift+ArrowRight", "Shift+ArrowRight");
    assert.equal(await page.textContent("#readout"), "2025-03-01 03:00:40 to 03:01:19\nshop: 2 running, 98 waiting");
    await press("Enter");
    assert.deepEqual(await drawn(), ["minute0", "minute1"]);
    await press("ArrowUp", "Home", "Shift+End", "Enter");
    assert.deepEqual(await drawn(), ["lurk"]);
    await press("Tab", "Enter");
    await shows("#headline", "Deadlock in shop");
  });

  it("ignores answers that come after a later question", async () => {
    await visit();
    const held = [];
    const isSlow = (url) => url.searchParams.get("mode") === "wait" || url.searchParams.get("since") === `@${at("02:50") / 1000}.000`;
    const bothHeld = new Promise((resolve) => page.route(isSlow, (route) => held.push(route) === 2 && resolve()));
    await page.click("#modes [value=wait]");
    await page.click("#earlier");
    await bothHeld;
    await shows("#outcome", "Drawing…");
    await page.click("#later");
    await click("#modes [value=cpu]");
    for (const route of held) await route.fulfill({ response: await page.request.get(route.request().url()) });
    await page.unroute(isSlow);
    await page.evaluate(() => fetch("api/timeline").then(() => {})); // the late answers are ahead of this one
    assert.equal((await drawn()).length, 5);
    assert.match(await page.textContent("#period"), /03:00:00 to 03:20:00/);
  });

  it("works under a proxy's prefix", inPage({}, async () => {
    await page.route("**/*", async (route) => {
      const url = route.request().url();
      if (url.includes("/under/here/")) await route.fulfill({ response: await route.fetch({ url: url.replace("under/here/", "") }) });
      else await route.fulfill({ status: 404 });
    });
    await visit(`under/here/${NIGHT}`);
    await click("#incidents button");
    await shows("#dump", "oven");
    assert.ok((await drawn()).includes("spike"));
  }));

  it("fits 30 targets on a phone, and takes a finger's drag", { skip: isFirefox && "touches need Chromium's protocol" }, inPage({ viewport: { width: 400, height: 800 }, hasTouch: true }, async () => {
    const store = createStore(join(directory, "crowd"));
    for (let count = 0; count < 29; count++) addWindow(store, `a-target-whose-name-is-far-too-long-for-its-column-${count}`, at("03:01"), "lurk", 1);
    for (const minute of [2, 4, 9]) addWindow(store, "shop", at(`03:0${minute}`), `minute${minute}`);
    await visit(NIGHT, await serve(store));
    assert.equal(await page.locator("#lanes .lane").count(), 30);
    assert.equal(await page.$eval("html", (html) => html.scrollWidth), 400);
    const session = await page.context().newCDPSession(page);
    for (const [phase, clock] of [["touchStart", "03:06"], ["touchMove", "03:03"], ["touchMove", "03:01"], ["touchEnd"]]) {
      const [x, y] = clock ? await pointAt(clock) : [];
      await session.send("Input.dispatchTouchEvent", { type: phase, touchPoints: clock ? [{ x, y }] : [] });
    }
    await page.waitForURL(() => view().to < at("03:07"));
    assert.deepEqual(await drawn(), ["minute2", "minute4"]);
  }));

  it("follows a store from empty, keeps its graph, and outlives the server", { skip: isFirefox && "Playwright cannot wait under a false clock there" }, inPage({}, async () => {
    const server = await serve(createStore(join(directory, "growing")));
    const refresh = () => page.clock.fastForward(2500);
    await page.clock.install();
    await visit("", server);
    await shows("#vacancy", "The store is empty");
    addWindow(server.store, "shop", Date.now() - 2 * WINDOW, "fresh");
    await refresh();
    await shows("#command", "--process shop");
    assert.deepEqual(await drawn(), ["fresh"]);
    const frame = await page.$("iframe");
    await page.fill("#from", "half-typed");
    addWindow(server.store, "newcomer", Date.now() - WINDOW, "lurk");
    await refresh();
    await plot("newcomer").waitFor();
    assert.ok(await frame.evaluate((element) => element.isConnected));
    assert.equal(await page.inputValue("#from"), "half-typed");

    await server.stop();
    await refresh();
    await shows("#failure", "The server does not answer");
    await click("#threads");
    await shows("#outcome", "The server does not answer");
    await serve(server.store, new URL(server.url).port);
    await refresh();
    await page.locator("#failure").waitFor({ state: "hidden" });
    assert.deepEqual(await drawn(), ["fresh"]);
  }));

  it("shows a real deadlock that a real daemon recorded", inPage({}, async () => {
    const store = join(directory, "real");
    const target = await start(join(dirname(program), "targets/locking"), ["two"], /ready/);
    const daemon = await start(program, ["daemon", "--dir", store, String(target.pid), "--window", "200ms"], /deadlock/);
    await daemon.stop();
    await visit("", await serve(store));
    await click("#incidents button");
    await shows("#dump", "pthread_mutex_lock");
    assert.match(await page.textContent("#headline"), /^Deadlock in /);
    assert.ok(await graph().locator('#frames [aria-label*="pthread_mutex_lock"]').count());
  }));
});
