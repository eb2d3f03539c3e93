// Choosing a range of time on the timeline: by a drag, or an episode by a click.
/* global settings, ui, setAttributes, showTooltip, describeRange, rangeOf, shown, change */
/* exported showBand, listEpisodes */

const DRAG_PIXELS = 4;

const drag = { x: null, time: 0, episode: null };

const rangeText = (range) => range.map((time) => Number(time.toFixed(3))).join("-");
const rangeOfEpisode = ({ dataset }) => rangeText([Number(dataset.from), Number(dataset.to)]);
const listEpisodes = () => [...new Set([...document.querySelectorAll(".episode")].map(rangeOfEpisode))];

function showBand(range) {
  const [from, to] = (range ?? [0, 0]).map((time) => (100 * Math.min(time, settings.duration)) / settings.duration);
  if (ui.band) setAttributes(ui.band, { x: `${from}%`, width: `${to - from}%` });
}

function timeAt({ clientX }) {
  const { right } = ui.timeline.getBoundingClientRect();
  const width = ui.strip.width.baseVal.value;
  return settings.duration * Math.max(0, Math.min(1 - (right - clientX) / width, 1));
}

function draggedRange(event) {
  const isDrag = drag.x !== null && Math.abs(event.clientX - drag.x) >= DRAG_PIXELS;
  return isDrag ? [drag.time, timeAt(event)].sort((a, b) => a - b) : null;
}

function pressStrip(event) {
  if (event.button !== 0) return;
  Object.assign(drag, { x: event.clientX, time: timeAt(event), episode: event.target.closest(".episode") });
  ui.strip.setPointerCapture(event.pointerId);
}

function pointAtStrip(event) {
  const [range, episode] = [draggedRange(event), event.target.closest(".episode")];
  if (range) showBand(range);
  const lines = range || !episode ? [describeRange(range ?? [timeAt(event)]), "Drag to narrow the graph"] : ["Episode", episode.dataset.text];
  showTooltip(lines, event);
}

function leaveStrip() {
  drag.x = null;
  ui.tooltip.hidden = true;
  showBand(rangeOf(shown.view));
}

// A click beside the episodes shows the whole recording again.
function releaseStrip(event) {
  if (drag.x === null) return;
  const range = draggedRange(event);
  change({ range: range ? rangeText(range) : drag.episode ? rangeOfEpisode(drag.episode) : "" });
  leaveStrip();
}

const STRIP_EVENTS = { pointerdown: pressStrip, pointermove: pointAtStrip, pointerup: releaseStrip, pointercancel: leaveStrip, pointerleave: leaveStrip };
for (const [type, action] of Object.entries(STRIP_EVENTS)) ui.strip?.addEventListener(type, action);
