// Pointing at a lane by mouse, touch or keys: the read-out, and choosing a moment or a range.
/* global ui, say, clamp, sumOf, SECOND, formatTime, formatRange, lanes, incidentOfMarker, placeRange, shareOfTime,
   countRestarts, describeIncident, shown, middleTime, pan, zoomIn, zoomOut, select, openIncident */
/* exported refreshCursor */

const DRAG_PIXELS = 4;
const KEY_STEPS = 60;
const USUAL_WINDOW = 10 * SECOND;

// `anchor` is the other end of a range. `grip` is where a pointer went down, until it comes up.
// `pointer` is where one last hovered, unless keys have moved the cursor since.
const cursor = { lane: null, time: null, anchor: null, grip: null, pointer: null };

const laneOf = (element) => lanes.get(element.closest(".lane")?.dataset.target);
const keepInSight = (time) => Math.round(clamp(time, shown.timeline.since, shown.timeline.until - 1));
const bucketOf = (time) => Math.floor((time - shown.timeline.since) / shown.timeline.step);

function timeAt({ plot }, { clientX }) {
  const [{ left, width }, { since, until }] = [plot.getBoundingClientRect(), shown.timeline];
  return keepInSight(since + ((clientX - left) / width) * (until - since));
}

// If a bucket holds many windows, a click selects them all, since any one of them may hold the
// spike.
function cursorRange() {
  const [{ time, anchor }, { since, step }] = [cursor, shown.timeline];
  if (anchor !== null && anchor !== time) return [Math.min(anchor, time), Math.max(anchor, time)];
  const start = Math.round(since + bucketOf(time) * step);
  return step > USUAL_WINDOW ? [start, Math.round(start + step)] : [time, time + 1];
}

function describeLoad({ cpu, queued, wait, runnable_peak: runnablePeaks, wait_peak: waitPeaks, restarts }, from, to) {
  const recorded = (values) => values.slice(bucketOf(from), bucketOf(to - 1) + 1).filter((value) => value !== null);
  const round = (value) => Number(value.toFixed(2));
  const mean = (values) => sumOf(recorded(values)) / recorded(cpu).length;
  const known = Object.entries({ running: cpu, queued, waiting: wait }).filter(([, values]) => recorded(values).length > 0);
  const peakOf = (peaks, usual, state) => Math.max(...recorded(peaks)) > 1.2 * usual + 0.1 && `At the peak, ${round(Math.max(...recorded(peaks)))} ${state}`;
  return [
    known.map(([state, values]) => `${round(mean(values))} ${state}`).join(", ") || "nothing recorded",
    peakOf(runnablePeaks, mean(cpu) + mean(queued), "running or queued"),
    peakOf(waitPeaks, mean(wait), "waiting"),
    countRestarts(recorded(restarts)),
  ].filter(Boolean).join("\n");
}

function showCursor(incident) {
  const { lane, time, anchor } = cursor;
  const [from, to] = cursorRange();
  for (const each of lanes.values()) each.cursor.hidden = each !== lane;
  lane.cursor.classList.toggle("thin", anchor === null);
  placeRange(lane.cursor, shown.timeline, from, to);
  say(ui.readout, incident
    ? `${formatTime(incident.time)}\n${describeIncident(incident)}`
    : `${formatRange(from, to - 1)}\n${lane.target.name}: ${describeLoad(lane.target, from, to)}`);
  const { left, width, bottom } = lane.plot.getBoundingClientRect();
  const x = left + width * shareOfTime(shown.timeline, time) - ui.readout.offsetWidth / 2;
  ui.readout.style.left = `${clamp(x, 4, document.documentElement.clientWidth - ui.readout.offsetWidth - 4)}px`;
  ui.readout.style.top = `${Math.min(bottom + 4, innerHeight - ui.readout.offsetHeight)}px`;
}

function dropCursor() {
  if (cursor.lane) cursor.lane.cursor.hidden = true;
  Object.assign(cursor, { lane: null, time: null, anchor: null, grip: null, pointer: null });
  shown.isHeld = false;
  say(ui.readout, "");
}

// A new timeline may put another time, or another marker, under a pointer that has not moved.
function refreshCursor() {
  const { lane, pointer } = cursor;
  if (!lane?.row.isConnected) return dropCursor();
  cursor.time = pointer ? timeAt(lane, pointer) : keepInSight(cursor.time);
  showCursor(pointer && incidentOfMarker.get(document.elementFromPoint(pointer.clientX, pointer.clientY)));
}

const selectCursor = () => select(cursor.lane.target.name, ...cursorRange());

function pressPointer(event) {
  if (event.button !== 0 || !event.isPrimary || !event.target.closest(".plot")) return;
  const lane = laneOf(event.target);
  const time = timeAt(lane, event);
  lane.plot.focus({ preventScroll: true, focusVisible: false });
  Object.assign(cursor, { lane, time, anchor: null, grip: { x: event.clientX, time, incident: incidentOfMarker.get(event.target) } });
  shown.isHeld = true;
  lane.plot.setPointerCapture(event.pointerId);
}

function movePointer(event) {
  if (!event.isPrimary) return;
  const { grip } = cursor;
  if (!grip && !event.target.closest(".plot")) return dropCursor();
  if (!grip) Object.assign(cursor, { lane: laneOf(event.target), anchor: null });
  else if (Math.abs(event.clientX - grip.x) >= DRAG_PIXELS) cursor.anchor = grip.time;
  Object.assign(cursor, { time: timeAt(cursor.lane, event), pointer: event });
  showCursor(incidentOfMarker.get(event.target));
}

function releasePointer(event) {
  if (!cursor.grip || !event.isPrimary) return;
  if (cursor.anchor === null && cursor.grip.incident) openIncident(cursor.grip.incident);
  else selectCursor();
  dropCursor();
}

function stepCursor(lane, steps, isExtending) {
  const { since, until } = shown.timeline;
  const start = keepInSight(cursor.time ?? middleTime());
  const anchor = isExtending ? (cursor.anchor ?? start) : null;
  Object.assign(cursor, { lane, anchor, pointer: null, time: keepInSight(start + (steps * (until - since)) / KEY_STEPS) });
  showCursor();
}

function stepLane(row) {
  if (!row) return;
  const [{ time, anchor }, lane] = [cursor, laneOf(row)];
  lane.plot.focus();
  Object.assign(cursor, { time, anchor });
  stepCursor(lane, 0, anchor !== null);
}

function chooseCursor(lane) {
  stepCursor(lane, 0, cursor.anchor !== null);
  selectCursor();
  cursor.anchor = null;
}

const dropAnd = (move) => () => {
  dropCursor();
  move();
};

const LANE_KEYS = {
  ArrowLeft: (lane, isExtending) => stepCursor(lane, -1, isExtending),
  ArrowRight: (lane, isExtending) => stepCursor(lane, 1, isExtending),
  Home: (lane, isExtending) => stepCursor(lane, -KEY_STEPS, isExtending),
  End: (lane, isExtending) => stepCursor(lane, KEY_STEPS, isExtending),
  ArrowUp: ({ row }) => stepLane(row.previousElementSibling),
  ArrowDown: ({ row }) => stepLane(row.nextElementSibling),
  Enter: chooseCursor,
  " ": chooseCursor,
  Escape: dropCursor,
  "+": dropAnd(zoomIn),
  "=": dropAnd(zoomIn),
  "-": dropAnd(zoomOut),
  "[": dropAnd(() => pan(-1)),
  "]": dropAnd(() => pan(1)),
};

function pressKey(event) {
  const action = LANE_KEYS[event.key];
  if (!action || event.ctrlKey || event.metaKey || event.altKey || !event.target.matches(".plot")) return;
  event.preventDefault();
  action(laneOf(event.target), event.shiftKey);
}

ui.lanes.addEventListener("pointerdown", pressPointer);
ui.lanes.addEventListener("pointermove", movePointer);
ui.lanes.addEventListener("pointerup", releasePointer);
ui.lanes.addEventListener("pointercancel", dropCursor);
ui.lanes.addEventListener("pointerleave", dropCursor);
ui.lanes.addEventListener("focusout", dropCursor);
ui.lanes.addEventListener("keydown", pressKey);
