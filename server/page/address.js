// The view, as the URL's hash holds it. Anyone can write a hash, so each value is checked.
/* global SECOND, DAY */
/* exported LEAST_SPAN, MOST_SPAN, readAddress, writeAddress */

const LEAST_SPAN = 5 * SECOND;
const MOST_SPAN = 366 * DAY;
const LAST_TIME = Date.UTC(2200, 0);

const DEFAULT_VIEW = {
  span: null, // of the timeline; null until one is fitted to the store
  end: null, // of the timeline; null follows the present
  target: "", // empty for all
  from: null,
  to: null,
  mode: "wall",
  threads: false,
  focus: "",
  incident: null, // the time of the target's incident whose dump is open
  graph: "", // the flame graph's own hash: its zoom and search
};

function readAddress() {
  const given = new URLSearchParams(location.hash.slice(1));
  const text = (key) => given.get(key) ?? "";
  const number = (key, least = 1, most = LAST_TIME) =>
    /^\d+$/.test(text(key)) && text(key) >= least && text(key) <= most ? Number(text(key)) : null;
  const [from, to] = [number("from"), number("to")];
  return {
    ...DEFAULT_VIEW,
    span: number("span", LEAST_SPAN, MOST_SPAN),
    end: number("end"),
    target: text("target"),
    ...(from !== null && to > from && { from, to, incident: number("incident") }),
    ...(["cpu", "queued", "runnable", "wait", "blame"].includes(text("mode")) && { mode: text("mode") }),
    threads: text("threads") === "true",
    focus: text("focus"),
    graph: text("graph"),
  };
}

function writeAddress(view, replaces) {
  const changed = Object.entries(view).filter(([key, value]) => value !== DEFAULT_VIEW[key]);
  const hash = `#${new URLSearchParams(changed)}`;
  history[replaces || hash === location.hash ? "replaceState" : "pushState"](null, "", hash);
}
