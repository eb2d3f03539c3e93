// Holds the current view, and makes the page show it.
/* global settings, stacks, page, ui, MODES, readAddress, writeAddress, buildTree, findBox, searchFrames,
   isSurelyQuick, describeTree, describeMatches, arrangeScene, drawScene, scrollToRow */
/* exported change, showAddress */

const systemDark = matchMedia("(prefers-color-scheme: dark)");
const shown = { view: {}, typed: "", tree: null, zoom: null, scene: null, found: null, matches: null, problem: "" };

// The picture has a theme of its own if it was given a background.
const ownTheme = page.getAttribute("class");
const themeOf = (view) => view.theme || ownTheme;
const isDark = () => (themeOf(shown.view) ? themeOf(shown.view) === "dark" : systemDark.matches);

function findZoom(tree, text) {
  if (!text) return null;
  const [root, stack, depth] = text.split(".").map(Number);
  const box = tree.roots[root] && findBox(tree, tree.roots[root], stacks[stack], depth);
  return box?.total > 0 && (box.depth > 0 || tree.roots.length > 1) ? box : null;
}

function runSearch(text) {
  Object.assign(shown, { found: null, matches: null, problem: "" });
  if (!text) return;
  if (text !== shown.typed && !isSurelyQuick(text)) {
    shown.problem = "This link's search could be slow. Press Enter in the search field to run it.";
    return;
  }
  try {
    shown.found = searchFrames(text);
  } catch (error) {
    shown.problem = error.message;
  }
}

function statusText() {
  const { tree, zoom, found, matches, problem, scene } = shown;
  const place = matches?.boxes.indexOf(zoom) ?? -1;
  const parts = [problem || (found ? describeMatches(tree, found) : describeTree(tree, zoom))];
  if (place >= 0) parts.push(`match ${place + 1} of ${matches.isPartial ? "at least " : ""}${matches.boxes.length}`);
  if (scene.isPartial) parts.push("Zoom in to see deeper rows.");
  return parts.join(" · ");
}

function showControls() {
  const { view } = shown;
  for (const theme of ["light", "dark"]) page.classList.toggle(theme, themeOf(view) === theme);
  for (const mode of Object.keys(MODES)) ui[mode]?.setAttribute("aria-pressed", view.mode === mode);
  ui.leaf.setAttribute("aria-pressed", view.from === "leaf");
  ui.dark.setAttribute("aria-pressed", isDark());
  if (ui.thread) ui.thread.value = view.thread;
  if (ui.search.value !== view.search) ui.search.value = view.search;
  ui.search.classList.toggle("invalid", shown.problem !== "");
  ui.next.disabled = ui.previous.disabled = !shown.found?.frames.size;
  ui.reset.disabled = !shown.zoom && !view.search;
  ui.status.textContent = statusText();
  ui.tooltip.hidden = true;
}

// Rows keep their distance from the root's edge, so that they stay under the pointer.
function redraw() {
  const { scroller } = ui;
  const fromBottom = shown.scene ? scroller.scrollHeight - scroller.scrollTop - scroller.clientHeight : 0;
  shown.scene = arrangeScene(shown.tree, shown.zoom);
  showControls();
  if (!settings.inverted) scroller.scrollTop = scroller.scrollHeight - scroller.clientHeight - fromBottom;
}

function show(view, typed) {
  const differs = (...keys) => keys.some((key) => view[key] !== shown.view[key]);
  const needsSearch = differs("search") || typed !== shown.typed;
  const hasMoved = differs("mode", "thread", "from", "zoom");
  if (differs("mode", "thread", "from")) {
    shown.tree = buildTree({ states: MODES[view.mode], thread: view.thread, fromLeaf: view.from === "leaf" });
    shown.matches = null;
  }
  Object.assign(shown, { view, typed, zoom: findZoom(shown.tree, view.zoom) });
  if (needsSearch) runSearch(view.search);
  redraw();
  if (hasMoved) scrollToRow(shown.scene, shown.scene.zoom.depth);
  drawScene(shown.scene, shown.found);
}

// Typing a search makes one entry in the history, not one for each key.
function change(fields) {
  const view = { ...shown.view, ...fields };
  const typed = fields.search ?? shown.typed;
  show(view, typed);
  writeAddress(view, typed, Boolean(fields.search && history.state?.typed));
}

function showAddress() {
  show(readAddress(), history.state?.typed ?? "");
}
