// Builds the page around the frames: heading, controls, status line, tooltip and help.
// Names are untrusted: they reach the page only as text nodes and attribute values.
/* global settings, threads, MODES, hasModes */
/* exported ui, showTooltip */

const SVG = "http://www.w3.org/2000/svg";
const HTML = "http://www.w3.org/1999/xhtml";
const MODE_WORDS = {
  wall: [settings.mode === "wall" ? "Wall" : "All", "All samples"],
  cpu: ["CPU", "Running only"],
  queued: ["Queued", "Ready to run, but given no CPU"],
  runnable: ["Runnable", "Running or queued"],
  wait: ["Wait", "Waiting only"],
};
const HELP = [
  ["Click", "Zoom to a frame"],
  ["↑ ↓ ← →", "Zoom to the frame above, below or beside"],
  ["/ or Ctrl-F", "Search with a regex"],
  ["n, N", "Next or previous match; also Enter, Shift-Enter"],
  hasModes && ["m", Object.keys(MODES).map((mode) => MODE_WORDS[mode][0]).join(", ")],
  threads.length > 1 && ["t, T", "Next or previous thread"],
  ["r", "Merge from the leaf, or from the root"],
  ["d", "Dark or light"],
  ["Esc", "Reset the zoom and the search"],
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

// The still picture's heading moves into HTML, which fits any width.
function buildHeading(parent) {
  const heading = addHtml(parent, "header");
  const title = page.querySelector(":scope > title").textContent;
  const [facts, legend] = ["facts", "legend"].map((id) => document.getElementById(id));
  addHtml(heading, "h1", { title }, title);
  addHtml(heading, "p", {}, [...facts.children].map((line) => line.textContent).join(" · "));
  buildLegend(addHtml(heading, "div", { id: "legend" }), legend);
  for (const element of [facts, legend, ...page.querySelectorAll(":scope > text")]) element.remove();
}

function buildControls(parent) {
  const bar = addHtml(parent, "nav");
  const button = (holder, id, text, title) => addHtml(holder, "button", { id, title }, text);
  if (hasModes) {
    const modes = addHtml(bar, "div", { class: "joined" });
    for (const mode of Object.keys(MODES)) {
      const [name, meaning] = MODE_WORDS[mode];
      button(modes, mode, name, `${meaning}${settings.mode === "blame" && MODES[mode] ? ", by the holder's state" : ""} (m)`);
    }
  }
  if (threads.length > 1) {
    const menu = addHtml(bar, "select", { id: "thread", title: "Thread (t)" });
    for (const value of ["", ...threads]) addHtml(menu, "option", { value }, value || "All threads");
  }
  button(bar, "leaf", "From leaf", "Merge stacks from the leaf (r)");
  button(bar, "reset", "Reset", "Reset the zoom and the search (Esc)");
  const finder = addHtml(bar, "div", { id: "finder", class: "joined" });
  addHtml(finder, "input", { id: "search", placeholder: "Search (regex)", "aria-label": "Search", spellcheck: false });
  button(finder, "previous", "‹", "Previous match (N)");
  button(finder, "next", "›", "Next match (n)");
  button(bar, "dark", "Dark", "Dark or light (d)");
  button(bar, "keys", "?", "Help (?)");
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
  addSvg(addHtml(viewer, "div", { id: "scroller" }), "svg", { id: "canvas", class: settings.inverted ? "inverted" : "" }).append(frameLayer);
  addHtml(viewer, "footer", { id: "status", role: "status" });
  addHtml(viewer, "div", { id: "tooltip", hidden: "" });
  buildHelp(viewer);
  return Object.fromEntries([...viewer.querySelectorAll("[id]")].map((element) => [element.id, element]));
}

function showTooltip(text, { clientX, clientY }) {
  const { tooltip } = ui;
  tooltip.hidden = false;
  tooltip.textContent = text;
  const fitsAbove = clientY > tooltip.offsetHeight + 12;
  tooltip.style.left = `${Math.max(0, Math.min(clientX + 12, innerWidth - tooltip.offsetWidth - 4))}px`;
  tooltip.style.top = `${clientY + (fitsAbove ? -tooltip.offsetHeight - 10 : 18)}px`;
}
