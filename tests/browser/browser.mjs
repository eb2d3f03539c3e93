// What the test files share: the program under test, and a browser.
import { execFileSync } from "node:child_process";
import { fileURLToPath } from "node:url";
import { chromium } from "playwright-core";

export const program = process.env.STACKTAP ?? fileURLToPath(new URL("../../build/stacktap", import.meta.url));

export const stacktap = (args, input) => execFileSync(program, args, { input, stdio: "pipe", maxBuffer: 1 << 28 });

export function launch(...flags) {
  return chromium.launch({
    executablePath: execFileSync("sh", ["-c", "command -v chromium"], { encoding: "utf8" }).trim(),
    args: ["--disable-quic", "--disable-background-networking", ...flags],
  });
}
