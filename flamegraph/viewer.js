// Redraws the still picture from the embedded data, to fit the window, zoom and search.
// Names are untrusted: they reach the page only as text nodes.
"use strict";

const SVG = "http://www.w3.org/2000/svg";
const HTML = "http://www.w3.org/1999/xhtml";
const HINT = "Click a frame to zoom, press / to search, and Esc to reset.";
const SEARCH_WIDTH = 220;

const page = document.documentElement;
const frameLayer = document.getElementById("frames");
const statusLine = document.getElementById("status");
const graph = document.querySelector("graph");
const settings = Object.fromEntries([...graph.attributes].map((a) => [a.name, Number(a.value)]));
const names = [...graph.querySelectorAll("name")].map((element) => ({
  text: element.textContent,
  shade: element.getAttribute("shade"),
  matches: false,
}));
const waits = [...graph.querySelectorAll("waits")].map((element) => element.textContent);
const boxes = readBoxes(graph.querySelector("boxes"));
const root = boxes[0];
const isDifferential = "before" in root;
// Stacks that vanished stand on a second root, to the right.
const lastRoot = boxes.findLast((box) => box.depth === 0);
const everything = { index: 0, end: boxes.length, depth: 0, start: 0, total: lastRoot.start + lastRoot.total };
const drawn = new WeakMap(); // element -> box
const state = { zoom: everything, searching: false, message: "" };

// Each box is followed by its callees, up to the index `end`.
function readBoxes(table) {
  const columns = table.getAttribute("columns").split(" ");
  const path = [];
  const all = table.textContent.trim().split("\n").map((line, index) => {
    const box = { index, end: index + 1 };
    line.split(" ").forEach((value, i) => (box[columns[i]] = columns[i] === "colour" ? value : Number(value)));
    box.name = names[box.name];
    box.caller = path[box.depth - 1];
    path[box.depth] = box;
    return box;
  });
  for (const box of [...all].reverse()) {
    if (box.caller) box.caller.end = Math.max(box.caller.end, box.end);
  }
  return all;
}

function setAttributes(element, attributes) {
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  return element;
}

function add(parent, tag, attributes, namespace = SVG) {
  return parent.appendChild(setAttributes(document.createElementNS(namespace, tag), attributes));
}

function percent(count, whole) {
  return whole > 0 ? (100 * count) / whole : 0;
}

function share(count, whole) {
  return `${percent(count, whole).toFixed(2)}%`;
}

function amount(count, whole = root.total) {
  const number = count.toLocaleString("en-US", { maximumFractionDigits: 2 });
  return `${number} sample${number === "1" ? "" : "s"}, ${share(count, whole)}`;
}

function fit(text, room) {
  const characters = [...text];
  return characters.length <= room ? text : `${characters.slice(0, room - 1).join("")}…`;
}

function drawBox(parent, box, x, y, width) {
  const group = add(parent, "g", { transform: `translate(${x} ${y})`, "aria-label": box.name.text });
  group.classList.toggle("caller", box.depth < state.zoom.depth);
  group.classList.toggle("match", box.name.matches);
  drawn.set(group, box);

  const painted = width - Math.min(1, width / 4);
  const paint = (colour, part) =>
    add(group, "rect", {
      class: colour,
      x: painted - part,
      width: part,
      height: settings.rowHeight - 1,
      rx: 2,
    });
  if (box.waiting < box.total) paint(box.colour ?? `r${box.name.shade}`, painted);
  if (box.waiting > 0) paint(`w${box.name.shade}`, (painted * box.waiting) / box.total);

  const room = Math.floor((width - 2 * settings.padding) / settings.characterWidth);
  if (room < settings.shortestLabel) return;
  const baseline = settings.rowHeight / 2 + settings.fontSize * 0.3;
  add(group, "text", { x: settings.padding, y: baseline }).textContent = fit(box.name.text, room);
}

function placeFurniture(width, height) {
  const right = width - settings.margin;
  setAttributes(page, { width: "100%", height });
  setAttributes(statusLine, { y: height - settings.footer / 2 + 4 });
  setAttributes(document.getElementById("legend"), { transform: `translate(${right} 54)` });
  setAttributes(searchLayer, { x: right - SEARCH_WIDTH });
  statusLine.textContent = state.message || HINT;
}

function draw() {
  const { zoom } = state;
  const { margin, header, footer, rowHeight, minWidth } = settings;
  const width = page.getBoundingClientRect().width;
  const span = Math.max(1, width - 2 * margin);
  const scale = span / zoom.total;
  const visible = boxes.slice(zoom.index, zoom.end).filter((box) => box.total * scale >= minWidth);
  const rows = visible.reduce((most, box) => Math.max(most, box.depth + 1), 0);
  // The page never shrinks, so that the rows stay under the pointer.
  const height = Math.max(page.height.baseVal.value, header + rows * rowHeight + footer);
  const top = (box) => height - footer - (box.depth + 1) * rowHeight;

  const fragment = document.createDocumentFragment();
  for (let box = zoom.caller; box; box = box.caller) drawBox(fragment, box, margin, top(box), span);
  for (const box of visible) {
    drawBox(fragment, box, margin + (box.start - zoom.start) * scale, top(box), box.total * scale);
  }
  frameLayer.replaceChildren(fragment);
  frameLayer.classList.toggle("searching", state.searching);
  tooltip.hidden = true;
  placeFurniture(width, height);
}

// A sample counts once, however many of its frames match.
function matchedCount(tree, column) {
  let count = 0;
  for (let i = tree.index + 1; i < tree.end; ) {
    const box = boxes[i];
    if (box.name.matches) count += box[column];
    i = box.name.matches ? box.end : i + 1;
  }
  return count;
}

function describeMatches() {
  const text = `Matched ${settings.pruned ? "at least " : ""}${amount(matchedCount(root, "total"))}`;
  if (lastRoot === root) return text;
  return `${text}; in stacks that vanished, ${amount(matchedCount(lastRoot, "before"), root.before)}`;
}

function search() {
  let pattern = null;
  state.message = "";
  try {
    if (searchField.value) pattern = new RegExp(searchField.value);
  } catch (error) {
    state.message = error.message;
  }
  searchField.classList.toggle("invalid", state.message !== "");
  for (const name of names) name.matches = pattern?.test(name.text) ?? false;
  root.name.matches = lastRoot.name.matches = false;
  state.searching = pattern !== null;
  if (pattern) state.message = describeMatches();
  draw();
}

function describeChange(box) {
  const hasVanished = box.index >= root.end;
  const after = hasVanished ? 0 : box.total;
  const points = Math.round(100 * (percent(after, root.total) - percent(box.before, root.before))) / 100;
  const remark = hasVanished ? ", in stacks that vanished" : "";
  return [
    box.name.text,
    `Before: ${amount(box.before, root.before)}`,
    `After: ${amount(after)}`,
    `Change: ${points < 0 ? "" : "+"}${points.toFixed(2)} points${remark}`,
  ].join("\n");
}

function describe(box) {
  if (isDifferential) return describeChange(box);
  const lines = [box.name.text, `Total: ${amount(box.total)}`, `Self: ${amount(box.self)}`];
  if (box.running + box.waiting > 0) {
    lines.push(`${share(box.running, box.total)} running, ${share(box.waiting, box.total)} waiting`);
  }
  if (box.waits) lines.push(`Waits: ${waits[box.waits]}`);
  return lines.join("\n");
}

function hover(event) {
  const box = drawn.get(event.target.parentNode);
  tooltip.hidden = !box;
  if (!box) return;
  tooltip.textContent = describe(box);
  const left = Math.min(event.pageX + 12, page.clientWidth - tooltip.offsetWidth - 4);
  const above = event.clientY > tooltip.offsetHeight + 12;
  tooltip.style.left = `${Math.max(0, left)}px`;
  tooltip.style.top = `${event.pageY + (above ? -tooltip.offsetHeight - 10 : 18)}px`;
}

function click(event) {
  const box = drawn.get(event.target.parentNode) ?? state.zoom;
  // A root is the way back out, and only from there a place to zoom to.
  state.zoom = box.depth === 0 && state.zoom !== everything ? everything : box;
  draw();
}

function press(event) {
  const wantsSearch = event.key === "/" || (event.key === "f" && (event.ctrlKey || event.metaKey));
  if (event.key === "Escape") {
    state.zoom = everything;
    searchField.value = "";
    searchField.blur();
    search();
  } else if (wantsSearch && event.target !== searchField) {
    event.preventDefault();
    searchField.focus();
  }
}

const searchLayer = add(page, "foreignObject", { y: 10, width: SEARCH_WIDTH, height: 28 });
const searchField = add(searchLayer, "input", { id: "search", placeholder: "Search (regex)" }, HTML);
const tooltipLayer = add(page, "foreignObject", { id: "tooltip-layer", width: "100%", height: "100%" });
const tooltip = add(tooltipLayer, "div", { id: "tooltip" }, HTML);

page.removeAttribute("viewBox");
page.setAttribute("width", "100%");
page.addEventListener("mousemove", hover);
page.addEventListener("mouseleave", () => (tooltip.hidden = true));
frameLayer.addEventListener("click", click);
searchField.addEventListener("input", search);
window.addEventListener("keydown", press);
window.addEventListener("resize", draw);
draw();
