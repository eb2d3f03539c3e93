// Lays out a daemon's store, and starts the programs that a test of it needs.
import { spawn } from "node:child_process";
import { mkdirSync, renameSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { pprof } from "./pprof.mjs";

export const WINDOW = 10_000;

const LONGEST_LIFE = 600_000;
const children = [];

// Files appear whole, as the daemon's do.
export function addEntry(store, target, time, ending, content) {
  const folder = target.replace(/[^\w-]/g, (character) => `%${character.charCodeAt(0).toString(16).toUpperCase().padStart(2, "0")}`);
  const [day, clock] = new Date(time).toISOString().split("T");
  const path = join(store, folder, day, `${clock.replaceAll(":", "")}-${ending}`);
  mkdirSync(dirname(path), { recursive: true });
  writeFileSync(`${path}.new`, content);
  renameSync(`${path}.new`, path);
}

export function createStore(store) {
  mkdirSync(store);
  writeFileSync(join(store, ".stacktap-store"), "stacktap store 1\n");
  return store;
}

// A window in which `running` threads are in the function `name`, and `waiting` ones in "rest".
// With `queued` ones, which are in "starve", it is of format 2.
export function addWindow(store, target, time, name, running = 2, waiting = 98, queued = 0) {
  const samples = [
    [`main;${name}`, running * 1000, { thread: "worker", state: "running" }],
    ["main;rest", waiting * 1000, { thread: "idler", state: "waiting" }],
  ];
  if (queued) samples.push(["main;starve", queued * 1000, { thread: "worker", state: "queued" }]);
  const times = `span${WINDOW}-cpu${running * WINDOW}-wait${waiting * WINDOW}${queued ? `-queued${queued * WINDOW}` : ""}`;
  addEntry(store, target, time, `${times}.pb.gz`, pprof(samples, queued ? 2 : 1));
}

export function addIncident(store, target, time, kind, text) {
  addEntry(store, target, time, `${kind}.json`, "{}");
  addEntry(store, target, time, `${kind}.txt`, text);
}

// Gives the child, and the match once it has printed something like `pattern`. `says` waits for more.
export async function start(program, args, pattern) {
  const child = spawn(program, args, { timeout: LONGEST_LIFE });
  const ended = new Promise((resolve) => child.on("close", resolve));
  const stop = () => (child.kill(), ended);
  children.push(stop);
  let output = "";
  const streams = [child.stdout, child.stderr].map((stream) => stream.on("data", (text) => (output += text)));
  const says = (wanted) => new Promise((resolve, reject) => {
    const check = () => wanted.test(output) && resolve(wanted.exec(output));
    for (const stream of streams) stream.on("data", check);
    check();
    child.on("error", reject);
    ended.then(() => reject(new Error(`${program} ended: ${output}`)));
  });
  return { pid: child.pid, stdin: child.stdin, match: await says(pattern), says, stop, ended };
}

export const stopAll = () => Promise.all(children.splice(0).map((stop) => stop()));
