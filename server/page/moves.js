// The ways to move the timeline and the selection, whichever control asks.
/* global ui, SECOND, MINUTE, HOUR, shown, change, around, presentTime */
/* exported middleTime, setSpan, pan, zoomIn, zoomOut, showEverything, toggleFollow, select, selectAndReveal, openIncident */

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

const select = (target, from, to) => change({ target, from, to, incident: null });

function selectAndReveal(from, to) {
  const { span, since, until } = sight();
  const moved = from >= since && to <= until ? {} : around((from + to) / 2, Math.max(span, (to - from) * 1.1));
  change({ from, to, incident: null, ...moved });
}

function openIncident({ target, time }) {
  change({ target, from: time - INCIDENT_MARGIN, to: time + INCIDENT_MARGIN, incident: time });
  ui.headline.scrollIntoView({ block: "nearest" });
}
