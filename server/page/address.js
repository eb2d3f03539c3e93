// The view, as the URL's hash holds it. Anyone can write a hash, so each value is checked.
/* global SECOND, DAY */
/* exported LEAST_SPAN, MOST_SPAN, MODES, readAddress, writeAddress */

const LEAST_SPAN = 5 * SECOND;
const MOST_SPAN = 366 * DAY;
const LAST_TIME = Date.UTC(2200, 0);
const MODES = ["wall", "cpu", "queued", "runnable", "wait", "blame"];

const DEFAULT_VIEW = {
  span: null, // of the timeline; null until one is fitted to the store
  end: null, // of the timeline; null follows the present
  target: "", // empty for all
  from: null,
  to: null,
  baseFrom: null, // of the range that the selection is compared with
  baseTo: null,
  mode: "wall",
  thread: "", // a name; empty for all
  frames: "mixed",
  threads: false,
  focus: "",
  incident: null, // the time of the target's incident whose dump is open
  graph: "", // the flame graph's own hash: its zoom, search and theme
};

function readAddress() {
  const given = new URLSearchParams(location.hash.slice(1));
  const text = (key) => given.get(key) ?? "";
  const number = (key, least = 1, most = LAST_TIME) =>
    /^\d+$/.test(text(key)) && text(key) >= least && text(key) <= most ? Number(text(key)) : null;
  const [from, to, baseFrom, baseTo] = ["from", "to", "baseFrom", "baseTo"].map((key) => number(key));
  return {
    ...DEFAULT_VIEW,
    span: number("span", LEAST_SPAN, MOST_SPAN),
    end: number("end"),
    target: text("target"),
    ...(from !== null && to > from && { from, to, incident: number("incident") }),
    ...(baseFrom !== null && baseTo > baseFrom && { baseFrom, baseTo }),
    ...(MODES.includes(text("mode")) && { mode: text("mode") }),
    ...(["native", "language", "all"].includes(text("frames")) && { frames: text("frames") }),
    thread: text("thread"),
    threads: text("threads") === "true",
    focus: text("focus"),
    graph: text("graph"),
  };
}

// That the selection follows new windows is kept in the history entry, since a link must show what was seen.
function writeAddress(view, isRolling, replaces) {
  const changed = Object.entries(view).filter(([key, value]) => value !== DEFAULT_VIEW[key]);
  const hash = `#${new URLSearchParams(changed)}`;
  history[replaces || hash === location.hash ? "replaceState" : "pushState"]({ isRolling }, "", hash);
}
