// Builds the page around the frames: heading, controls, status line, tooltip and help.
// Names are untrusted: they reach the page only as text nodes and attribute values.
/* global settings, LAYERS, openLayer */
/* exported ui, FRAME_CHOICES, buildFilters, fillDetails, showTooltip */

const SVG = "http://www.w3.org/2000/svg";
const HTML = "http://www.w3.org/1999/xhtml";
const MODE_WORDS = {
  wall: ["Wall", "All samples"],
  cpu: ["CPU", "Running only"],
  queued: ["Queued", "Ready to run, but given no CPU"],
  runnable: ["Runnable", "Running or queued"],
  wait: ["Wait", "Waiting only"],
};
const FRAME_WORDS = { mixed: "Mixed frames", native: "Native frames", language: "Language frames", all: "All frames" };
const FRAME_CHOICES = Object.keys(FRAME_WORDS).filter((choice) => LAYERS.some((layer) => layer.choice === choice));
const hasBlame = LAYERS.some((layer) => layer.blames !== LAYERS[0].blames);
const HELP = [
  ["Click", "Zoom to a frame"],
  ["↑ ↓ ← →", "Zoom to the frame above, below or beside"],
  ["i", "Details of the frame that is zoomed to"],
  ["/ or Ctrl-F", "Search for a name or a regex"],
  ["n, N", "Next or previous match; also Enter, Shift-Enter"],
  ["h", "List the hottest functions"],
  document.getElementById("strip") && ["Drag", "On the timeline, narrow the graph to that time"],
  document.querySelector(".episode") && ["e, E", "Next or previous episode"],
  Object.keys(openLayer(LAYERS[0]).modes).length > 1 && ["m", "Next mode: all, running, queued or waiting threads"],
  LAYERS[0].threads.length > 1 && ["t, T", "Next or previous thread"],
  hasBlame && ["b", "Waits for locks, under their holders' stacks"],
  FRAME_CHOICES.length > 1 && ["f", "Mixed, native or language frames"],
  ["r", "Merge from the leaf, or from the root"],
  ["d", "Dark or light"],
  ["Esc", "Reset the zoom, the search and the range of time"],
  ["?", "Show or hide this help"],
].filter(Boolean);

const page = document.documentElement;
const ui = buildPage();

function setAttributes(element, attributes) {
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  return element;
}

function addSvg(parent, tag, attributes) {
  return parent.appendChild(setAttributes(document.createElementNS(SVG, tag), attributes));
}

function addHtml(parent, tag, attributes = {}, text = "") {
  const element = parent.appendChild(setAttributes(document.createElementNS(HTML, tag), attributes));
  element.textContent = text;
  return element;
}

// Each key becomes a picture of its own, so that the legend can wrap.
function buildLegend(parent, legend) {
  const keys = [];
  for (const element of [...legend.children]) {
    if (keys.length === 0 || element.matches("g, .state")) keys.push(addSvg(parent, "svg", {}));
    keys.at(-1).append(element);
  }
  for (const key of keys) {
    const { x, y, width, height } = key.getBBox();
    setAttributes(key, { width: width + 2, viewBox: `${x - 1} ${y - 1} ${width + 2} ${height + 2}` });
  }
}

// The strip stretches with the window. Its episodes get our tooltip in place of the browser's.
function buildTimeline(parent, strip) {
  const timeline = addHtml(parent, "div", { id: "timeline" });
  timeline.append(document.getElementById("captions"), strip);
  setAttributes(strip, { width: "100%" });
  addSvg(strip, "rect", { id: "band", height: "100%" });
  for (const title of strip.querySelectorAll("title")) {
    title.parentNode.dataset.text = title.textContent;
    title.remove();
  }
}

// The still picture's heading moves into HTML, which fits any width.
function buildHeading(parent) {
  const heading = addHtml(parent, "header");
  const title = page.querySelector(":scope > title").textContent;
  const [facts, hottest, legend, strip] = ["facts", "hottest", "legend", "strip"].map((id) => document.getElementById(id));
  addHtml(heading, "h1", { title }, title);
  for (const finding of page.querySelectorAll(":scope > .finding > desc")) addHtml(heading, "p", { class: "finding" }, finding.textContent);
  addHtml(heading, "p", {}, [...facts.children].map((line) => line.textContent).join(" · "));
  if (hottest.children.length > 0) addHtml(heading, "p", { id: "hottest" }, hottest.textContent.trim());
  buildLegend(addHtml(heading, "div", { id: "legend" }), legend);
  if (strip) buildTimeline(parent, strip);
  for (const element of [facts, hottest, legend, ...page.querySelectorAll(":scope > :is(text, .finding)")]) element.remove();
}

// A control with a name sets that field of the view to its value.
function buildControls(parent) {
  const bar = addHtml(parent, "nav", { id: "controls" });
  const button = (holder, id, text, title) => addHtml(holder, "button", { id, title }, text);
  if (hasBlame) button(bar, "blame", "Blame", "Waits for locks, under their holders' stacks (b)");
  if (FRAME_CHOICES.length > 1) {
    const menu = addHtml(bar, "select", { id: "choice", name: "frames", title: "Frames (f)" });
    for (const value of FRAME_CHOICES) addHtml(menu, "option", { value }, FRAME_WORDS[value]);
  }
  button(bar, "leaf", "From leaf", "Merge stacks from the leaf (r)");
  button(bar, "functions", "Hottest", "List the hottest functions (h)");
  button(bar, "reset", "Reset", "Reset the zoom, the search and the range of time (Esc)");
  const finder = addHtml(bar, "div", { id: "finder", class: "joined" });
  addHtml(finder, "input", { id: "search", name: "search", placeholder: "Search (name or regex)", "aria-label": "Search", spellcheck: false });
  button(finder, "previous", "‹", "Previous match (N)");
  button(finder, "next", "›", "Next match (n)");
  button(bar, "dark", "Dark", "Dark or light (d)");
  button(bar, "keys", "?", "Help (?)");
}

// Each layer has modes and threads of its own. Under blame they are the holders'.
function buildFilters({ modes, threads, mode: drawnMode, blames }) {
  for (const old of ui.controls.querySelectorAll("#modes, #thread")) old.remove();
  const filters = document.createDocumentFragment();
  if (Object.keys(modes).length > 1) {
    const holder = addHtml(filters, "div", { id: "modes", class: "joined" });
    for (const [mode, states] of Object.entries(modes)) {
      const [word, meaning] = MODE_WORDS[mode];
      const title = `${meaning}${blames && states ? ", by the holder's state" : ""} (m)`;
      addHtml(holder, "button", { id: mode, name: "mode", value: mode, title }, states || drawnMode === "wall" ? word : "All");
    }
  }
  if (threads.length > 1) {
    const menu = addHtml(filters, "select", { id: "thread", name: "thread", title: "Thread (t)" });
    for (const value of ["", ...threads]) addHtml(menu, "option", { value }, value || "All threads");
  }
  ui.controls.prepend(filters);
}

function buildHelp(parent) {
  const overlay = addHtml(parent, "div", { id: "help", role: "dialog", "aria-label": "Keys", hidden: "" });
  const list = addHtml(overlay, "dl");
  for (const [keys, effect] of HELP) {
    addHtml(list, "dt", {}, keys);
    addHtml(list, "dd", {}, effect);
  }
}

// Gives the page's elements by id.
function buildPage() {
  const frameLayer = document.getElementById("frames");
  frameLayer.replaceChildren();
  page.removeAttribute("viewBox");
  setAttributes(page, { width: "100%", height: "100%" });
  const viewer = addHtml(addSvg(page, "foreignObject", { width: "100%", height: "100%" }), "div", { id: "viewer" });
  buildHeading(viewer);
  buildControls(viewer);
  const body = addHtml(viewer, "main");
  const canvas = addSvg(addHtml(body, "div", { id: "scroller" }), "svg", { id: "canvas", class: settings.inverted ? "inverted" : "" });
  addSvg(canvas, "g", { id: "slivers" });
  canvas.append(frameLayer);
  addSvg(canvas, "path", { id: "marks" });
  addHtml(body, "aside", { id: "ranking", "aria-label": "Hottest functions", hidden: "" });
  addHtml(body, "div", { id: "details", class: "details", role: "status", hidden: "" });
  addHtml(viewer, "footer", { id: "status", role: "status" });
  addHtml(viewer, "div", { id: "tooltip", class: "details", hidden: "" });
  buildHelp(viewer);
  return Object.fromEntries([...viewer.querySelectorAll("[id]")].map((element) => [element.id, element]));
}

// The name is apart, so that a long one is cut short and leaves room for the figures.
function fillDetails(holder, [name, ...lines]) {
  holder.replaceChildren();
  addHtml(holder, "b", {}, name);
  addHtml(holder, "span", {}, `\n${lines.join("\n")}`);
}

function showTooltip(lines, { clientX, clientY }) {
  const { tooltip } = ui;
  tooltip.hidden = false;
  fillDetails(tooltip, lines);
  const { offsetWidth: width, offsetHeight: height } = tooltip;
  const top = clientY + (clientY > height + 12 ? -height - 10 : 18);
  tooltip.style.left = `${Math.max(0, Math.min(clientX + 12, innerWidth - width - 4))}px`;
  tooltip.style.top = `${Math.max(0, Math.min(top, innerHeight - height))}px`;
}
