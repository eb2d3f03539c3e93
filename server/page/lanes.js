// Draws the timeline: the axis, and for each target a lane with its CPU, queued and waiting threads, and incidents.
/* global ui, addHtml, addSvg, clamp, ticksBetween */
/* exported lanes, runnableOf, incidentOfMarker, drawTimeline, drawSelection, placeRange, shareOfTime */

const TICK_PIXELS = 80;
const MOST_TALL_LANES = 2;

// By target. A lane outlives a refresh, and so do the focus and a drag on it.
const lanes = new Map();
const incidentOfMarker = new WeakMap();

const shareOfTime = ({ since, until }, time) => (time - since) / (until - since);
const percent = (share) => `${100 * share}%`;

function placeRange(element, timeline, from, to) {
  const [left, right] = [from, to].map((time) => clamp(shareOfTime(timeline, time), -0.1, 1.1));
  Object.assign(element.style, { left: percent(left), width: percent(right - left) });
}

// A round number. It is never under one thread, or an idle target's noise would look like work.
function scaleTop(values) {
  const most = Math.max(1, ...values);
  const unit = 10 ** Math.floor(Math.log10(most));
  return unit * [1, 1.5, 2, 3, 4, 5, 6, 8, 10].find((count) => count * unit >= most * 0.99);
}

// One stepped shape for each run of recorded buckets, standing on y = 1.
function outline(values, heightOf) {
  const isGap = (index) => (values[index] ?? null) === null;
  const piece = (value, index) =>
    `${isGap(index - 1) ? `M${index} 1` : ""}V${(1 - heightOf(value)).toFixed(3)}h1${isGap(index + 1) ? "V1z" : ""}`;
  return values.map((value, index) => (isGap(index) ? "" : piece(value, index))).join("");
}

// `queued` is also null for windows of format 1, whose `cpu` includes it.
const runnableOf = ({ cpu, queued }) => cpu.map((value, index) => (value === null ? null : value + (queued[index] ?? 0)));

function drawSeries(lane, kind, { since, until, step }) {
  const values = lane.target[kind];
  const totals = kind === "cpu" ? runnableOf(lane.target) : values;
  const top = scaleTop(totals);
  const picture = lane.plot.querySelector(`.${kind}`);
  lane.row.querySelector(`.scale.${kind} .top`).textContent = top;
  picture.setAttribute("viewBox", `0 0 ${(until - since) / step} 1`);
  picture.querySelector(".recorded").setAttribute("d", outline(values, () => 1));
  picture.querySelector(".queued")?.setAttribute("d", outline(totals, (value) => value / top));
  picture.querySelector(".area").setAttribute("d", outline(values, (value) => value / top));
}

function drawMarkers(lane, timeline) {
  lane.markers.replaceChildren();
  for (const incident of timeline.incidents.filter(({ target }) => target === lane.target.name)) {
    const marker = addHtml(lane.markers, "div", { class: "marker" });
    marker.style.left = percent(shareOfTime(timeline, incident.time));
    incidentOfMarker.set(marker, incident);
  }
}

function drawAxis(timeline) {
  ui.axis.replaceChildren();
  const width = ui.axis.clientWidth;
  for (const { time, label } of ticksBetween(timeline.since, timeline.until, Math.max(3, width / TICK_PIXELS))) {
    const x = shareOfTime(timeline, time) * width;
    const text = addSvg(ui.axis, "text", { x, y: 13 }, label);
    if (Math.min(x, width - x) < text.getComputedTextLength() / 2) text.remove();
    addSvg(ui.axis, "line", { x1: x, x2: x, y1: 17, y2: 22 });
  }
}

function createLane(name) {
  const row = ui.lane.content.firstElementChild.cloneNode(true);
  const [label, plot, band, cursor, markers] = ["name", "plot", "band", "cursor", "markers"].map((part) => row.querySelector(`.${part}`));
  label.textContent = label.title = row.dataset.target = name;
  plot.setAttribute("aria-label", `Timeline of ${name}`);
  return { row, plot, band, cursor, markers };
}

function arrangeLanes(targets) {
  const names = new Set(targets.map(({ name }) => name));
  for (const [name, { row }] of lanes) {
    if (names.has(name)) continue;
    row.remove();
    lanes.delete(name);
  }
  targets.forEach((target, place) => {
    if (!lanes.has(target.name)) lanes.set(target.name, createLane(target.name));
    const { row } = Object.assign(lanes.get(target.name), { target });
    if (ui.lanes.children[place] !== row) ui.lanes.insertBefore(row, ui.lanes.children[place] ?? null);
  });
}

function drawTimeline(timeline) {
  ui.chart.hidden = ui.hint.hidden = timeline.targets.length === 0;
  ui.chart.classList.toggle("crowded", timeline.targets.length > MOST_TALL_LANES);
  arrangeLanes(timeline.targets);
  for (const lane of lanes.values()) {
    lane.row.querySelector(".key.queued").hidden = lane.target.queued.every((value) => value === null);
    drawSeries(lane, "cpu", timeline);
    drawSeries(lane, "wait", timeline);
    drawMarkers(lane, timeline);
  }
  drawAxis(timeline);
}

// Scrolls the lanes alone: scrollIntoView() would move the page too.
function revealLane({ row }) {
  const [box, lane] = [ui.chart, row].map((element) => element.getBoundingClientRect());
  ui.chart.scrollTop += clamp(0, lane.bottom - box.bottom, lane.top - box.top - ui.ruler.offsetHeight);
}

// However many lanes there are, Tab stops at one.
function drawSelection(timeline, { target, from, to }) {
  const stop = lanes.get(target) ?? lanes.values().next().value;
  for (const [name, lane] of lanes) {
    if (name === target && !lane.row.matches(".chosen")) revealLane(lane);
    lane.row.classList.toggle("chosen", name === target);
    lane.plot.tabIndex = lane === stop ? 0 : -1;
    lane.band.hidden = from === null || (target !== "" && name !== target);
    placeRange(lane.band, timeline, from, to);
  }
}
