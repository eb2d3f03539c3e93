// With --token-file, a browser that has the token can use all of the page, and one without it none.
import assert from "node:assert/strict";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { describe, it } from "node:test";
import { isFirefox, stacktap } from "./browser.mjs";
import { DUMP, NIGHT, at, click, directory, download, drawn, inPage, night, page, serve, shows, usePage, view, visit } from "./page.mjs";

const TOKEN = "5ecre7-0f-the-n1ght";
const MINUTE_ONE = `${NIGHT}&target=shop&from=${at("03:01")}&to=${at("03:02")}`;

function serveWithToken() {
  const file = join(directory, "token");
  writeFileSync(file, `${TOKEN}\n`, { mode: 0o600 });
  return serve(night.store, 0, ["--token-file", file]);
}

async function useWholePage(server) {
  await visit(MINUTE_ONE, server);
  assert.deepEqual(await drawn(), ["minute1"]);
  assert.match(String(await download("#picture")), /<svg[^]*minute1/);
  assert.match(String(stacktap(["convert", "-", "-o", "-"], await download("#profile"))), /main;minute1 12000\n/);
  await click("#modes [value=cpu]");
  assert.equal(view().mode, "cpu");
  await page.click('[data-target="shop"] .marker', { position: { x: 0, y: 6 }, force: true });
  await shows("#dump", "waits for");
  assert.equal(String(await download("#transcript")), DUMP);
}

describe("the page behind a token", { skip: isFirefox && "its downloads are fetched outside the browser, without the token" }, () => {
  usePage();

  it("works once the token is typed as the password", inPage({ httpCredentials: { username: "", password: TOKEN } }, async () => {
    await useWholePage(await serveWithToken());
  }));

  it("works with the token in the address", inPage({}, async () => {
    const { url } = await serveWithToken();
    await useWholePage({ url: url.replace("//", `//me:${TOKEN}@`) });
  }));

  it("is refused with another password", inPage({ httpCredentials: { username: "me", password: "guess" } }, async () => {
    const response = await page.goto((await serveWithToken()).url);
    assert.equal(response.status(), 401);
    assert.equal(await page.locator("#modes").count(), 0);
  }));
});
