// The page shows what the store holds now, says what it lacks, and does what was asked.
import assert from "node:assert/strict";
import { copyFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { describe, it } from "node:test";
import { program, stacktap } from "./browser.mjs";
import {
  MINUTE, NIGHT, at, click, directory, download, drawn, graph, inPage, night, page, plot, pointAt, serve, settle, shows, type, until, usePage,
  view, visit,
} from "./page.mjs";
import { WINDOW, addEntry, addIncident, addWindow, createStore, start } from "./store.mjs";

const [HOUR, DAY] = [60 * MINUTE, 24 * 60 * MINUTE];
const MINUTE_ONE = `${NIGHT}&target=shop&from=${at("03:01")}&to=${at("03:02")}`;

const newStore = (name) => createStore(join(directory, name));
const selection = () => [view().from, view().to].map(Number);
const graphStatus = (text) => page.frameLocator("iframe:not(.pending)").locator("#status", { hasText: text }).waitFor();
const downloadedSamples = async () => JSON.parse(stacktap(["report", "-", "--json"], await download("#profile"))).samples;
// On the browser's clock.
const clockOf = (time) => new Date(time).toLocaleTimeString("de", { timeZone: "Europe/Berlin", timeStyle: "short" });

describe("what the page of stacktap serve tells", () => {
  usePage();

  it("redraws a range as its windows come, and downloads no more than it shows", inPage({}, async () => {
    const [server, first] = [await serve(newStore("filling")), Date.now() - 3 * WINDOW];
    addWindow(server.store, "shop", first, "fresh");
    await visit(`#target=shop&from=${first}&to=${first + 10 * MINUTE}`, server);
    await graph().locator('[aria-label="rest"] rect').click({ force: true });
    const held = [];
    await page.route("**/api/timeline*", (route) => held.push(route));
    addWindow(server.store, "shop", first + WINDOW, "fresher");
    assert.equal(await downloadedSamples(), 100000);
    await page.unrouteAll();
    for (const route of held) await route.continue().catch(() => {});
    await graphStatus("Zoomed to rest: 196,000 samples");
    assert.equal(await downloadedSamples(), 200000);
  }));

  it("moves the opening view on with new windows, until a range is chosen", inPage({}, async () => {
    const [server, first] = [await serve(newStore("rolling")), Date.now() - 4 * WINDOW];
    addWindow(server.store, "shop", first, "fresh");
    await visit("", server);
    await click("#modes [value=cpu]");
    addWindow(server.store, "shop", first + WINDOW, "fresher");
    await graphStatus("Showing 4,000 samples");
    await type("#to", `@${(first + WINDOW) / 1000}`);
    addWindow(server.store, "shop", first + 2 * WINDOW, "freshest");
    await page.waitForResponse(async (response) => response.url().includes("timeline") && (await response.json()).last === first + 3 * WINDOW);
    assert.deepEqual(await drawn(), ["fresh"]);
  }));

  it("applies the graph's keys for modes and threads to the downloads too", async () => {
    await visit(MINUTE_ONE);
    assert.equal(await graph().locator("#modes, #thread, #blame").count(), 0);
    await graph().locator("#leaf").press("t");
    await graphStatus("Showing 588,000 samples");
    assert.deepEqual([await page.inputValue("#thread"), await downloadedSamples()], ["idler", 588000]);
    await page.selectOption("#thread", "");
    await settle();
    await graph().locator("#leaf").press("m");
    await graphStatus("Showing 12,000 samples");
    assert.deepEqual([view().mode, await downloadedSamples()], ["cpu", 12000]);
    for (const mode of ["queued", "runnable", "wait"]) {
      await page.keyboard.press("m");
      await settle();
      assert.equal(view().mode, mode);
    }
  });

  it("marks the restarts that a real daemon saw", inPage({}, async () => {
    const [store, name] = [join(directory, "restarts"), `again${process.pid}`];
    copyFileSync(join(dirname(program), "targets/slow_service"), join(directory, name));
    const daemon = await start(program, ["daemon", "--dir", store, name, "--window", "200ms"], /waiting for one/);
    for (let run = 0; run < 3; run++) {
      const target = await start(join(directory, name), ["stall"], /ready/);
      await daemon.says(new RegExp(`sampling process ${target.pid}`));
      await target.stop();
    }
    await daemon.stop();
    await visit("", await serve(store));
    assert.equal(await page.textContent(".remark"), "2 restarts");
    assert.ok(await page.locator(".restart").count());
    assert.equal(await page.locator("#incidents button").count(), 0);
  }));

  it("says when recording has stopped, for all targets or for one", inPage({}, async () => {
    await visit();
    await shows("#stopped", "Nothing has been recorded since 2025-03-01 03:20:00");
    const [store, end] = [newStore("ended"), Date.now() - 10 * MINUTE];
    addWindow(store, "gone", end - WINDOW, "lurk");
    addWindow(store, "shop", Date.now() - WINDOW, "fresh");
    await visit("", await serve(store));
    assert.ok(await page.isHidden("#stopped"));
    assert.deepEqual(await page.locator(".remark").allTextContents(), [`ended ${clockOf(end)}`, ""]);
  }));

  it("says when the server hangs", inPage({}, async () => {
    const server = await serve(night.store);
    await visit(MINUTE_ONE, server);
    process.kill(server.pid, "SIGSTOP");
    try {
      await page.click("#threads");
      await shows("#failure", "The server has not answered");
    } finally {
      process.kill(server.pid, "SIGCONT");
    }
    await page.locator("#failure").waitFor({ state: "hidden" });
    assert.deepEqual(await drawn(), ["minute1"]);
  }));

  it("says when windows are damaged", inPage({}, async () => {
    const store = newStore("damaged");
    addWindow(store, "shop", at("03:01"), "minute1");
    addEntry(store, "shop", at("03:01:10"), "span10000-cpu1-wait1.pb.gz", "rubbish");
    await visit(MINUTE_ONE, await serve(store));
    assert.match(await graph().locator("p.finding").textContent(), /1 damaged window could not be read/);
    addWindow(store, "shop", at("03:00:50"), "minute0");
    await click("#compare");
    await shows("#table", "1 damaged window could not be read");
    await click("#compare");
    await type("#moment", "03:01:15");
    await shows("#outcome", "1 window in this range is damaged");
  }));

  it("reads a time of day as the latest that the store holds, wherever the timeline is", inPage({}, async () => {
    const [store, minute] = [newStore("days"), Math.floor(Date.now() / MINUTE) * MINUTE];
    for (const ago of [30 * HOUR, MINUTE]) addWindow(store, "shop", minute - ago, "fresh");
    await visit("", await serve(store));
    for (const ago of [16 * HOUR, 12 * MINUTE]) {
      await type("#moment", clockOf(minute - ago));
      assert.equal(selection()[0], minute - ago);
    }
    await type("#to", clockOf(minute + 5 * MINUTE));
    assert.equal(selection()[1], minute + 5 * MINUTE);
    await visit();
    await type("#moment", "03:12");
    assert.equal(selection()[0], at("03:12"));
  }));

  it("reads the command line's times, the log's and its own", async () => {
    await visit();
    const likeTheCommandLine = ["2025-03-01T02:12:10Z", "2025-03-01 03:12:10 +0100", "2025-03-01T07:42:10.250+05:30", "2025-03-01 02:12 UTC", "@1740795130.5"];
    for (const text of likeTheCommandLine) {
      await type("#moment", text);
      const { since } = await (await fetch(`${night.url}api/timeline?${new URLSearchParams({ since: text })}`)).json();
      assert.equal(selection()[0], since, text);
    }
    const others = [
      [await page.textContent("#period"), "03:00", "03:20"],
      ["2025-03-01 02:01:00 to 02:03:00 UTC", "03:01", "03:03"],
      ["03:04..03:05", "03:04", "03:05"],
      ["2025-03-01 03:00:00 to 19:00:00", "03:00", "19:00"],
      ["..03:02", "03:00", "03:02"],
      [await page.locator("#incidents button").first().textContent(), "03:12:14"],
      ["2025-03-01T02:12:15Z shop: deadlock; see the dump", "03:12:15"],
      ["Mar 01 03:12:16 host stacktap[12]: shop: ended", "03:12:16"],
      ["2025-03-01-031217", "03:12:17"],
      ["2025-03-01/021218.250Z", "03:12:18.250"],
    ];
    for (const [text, from, to] of others) {
      await type("#moment", text);
      assert.deepEqual(selection(), [at(from), to ? at(to) : at(from) + 1], text);
    }
    await type("#moment", "2024-10-27 02:30");
    assert.match(await page.$eval("#moment", (field) => field.validationMessage), /comes twice/);
  });

  it("opens with an old deadlock first, and the target that is busy now in sight", inPage({}, async () => {
    const [store, now] = [newStore("busy"), Date.now()];
    for (let count = 0; count < 12; count++) addWindow(store, `idle${count}`, now - WINDOW, "lurk", 0);
    for (let count = 0; count < 30; count++) addWindow(store, "earlier", now - 30 * MINUTE + count * WINDOW, "lurk", 8);
    for (let count = 0; count < 60; count++) addIncident(store, "earlier", now - count * 20000 - 1, "stall", "stalled\n");
    addWindow(store, "zebra", now - WINDOW, "fresh", 3);
    addIncident(store, "earlier", now - 2 * HOUR, "deadlock", "the oven\n");
    await visit("", await serve(store));
    assert.deepEqual([await page.locator(".name").first().textContent(), view().target], ["zebra", "zebra"]);
    await click("#incidents button:first-child");
    await shows("#dump", "the oven");
    assert.equal(await page.locator('.marker[data-kind="deadlock"]').count(), 1);
  }));

  it("draws a short spike in a day's view", inPage({}, async () => {
    const store = newStore("spike");
    for (let count = 0; count < 60; count++) addWindow(store, "shop", at("03:00") + count * WINDOW, "lurk", count === 30 ? 8 : 0);
    await visit(`#span=${DAY}&end=${at("15:05")}`, await serve(store));
    assert.equal(await page.locator(".scale.cpu .top").textContent(), "8");
    assert.equal(await page.$eval("svg.cpu .peak", (path) => path.getBBox().height), 1);
    await plot().focus();
    for (const key of ["Home", "Shift+End"]) await page.keyboard.press(key);
    assert.match(await page.textContent("#readout"), /At the peak, 8 running or queued/);
  }));

  it("names a download after its selection", async () => {
    await visit(`${MINUTE_ONE}&mode=cpu`);
    // Firefox numbers a name that it has saved before.
    assert.match((await download("#profile")).name, /^shop-2025-03-01-030100-to-030200-cpu(\(1\))?\.pb\.gz$/);
  });

  it("goes back one zoom at a time, in the same graph", async () => {
    await visit(MINUTE_ONE);
    const frame = await page.$("iframe");
    for (const name of ["main", "rest"]) await graph().locator(`[aria-label="${name}"] rect`).first().click({ force: true });
    for (const text of ["Zoomed to main", "Showing 600,000"]) {
      await page.evaluate(() => globalThis.history.back());
      await graphStatus(text);
    }
    assert.ok(await frame.evaluate((element) => element.isConnected));
  });

  it("keeps the read-out true under a pointer that does not move", async () => {
    await visit();
    await page.mouse.move(...(await pointAt("03:12:30")));
    await page.$eval("#earlier", (button) => button.click());
    await shows("#readout", /03:02:(29|30)/);
  });

  it("loses no click that ends typing in Focus", async () => {
    const typeFocus = async (text) => {
      await page.locator("#only").selectText();
      await page.locator("#only").pressSequentially(text);
    };
    await visit(MINUTE_ONE);
    await typeFocus("minute");
    assert.equal(await downloadedSamples(), 12000);
    await settle();
    await typeFocus("main");
    await graph().locator('[aria-label="minute1"] rect').click({ force: true });
    await graphStatus("Zoomed to minute1: 12,000 samples, 2.00%");
    await typeFocus("rest");
    await click("#modes [value=wait]");
    assert.deepEqual([view().focus, view().mode], ["rest", "wait"]);
  });

  it("darkens with the graph", async () => {
    await visit(MINUTE_ONE);
    await graph().locator("#dark").click();
    await until(() => globalThis.getComputedStyle(globalThis.document.documentElement).backgroundColor === "rgb(21, 24, 29)");
  });

  it("gives each empty range its own advice", async () => {
    await visit(MINUTE_ONE);
    const advice = [["2199-01-01", "in the future"], ["10m", "the last window ended at"], ["2025-02-01", "the first window starts at"], ["2025-03-01 03:06", "choose a wider one"]];
    for (const [text, words] of advice) {
      await type("#moment", text);
      await shows("#outcome", words);
    }
  });
});
