// The ways to move the timeline and the selection, whichever control asks.
/* global ui, SECOND, MINUTE, HOUR, shown, change, showSelection, around, presentTime */
/* exported middleTime, setSpan, pan, zoomIn, zoomOut, showEverything, toggleFollow, select, selectAndReveal, openIncident,
   toggleComparison, pickBaseline */

const INCIDENT_MARGIN = 15 * SECOND;

function sight() {
  const span = shown.view.span ?? HOUR;
  const until = shown.view.end ?? presentTime();
  return { span, since: until - span, until };
}

// The middle of the selection if that is visible, or else of the timeline.
function middleTime() {
  const { since, until } = sight();
  const middle = (shown.view.from + shown.view.to) / 2;
  return middle >= since && middle <= until ? middle : (since + until) / 2;
}

const setSpan = (span) => change(around(shown.view.end === null ? Infinity : middleTime(), span));
const zoomOut = () => setSpan(sight().span * 3);

function pan(direction) {
  const { span, since, until } = sight();
  change(around(direction < 0 ? since : until, span));
}

// Zooms to the selection. A single point in time has no length, so then it zooms in by one step.
function zoomIn() {
  const { from, to } = shown.view;
  if (from === null) return;
  const { span } = around(from, to - from > 1 ? (to - from) * 1.1 : sight().span / 3);
  change({ span, end: Math.round((from + to + span) / 2) });
}

function showEverything() {
  const { first, last } = shown.timeline ?? {};
  if (!first) return;
  const until = presentTime() - last < MINUTE ? Math.max(last, presentTime()) : last;
  change(around((first + until) / 2, (until - first) * 1.04));
}

const toggleFollow = () => change({ span: sight().span, end: shown.view.end === null ? presentTime() : null });

function pickBaseline(picksBaseline) {
  shown.picksBaseline = picksBaseline;
  showSelection();
}

// The first baseline is the time just before the selection. It must not share a single moment's window.
function toggleComparison() {
  const { from, to, baseFrom } = shown.view;
  const longest = Math.max(SECOND, ...shown.timeline.targets.map((target) => target.window));
  const baseTo = Math.max(2, to - from < longest ? from - longest : from);
  shown.picksBaseline = baseFrom === null;
  if (baseFrom === null) change({ baseFrom: Math.max(1, baseTo - Math.max(to - from, longest)), baseTo, incident: null });
  else change({ baseFrom: null, baseTo: null });
}

function select(target, from, to) {
  const { picksBaseline } = shown;
  shown.picksBaseline = false;
  change(picksBaseline ? { baseFrom: from, baseTo: to } : { target, from, to, incident: null });
}

// The move of the timeline that brings a range into sight, if it is not.
function reveal(from, to) {
  const { span, since, until } = sight();
  const isInSight = from >= since && (to <= until || (shown.view.end === null && from <= until));
  return isInSight ? {} : around((from + to) / 2, Math.max(span, (to - from) * 1.1));
}

const selectAndReveal = (from, to) => change({ from, to, incident: null, ...reveal(from, to) });

function openIncident({ target, time }) {
  const [from, to] = [time - INCIDENT_MARGIN, time + INCIDENT_MARGIN];
  change({ target, from, to, baseFrom: null, baseTo: null, incident: time, ...reveal(time, time) });
  ui.headline.scrollIntoView({ block: "nearest" });
}
