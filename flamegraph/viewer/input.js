// Turns clicks and keys into changes of the view, and starts the viewer.
/* global settings, ui, shown, systemDark, FRAME_CHOICES, SPARE_ROWS, isDark, change, showAddress, showControls, showDetails,
   fitWindow, drawScene, nameZoom, calleesOf, listMatches, listEpisodes, describeBox, showTooltip, boxAt */

const hovered = { box: null, tree: null, lines: [] };

const zoomTo = (box) => change({ zoom: box ? nameZoom(shown.tree, box) : "" });

// Wraps around. From outside the list, it enters at the end that the step comes to first.
function stepThrough(list, current, step) {
  const place = list.indexOf(current);
  return list.at(place < 0 ? Math.min(step, 0) : (place + step) % list.length);
}

function stepMatch(step) {
  if (!shown.found) return;
  shown.matches ??= listMatches(shown.found, shown.tree);
  zoomTo(stepThrough(shown.matches.boxes, shown.zoom, step) ?? shown.zoom);
}

// A zoom goes by the names of a stack, which another layer does not have.
const choose = (name, value) => change({ [name]: value, ...(["blame", "frames"].includes(name) && { zoom: "" }) });

function stepChoice(name, values, step) {
  if (values.length > 1) choose(name, stepThrough(values, shown.view[name], step));
}

const stepThread = (step) => shown.tree.layer.threads.length > 1 && stepChoice("thread", ["", ...shown.tree.layer.threads], step);
const stepEpisode = (step) => stepChoice("range", ["", ...listEpisodes()], step);

// Beside the root of a comparison are the stacks that vanished.
function zoomBeside(step) {
  const { tree, zoom } = shown;
  const row = zoom?.caller ? calleesOf(tree, zoom.caller) : tree.roots;
  if (zoom || row.length > 1) zoomTo(stepThrough(row, zoom ?? tree.all, step));
}

function zoomIn() {
  const callees = calleesOf(shown.tree, shown.zoom ?? shown.tree.all);
  if (callees.length > 0) zoomTo(callees.reduce((widest, box) => (box.total > widest.total ? box : widest)));
}

const zoomOut = () => zoomTo(shown.zoom?.depth > (shown.zoom?.root.hasVanished ? 0 : 1) ? shown.zoom.caller : null);
const toggleHelp = () => (ui.help.hidden = !ui.help.hidden);
const toggleDark = () => change({ theme: isDark() ? "light" : "dark" });
const toggleLeaf = () => change({ from: shown.view.from === "leaf" ? "root" : "leaf", zoom: "" });
const toggleBlame = () => ui.blame && choose("blame", String(shown.view.blame !== "true"));
const toggleRanking = () => change({ list: shown.view.list ? "" : "self" });

function toggleDetails() {
  ui.details.hidden = !ui.details.hidden;
  showDetails();
}

function reset() {
  ui.search.blur();
  ui.details.hidden = true;
  change({ zoom: "", search: "", range: "" });
}

function focusSearch() {
  ui.search.focus();
  ui.search.select();
}

const KEYS = {
  "/": focusSearch,
  "?": toggleHelp,
  Escape: () => (ui.help.hidden ? reset() : toggleHelp()),
  n: () => stepMatch(1),
  N: () => stepMatch(-1),
  t: () => stepThread(1),
  T: () => stepThread(-1),
  e: () => stepEpisode(1),
  E: () => stepEpisode(-1),
  m: () => stepChoice("mode", Object.keys(shown.tree.layer.modes), 1),
  f: () => stepChoice("frames", FRAME_CHOICES, 1),
  b: toggleBlame,
  h: toggleRanking,
  i: toggleDetails,
  r: toggleLeaf,
  d: toggleDark,
  ArrowUp: settings.inverted ? zoomOut : zoomIn,
  ArrowDown: settings.inverted ? zoomIn : zoomOut,
  ArrowLeft: () => zoomBeside(-1),
  ArrowRight: () => zoomBeside(1),
};

function actionOf({ key, target, ctrlKey, metaKey, altKey, shiftKey }) {
  if (ctrlKey || metaKey || altKey) return key === "f" && !altKey ? focusSearch : null;
  if (target === ui.search && key === "Enter") {
    return shown.found ? () => stepMatch(shiftKey ? -1 : 1) : () => change({ search: ui.search.value });
  }
  const isForField = target === ui.search || (target.localName === "select" && key.startsWith("Arrow"));
  return isForField && key !== "Escape" ? null : KEYS[key];
}

function press(event) {
  const action = actionOf(event);
  if (!action) return;
  event.preventDefault();
  action();
}

function hover(event) {
  const [box, { tree }] = [boxAt(shown.scene, event), shown];
  ui.tooltip.hidden = !box;
  if (!box) return;
  if (box !== hovered.box || tree !== hovered.tree) Object.assign(hovered, { box, tree, lines: describeBox(tree, box) });
  showTooltip(hovered.lines, event);
}

// Clicking a root undoes the zoom. Only when there is none does it zoom to that root.
function clickFrame(event) {
  const box = boxAt(shown.scene, event);
  if (box) zoomTo(box.depth === 0 && (shown.zoom || shown.tree.roots.length === 1) ? null : box);
}

function followScroll() {
  const rows = Math.abs(ui.scroller.scrollTop - shown.scene.drawnAt) / settings.rowHeight;
  if (rows > SPARE_ROWS / 2) drawScene(shown.scene, shown.found);
}

const clickChoice = ({ target }) => target.matches("button[name]") && choose(target.name, target.value);

const CLICKS = {
  canvas: clickFrame,
  controls: clickChoice,
  ranking: clickChoice,
  blame: toggleBlame,
  functions: toggleRanking,
  leaf: toggleLeaf,
  reset,
  previous: KEYS.N,
  next: KEYS.n,
  dark: toggleDark,
  keys: toggleHelp,
  help: toggleHelp,
};
for (const [id, action] of Object.entries(CLICKS)) ui[id]?.addEventListener("click", action);
ui.controls.addEventListener("input", ({ target }) => choose(target.name, target.value));
ui.scroller.addEventListener("mousemove", hover);
ui.scroller.addEventListener("mouseleave", () => (ui.tooltip.hidden = true));
ui.scroller.addEventListener("scroll", followScroll);
systemDark.addEventListener("change", showControls);
window.addEventListener("keydown", press);
window.addEventListener("resize", fitWindow);
window.addEventListener("popstate", showAddress);
showAddress();
