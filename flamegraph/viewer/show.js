// Holds the current view, and makes the page show it.
/* global settings, page, ui, layerOf, rangeOf, checkView, readAddress, writeAddress, buildTree, findZoom,
   findLiteral, findPattern, isSurelyQuick, describeBox, describeView, buildFilters, fillDetails, arrangeScene, drawScene,
   drawMatches, scrollToRow, countFunctions, showRanking, showBand */
/* exported change, showAddress, fitWindow, showDetails */

const IDLE_DELAY = 150;

const systemDark = matchMedia("(prefers-color-scheme: dark)");
const shown = { view: {}, typed: "", isTyping: false, tree: null, zoom: null, hasLostZoom: false, scene: null, found: null, matches: null, problem: "" };

// The picture has a theme of its own if it was given a background.
const ownTheme = page.getAttribute("class");
const themeOf = (view) => view.theme || ownTheme;
const isDark = () => (themeOf(shown.view) ? themeOf(shown.view) === "dark" : systemDark.matches);

function runSearch(layer, text) {
  Object.assign(shown, { found: text ? findLiteral(layer, text) : null, matches: null, problem: "" });
  if (!text || shown.found) return;
  if (text !== shown.typed && !isSurelyQuick(text)) {
    shown.problem = "This link's search could be slow. Press Enter in the search field to run it.";
    return;
  }
  try {
    shown.found = findPattern(layer, text);
  } catch (error) {
    shown.problem = `No name has this text, and it is no regex. ${error.message}`;
  }
}

function showDetails() {
  if (!ui.details.hidden) fillDetails(ui.details, describeBox(shown.tree, shown.zoom ?? shown.tree.all));
}

function showControls() {
  const { view } = shown;
  const pressed = { leaf: view.from === "leaf", dark: isDark(), blame: view.blame === "true", functions: view.list !== "" };
  for (const theme of ["light", "dark"]) page.classList.toggle(theme, themeOf(view) === theme);
  for (const [id, isPressed] of Object.entries(pressed)) ui[id]?.setAttribute("aria-pressed", isPressed);
  for (const button of ui.controls.querySelectorAll("button[name]")) button.setAttribute("aria-pressed", view[button.name] === button.value);
  for (const field of ui.controls.querySelectorAll("select, input")) if (field.value !== view[field.name]) field.value = view[field.name];
  ui.search.classList.toggle("invalid", shown.problem !== "");
  ui.next.disabled = ui.previous.disabled = !shown.found?.frames.length;
  ui.reset.disabled = !shown.zoom && !view.search && !view.range;
  ui.status.textContent = describeView(shown);
  ui.tooltip.hidden = true;
  showBand(rangeOf(view));
  showDetails();
}

// Rows keep their distance from the root's edge, so that they stay under the pointer.
function arrange(isNew) {
  const { scroller } = ui;
  const fromBottom = shown.scene ? scroller.scrollHeight - scroller.scrollTop - scroller.clientHeight : 0;
  if (isNew || shown.scene.width !== scroller.clientWidth) shown.scene = arrangeScene(shown.tree, shown.zoom);
  showControls();
  if (!settings.inverted) scroller.scrollTop = scroller.scrollHeight - scroller.clientHeight - fromBottom;
}

function fitWindow() {
  arrange(false);
  drawScene(shown.scene, shown.found);
}

function show(view, typed) {
  const differs = (...keys) => keys.some((key) => view[key] !== shown.view[key]);
  const layer = layerOf(view);
  const needsFilters = layer !== shown.tree?.layer;
  const needsTree = needsFilters || differs("mode", "thread", "range", "from");
  const needsSearch = needsFilters || differs("search") || typed !== shown.typed;
  const hasMoved = needsTree || differs("zoom");
  if (needsFilters) buildFilters(layer);
  if (needsTree) {
    shown.tree = buildTree(layer, { states: layer.modes[view.mode], thread: view.thread, range: rangeOf(view) }, view.from === "leaf");
    shown.matches = null;
    setTimeout(() => countFunctions(shown.tree), IDLE_DELAY); // so that a search's first key need not
  }
  Object.assign(shown, { view, typed }, hasMoved && findZoom(shown.tree, view.zoom));
  if (needsSearch) runSearch(layer, view.search);
  ui.ranking.hidden = view.list === "";
  showRanking(shown.tree, view.list, shown.found);
  arrange(hasMoved);
  if (hasMoved) scrollToRow(shown.scene, shown.scene.zoom.depth);
  (shown.scene.drawnAt === ui.scroller.scrollTop ? drawMatches : drawScene)(shown.scene, shown.found);
}

// Typing a search makes one entry in the history, not one for each key.
function change(fields) {
  const view = checkView({ ...shown.view, ...fields });
  const [typed, wasTyping] = [fields.search ?? shown.typed, shown.isTyping];
  shown.isTyping = Boolean(fields.search);
  show(view, typed);
  writeAddress(view, typed, shown.isTyping && wasTyping);
}

function showAddress() {
  shown.isTyping = false;
  show(readAddress(), history.state?.typed ?? "");
}
