// Holds the current view and timeline, and makes the page show them.
/* global ui, addHtml, say, setPressed, clamp, SECOND, MINUTE, HOUR, formatTime, formatRange, formatZone, LEAST_SPAN,
   MOST_SPAN, readAddress, writeAddress, NO_ANSWER, fetchTimeline, drawTimeline, drawSelection, listIncidents, showDump,
   runnableOf, showGraph, retryGraph */
/* exported shown, change, showAddress, loadTimeline, around, presentTime */

const BUCKET_PIXELS = 3;

const shown = { view: {}, timeline: null, receivedAt: 0, request: null, timer: 0, isHeld: false };

// By the server's clock.
const presentTime = () => (shown.timeline ? shown.timeline.now + Date.now() - shown.receivedAt : Date.now());

// The timeline of about that length around a time. One that would reach the present follows it.
function around(middle, length) {
  const span = Math.round(clamp(length, LEAST_SPAN, MOST_SPAN));
  const end = Math.round(Math.max(middle + span / 2, span));
  return { span, end: end < presentTime() ? end : null };
}

// The timeline for a URL that names none: around its selection, or up to the store's last hour.
function fitTimeline({ from, to }, { now, first, last }) {
  if (from !== null) return around((from + to) / 2, Math.max(15 * MINUTE, 2 * (to - from)));
  const end = Math.abs(now - last) < 5 * MINUTE ? null : last;
  const length = (end ?? now) - first;
  return { span: [MINUTE, 5 * MINUTE, 15 * MINUTE].find((span) => span >= length) ?? HOUR, end };
}

// The selection for a URL that names none: the busiest target's last five minutes in sight.
function fitSelection(view, { since, until, step, targets }) {
  const work = (target) => runnableOf(target).reduce((sum, value) => sum + value, 0);
  const recorded = targets.filter(({ name, cpu }) => [name, ""].includes(view.target) && cpu.some((value) => value !== null));
  const [target] = recorded.sort((a, b) => work(b) - work(a));
  if (!target) return {};
  const start = since + step * target.cpu.findIndex((value) => value !== null);
  const to = Math.ceil(Math.min(until, since + step * (target.cpu.findLastIndex((value) => value !== null) + 1)));
  return { target: target.name, from: Math.floor(Math.max(start, to - Math.max(5 * MINUTE, step))), to };
}

function describeVacancy({ first, last, targets }) {
  if (first === null) return "The store is empty. This page will show the daemon's first window when it closes.";
  if (targets.some(({ cpu }) => cpu.some((value) => value !== null))) return "";
  return `Nothing was recorded in this span. The store reaches from ${formatRange(first, last)}.`;
}

function listTargets({ targets }, { target }) {
  const names = [...new Set(["", ...targets.map(({ name }) => name), target])];
  if (JSON.stringify(names) !== JSON.stringify([...ui.target.options].map(({ value }) => value))) {
    ui.target.replaceChildren();
    for (const value of names) addHtml(ui.target, "option", { value }, value || "All targets");
  }
  ui.target.value = target;
}

function showButtons({ span, end, from, mode, threads }) {
  for (const button of ui.spans.querySelectorAll("[value]")) setPressed(button, Number(button.value) === span);
  for (const button of ui.modes.children) setPressed(button, button.value === mode);
  setPressed(ui.follow, end === null);
  setPressed(ui.threads, threads);
  ui.closer.disabled = from === null;
}

// Not part of a refresh, which must leave what is being typed.
function fillFields({ from, to, focus }) {
  for (const [field, text] of [[ui.from, formatTime(from)], [ui.to, formatTime(to)], [ui.only, focus]]) {
    field.value = field.defaultValue = text;
    field.setCustomValidity("");
  }
}

function showSelection() {
  const { view, timeline } = shown;
  ui.selection.hidden = view.from === null;
  document.title = view.from === null ? "stacktap" : `${view.target || "All targets"}, ${formatRange(view.from, view.to)} · stacktap`;
  showButtons(view);
  if (!timeline) return;
  listTargets(timeline, view);
  listIncidents(timeline, view);
  drawSelection(timeline, view);
  showDump(view);
  if (view.from !== null) showGraph(view, (graph) => change({ graph }, true));
}

function acceptTimeline(timeline) {
  const [{ view }, { since, until, first, last }] = [shown, timeline];
  const lastBefore = shown.timeline?.last;
  Object.assign(shown, { timeline, receivedAt: Date.now() });
  if (view.span === null && first !== null) return change(fitTimeline(view, timeline), true);
  say(ui.period, `${formatRange(since, until)} · ${formatZone(since, until)}`);
  say(ui.vacancy, describeVacancy(timeline));
  drawTimeline(timeline);
  retryGraph(last !== lastBefore && view.to > lastBefore);
  if (view.from === null && first !== null) change(fitSelection(view, timeline), true);
  else showSelection();
}

// Refreshing pauses while the page is hidden, and during a drag.
function refreshLater(delay) {
  shown.timer = setTimeout(() => (document.hidden || shown.isHeld ? refreshLater(SECOND) : loadTimeline()), delay);
}

async function loadTimeline() {
  clearTimeout(shown.timer);
  shown.request?.abort();
  const { signal } = (shown.request = new AbortController());
  const { span, end } = shown.view;
  const points = Math.round(clamp((ui.axis.clientWidth || innerWidth) / BUCKET_PIXELS, 60, 600));
  const answer = await fetchTimeline({ span: span ?? MINUTE, end }, points, signal).catch((error) => error);
  if (signal.aborted) return;
  ui.timeline.setAttribute("aria-busy", false);
  if (answer instanceof Error) {
    say(ui.failure, `${answer.message}${answer.message === NO_ANSWER ? " Is stacktap serve still running?" : ""} Trying again…`);
    if (!shown.timeline) say(ui.vacancy, "");
    return refreshLater(2 * SECOND);
  }
  say(ui.failure, "");
  // The past is refreshed too, slowly: old windows go, and so may the server.
  refreshLater(end === null ? clamp(span / points, 2 * SECOND, 30 * SECOND) : 30 * SECOND);
  acceptTimeline(answer);
}

function show(view) {
  const before = shown.view;
  const differs = (...keys) => keys.some((key) => view[key] !== before[key]);
  shown.view = view;
  if (differs("from", "to", "focus")) fillFields(view);
  if (differs("span", "end")) {
    ui.timeline.setAttribute("aria-busy", true);
    loadTimeline();
  }
  showSelection();
}

// A search goes on to the next graph. A zoom or a thread means something in its own graph only.
function change(fields, replaces = false) {
  const view = { ...shown.view, ...fields };
  if (!replaces && ["target", "from", "to", "mode", "threads", "focus"].some((key) => view[key] !== shown.view[key])) {
    const kept = [...new URLSearchParams(view.graph)].filter(([key]) => ["search", "from", "theme"].includes(key));
    view.graph = String(new URLSearchParams(kept));
  }
  if (!replaces) retryGraph(true);
  writeAddress(view, replaces);
  show(view);
}

function showAddress() {
  const view = readAddress();
  if (view.from === null) shown.view = {}; // so that a timeline is loaded, and a selection fitted to it
  show(view);
}
