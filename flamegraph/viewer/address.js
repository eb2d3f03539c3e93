// The view, as the URL's hash holds it. Anyone can write a hash, so each value is checked.
/* global settings, graph, LAYERS, openLayer */
/* exported layerOf, rangeOf, checkView, readAddress, writeAddress */

const DEFAULT_VIEW = {
  blame: String(LAYERS[0].blames),
  frames: LAYERS[0].choice,
  mode: "wall",
  thread: "",
  range: "", // "FROM-TO", in seconds from the picture's start
  from: settings.reverse ? "leaf" : "root",
  search: "",
  list: "", // the column by which functions are ranked, if their list is open
  theme: "",
  zoom: "", // see zoom.js
};

const layerOf = (view) => openLayer(LAYERS.find(({ blames, choice }) => String(blames) === view.blame && choice === view.frames) ?? LAYERS[0]);
const rangeOf = (view) => (view.range ? view.range.split("-").map(Number) : null);

// Puts the default in place of whatever the picture cannot show.
function checkView(view) {
  const layer = layerOf(view);
  const [from, to] = rangeOf(view) ?? [];
  const isValid = {
    mode: Object.hasOwn(layer.modes, view.mode),
    thread: layer.threads.includes(view.thread),
    range: graph.querySelector(":scope > runs") && /^[\d.]+-[\d.]+$/.test(view.range) && from < to && from < settings.duration,
    from: ["leaf", "root"].includes(view.from),
    search: true,
    list: ["self", "total"].includes(view.list),
    theme: ["light", "dark"].includes(view.theme),
    zoom: /^[01]\.\d+\.\d+$/.test(view.zoom),
  };
  const valid = Object.keys(isValid).filter((key) => isValid[key]).map((key) => [key, view[key]]);
  return { ...DEFAULT_VIEW, ...Object.fromEntries(valid), blame: String(layer.blames), frames: layer.choice };
}

const readAddress = () => checkView({ ...DEFAULT_VIEW, ...Object.fromEntries(new URLSearchParams(location.hash.slice(1))) });

// The history entry records what the user typed. It survives a reload, and a link can't set it.
function writeAddress(view, typed, replaces) {
  const changed = Object.entries(view).filter(([key, value]) => value !== DEFAULT_VIEW[key]);
  const hash = String(new URLSearchParams(changed));
  const method = replaces || hash === location.hash.slice(1) ? "replaceState" : "pushState";
  history[method]({ typed }, "", `${location.href.split("#")[0]}#${hash}`);
}
