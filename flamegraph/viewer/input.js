// Turns clicks and keys into changes of the view, and starts the viewer.
/* global settings, threads, ui, shown, systemDark, MODES, SPARE_ROWS, hasModes, isDark, change, showAddress,
   showControls, redraw, drawScene, calleesOf, listMatches, describeBox, showTooltip, boxOfElement */

function zoomTo(box) {
  change({ zoom: box ? `${shown.tree.roots.indexOf(box.root)}.${box.stacks[0].index}.${box.depth}` : "" });
}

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

function stepThread(step) {
  if (ui.thread) change({ thread: stepThrough(["", ...threads], shown.view.thread, step) });
}

function zoomBeside(step) {
  if (shown.zoom?.caller) zoomTo(stepThrough(calleesOf(shown.tree, shown.zoom.caller), shown.zoom, step));
}

function zoomIn() {
  const callees = calleesOf(shown.tree, shown.zoom ?? shown.tree.all);
  if (callees.length > 0) zoomTo(callees.reduce((widest, box) => (box.total > widest.total ? box : widest)));
}

const zoomOut = () => zoomTo(shown.zoom?.depth > 1 ? shown.zoom.caller : null);
const toggleHelp = () => (ui.help.hidden = !ui.help.hidden);
const toggleDark = () => change({ theme: isDark() ? "light" : "dark" });
const toggleLeaf = () => change({ from: shown.view.from === "leaf" ? "root" : "leaf", zoom: "" });

function reset() {
  ui.search.blur();
  change({ zoom: "", search: "" });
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
  m: () => hasModes && change({ mode: stepThrough(Object.keys(MODES), shown.view.mode, 1) }),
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
  const isForField = target === ui.search || (target === ui.thread && key.startsWith("Arrow"));
  return isForField && key !== "Escape" ? null : KEYS[key];
}

function press(event) {
  const action = actionOf(event);
  if (!action) return;
  event.preventDefault();
  action();
}

function hover(event) {
  const box = boxOfElement.get(event.target.parentNode);
  if (box) showTooltip(describeBox(shown.tree, box), event);
  else ui.tooltip.hidden = true;
}

// Clicking a root undoes the zoom. Only when there is none does it zoom to that root.
function clickFrame(event) {
  const box = boxOfElement.get(event.target.parentNode);
  if (box) zoomTo(box.depth === 0 && (shown.zoom || shown.tree.roots.length === 1) ? null : box);
}

function followScroll() {
  const rows = Math.abs(ui.scroller.scrollTop - shown.scene.drawnAt) / settings.rowHeight;
  if (rows > SPARE_ROWS / 2) drawScene(shown.scene, shown.found);
}

function fitWindow() {
  redraw();
  drawScene(shown.scene, shown.found);
}

const CLICKS = {
  frames: clickFrame,
  leaf: toggleLeaf,
  reset,
  previous: KEYS.N,
  next: KEYS.n,
  dark: toggleDark,
  keys: toggleHelp,
  help: toggleHelp,
};
for (const [id, action] of Object.entries(CLICKS)) ui[id].addEventListener("click", action);
for (const mode of Object.keys(MODES)) ui[mode]?.addEventListener("click", () => change({ mode }));
ui.thread?.addEventListener("change", () => change({ thread: ui.thread.value }));
ui.search.addEventListener("input", () => change({ search: ui.search.value }));
ui.scroller.addEventListener("mousemove", hover);
ui.scroller.addEventListener("mouseleave", () => (ui.tooltip.hidden = true));
ui.scroller.addEventListener("scroll", followScroll);
systemDark.addEventListener("change", showControls);
window.addEventListener("keydown", press);
window.addEventListener("resize", fitWindow);
window.addEventListener("popstate", showAddress);
showAddress();
