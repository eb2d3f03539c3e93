// Draws the timeline: the axis, and for each target a lane with its CPU, queued and waiting threads, its incidents
// and its restarts.
/* global ui, addHtml, addSvg, say, clamp, sumOf, MINUTE, formatTime, ticksBetween, hasStopped */
/* exported lanes, runnableOf, recentLoad, countRestarts, incidentOfMarker, drawTimeline, drawSelection, placeRange, shareOfTime */

const TICK_PIXELS = 80;
const MOST_TALL_LANES = 2;
const MOST_LANES_IN_SIGHT = 3;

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

// The mean number of runnable threads in the last minute of what the timeline shows of the store.
function recentLoad(target, { since, until, step, last }) {
  const [end, count] = [Math.ceil((Math.min(until, last) - since) / step), Math.ceil(MINUTE / step)];
  return sumOf(runnableOf(target).slice(Math.max(0, end - count), Math.max(0, end))) / count;
}

function countRestarts(counts) {
  const count = sumOf(counts);
  return count > 0 ? `${count} restart${count === 1 ? "" : "s"}` : "";
}

// A bucket may be many windows long. Its busiest one is drawn too, or a short spike would be lost in the mean.
function drawSeries(lane, kind, { since, until, step }) {
  const values = lane.target[kind];
  const totals = kind === "cpu" ? runnableOf(lane.target) : values;
  const peaks = lane.target[kind === "cpu" ? "runnable_peak" : "wait_peak"];
  const top = scaleTop([...totals, ...peaks]);
  const picture = lane.plot.querySelector(`.${kind}`);
  lane.row.querySelector(`.scale.${kind} .top`).textContent = top;
  picture.setAttribute("viewBox", `0 0 ${(until - since) / step} 1`);
  picture.querySelector(".recorded").setAttribute("d", outline(values, () => 1));
  picture.querySelector(".peak").setAttribute("d", outline(peaks, (value) => value / top));
  picture.querySelector(".queued")?.setAttribute("d", outline(totals, (value) => value / top));
  picture.querySelector(".area").setAttribute("d", outline(values, (value) => value / top));
}

function drawMarkers(lane, timeline) {
  lane.markers.replaceChildren();
  lane.target.restarts.forEach((count, bucket) => {
    if (count > 0) addHtml(lane.markers, "div", { class: "restart" }).style.left = percent(((bucket + 0.5) * timeline.step) / (timeline.until - timeline.since));
  });
  for (const incident of [...timeline.incidents_elsewhere, ...timeline.incidents].filter(({ target }) => target === lane.target.name)) {
    if (incident.time < timeline.since || incident.time >= timeline.until) continue;
    const marker = addHtml(lane.markers, "div", { class: "marker", "data-kind": incident.kind });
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
  const parts = ["name", "remark", "plot", "band", "baseline", "cursor", "markers"];
  const [label, remark, plot, band, baseline, cursor, markers] = parts.map((part) => row.querySelector(`.${part}`));
  label.textContent = label.title = row.dataset.target = name;
  plot.setAttribute("aria-label", `Timeline of ${name}`);
  return { row, remark, plot, band, baseline, cursor, markers };
}

// If lanes must scroll, the busiest come first. Their order goes by coarse steps of load, so that it is
// steady, and does not change under the pointer or the focus.
function orderTargets(timeline) {
  const places = new Map([...ui.lanes.children].map((row, place) => [row.dataset.target, place]));
  const isInUse = ui.lanes.matches(":hover, :focus-within");
  const rankOf = (target) => (isInUse ? (places.get(target.name) ?? places.size) : -Math.round(Math.log2(1 + 4 * recentLoad(target, timeline))));
  return timeline.targets.length > MOST_LANES_IN_SIGHT ? timeline.targets.toSorted((a, b) => rankOf(a) - rankOf(b)) : timeline.targets;
}

// When all have stopped, a notice says so.
function remarkOn(target, { now, targets }) {
  const hasEnded = hasStopped(target, now) && targets.some((other) => other.last !== null && !hasStopped(other, now));
  const end = hasEnded && `ended ${formatTime(target.last).slice(now - target.last < 720 * MINUTE ? 11 : 5, 16)}`;
  return [countRestarts(target.restarts), end].filter(Boolean).join(", ");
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
  arrangeLanes(orderTargets(timeline));
  for (const lane of lanes.values()) {
    lane.row.querySelector(".key.queued").hidden = lane.target.queued.every((value) => value === null);
    say(lane.remark, remarkOn(lane.target, timeline));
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
function drawSelection(timeline, { target, from, to, baseFrom, baseTo }) {
  const stop = lanes.get(target) ?? lanes.values().next().value;
  for (const [name, lane] of lanes) {
    if (name === target && !lane.row.matches(".chosen")) revealLane(lane);
    lane.row.classList.toggle("chosen", name === target);
    lane.plot.tabIndex = lane === stop ? 0 : -1;
    lane.band.hidden = from === null || (target !== "" && name !== target);
    lane.baseline.hidden = lane.band.hidden || baseFrom === null;
    placeRange(lane.band, timeline, from, to);
    placeRange(lane.baseline, timeline, baseFrom, baseTo);
  }
}
