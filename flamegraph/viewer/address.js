// The view, as the URL's hash holds it. Anyone can write a hash, so each value is checked.
/* global settings, groups, stacks, threads */
/* exported MODES, hasModes, readAddress, writeAddress */

const MODES = { wall: "", cpu: "running", wait: "waiting" };
const hasModes = ["running", "waiting"].every((state) => groups.some((group) => group.state === state));
const DEFAULT_VIEW = { mode: "wall", thread: "", from: settings.reverse ? "leaf" : "root", search: "", theme: "", zoom: "" };

// A zoom is "ROOT.STACK.DEPTH": the box at that depth on the way from that root along that stack.
function readAddress() {
  const allows = {
    mode: (value) => hasModes && Object.hasOwn(MODES, value),
    thread: (value) => threads.includes(value),
    from: (value) => value === "leaf" || value === "root",
    search: () => true,
    theme: (value) => value === "light" || value === "dark",
    zoom: (value) => /^[01]\.\d+\.\d+$/.test(value) && Number(value.split(".")[1]) < stacks.length,
  };
  const given = [...new URLSearchParams(location.hash.slice(1))];
  const valid = given.filter(([key, value]) => Object.hasOwn(allows, key) && allows[key](value));
  return { ...DEFAULT_VIEW, ...Object.fromEntries(valid) };
}

// The history entry records what the user typed. It survives a reload, and a link can't set it.
function writeAddress(view, typed, replaces) {
  const changed = Object.entries(view).filter(([key, value]) => value !== DEFAULT_VIEW[key]);
  const hash = String(new URLSearchParams(changed));
  const method = replaces || hash === location.hash.slice(1) ? "replaceState" : "pushState";
  history[method]({ typed }, "", `${location.href.split("#")[0]}#${hash}`);
}
