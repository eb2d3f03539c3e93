// The view, as the URL's hash holds it. Anyone can write a hash, so each value is checked.
/* global settings, groups, stacks, threads */
/* exported MODES, hasModes, readAddress, writeAddress */

const MODES = listModes();
const hasModes = Object.keys(MODES).length > 1;
const DEFAULT_VIEW = { mode: "wall", thread: "", from: settings.reverse ? "leaf" : "root", search: "", theme: "", zoom: "" };

// The states that each mode keeps. One is offered if all of them occur, and some other does too.
function listModes() {
  const present = new Set(groups.map((group) => group.state).filter(Boolean));
  const all = { cpu: ["running"], queued: ["queued"], runnable: ["running", "queued"], wait: ["waiting"] };
  const narrows = ([, states]) => states.length < present.size && states.every((state) => present.has(state));
  return { wall: null, ...Object.fromEntries(Object.entries(all).filter(narrows)) };
}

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
