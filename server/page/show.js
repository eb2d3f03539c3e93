// Holds the current view and timeline, and makes the page show them.
/* global ui, addHtml, say, setPressed, clamp, SECOND, MINUTE, formatTime, formatRange, formatZone, LEAST_SPAN, MOST_SPAN,
   readAddress, writeAddress, fetchTimeline, requestsFor, drawTimeline, drawSelection, listIncidents, showDump, showRecording,
   watchAnswer, showFailure, showGraph, retryGraph, fitTimeline, fitSelection, refreshCursor, pressInGraph */
/* exported shown, change, showAddress, showSelection, loadTimeline, around, presentTime */

const BUCKET_PIXELS = 3;
const SELECTION_KEYS = ["target", "from", "to", "baseFrom", "baseTo", "mode", "thread", "frames", "threads", "focus"];

const shown = {
  view: {},
  timeline: null,
  receivedAt: 0,
  request: null,
  timer: 0,
  isHeld: false, // by a drag
  isRolling: false, // the selection was not chosen, and follows new windows
  picksBaseline: false, // with the next drag
  threads: [], // the names in the last graph of all threads
};

// By the server's clock.
const presentTime = () => (shown.timeline ? shown.timeline.now + Date.now() - shown.receivedAt : Date.now());

// The timeline of about that length around a time. One that would reach the present follows it.
function around(middle, length) {
  const span = Math.round(clamp(length, LEAST_SPAN, MOST_SPAN));
  const end = Math.round(Math.max(middle + span / 2, span));
  return { span, end: end < presentTime() ? end : null };
}

function describeVacancy({ first, last, targets }) {
  if (first === null) return "The store is empty. This page will show the daemon's first window when it closes.";
  if (targets.some(({ cpu }) => cpu.some((value) => value !== null))) return "";
  return `Nothing was recorded in this span. The store reaches from ${formatRange(first, last)}.`;
}

function fillMenu(menu, names, value, wordsForAll) {
  const values = [...new Set(["", ...names, value])];
  if (JSON.stringify(values) !== JSON.stringify([...menu.options].map((option) => option.value))) {
    menu.replaceChildren();
    for (const each of values) addHtml(menu, "option", { value: each }, each || wordsForAll);
  }
  if (menu.value !== value) menu.value = value;
}

function showButtons({ span, end, from, baseFrom, mode, thread, frames, threads, graph }) {
  for (const button of ui.spans.querySelectorAll("[value]")) setPressed(button, Number(button.value) === span);
  for (const button of ui.modes.children) setPressed(button, button.value === mode);
  setPressed(ui.follow, end === null);
  setPressed(ui.threads, threads);
  setPressed(ui.compare, baseFrom !== null);
  setPressed(ui.pick, shown.picksBaseline);
  ui.closer.disabled = from === null;
  ui.against.hidden = baseFrom === null;
  ui.picking.hidden = !shown.picksBaseline;
  fillMenu(ui.thread, shown.threads, thread, "All threads");
  ui.frames.value = frames;
  if (frames !== "mixed") ui.frames.hidden = false;
  document.documentElement.dataset.theme = new URLSearchParams(graph).get("theme") ?? "";
}

// A refresh leaves what is being typed.
function fillField(key, value, isRefresh) {
  const field = key === "focus" ? ui.only : ui[key];
  const isInUse = field.value !== field.defaultValue || field === document.activeElement;
  if (isRefresh && isInUse) return;
  field.value = field.defaultValue = key === "focus" ? value : formatTime(value);
  field.setCustomValidity("");
}

// The page's controls choose the samples, so that the downloads follow them. The graph says what there is to choose.
function readChoices(graph) {
  const { view } = shown;
  const names = [...graph.querySelectorAll("group[thread]")].map((group) => group.getAttribute("thread"));
  if (view.thread === "" && view.mode !== "blame") shown.threads = [...new Set(names)];
  if (view.baseFrom === null) ui.frames.hidden = graph.querySelector("settings")?.getAttribute("hasLanguages") !== "1";
  showButtons(view);
}

const GRAPH_LISTENER = { move: (graph, replaces) => change({ graph }, replaces), press: (event) => pressInGraph(event), load: readChoices };

function showSelection(isRefresh = false) {
  const { view, timeline } = shown;
  ui.selection.hidden = view.from === null;
  document.title = view.from === null ? "stacktap" : `${view.target || "All targets"}, ${formatRange(view.from, view.to)} · stacktap`;
  showButtons(view);
  if (!timeline) return;
  fillMenu(ui.target, timeline.targets.map(({ name }) => name), view.target, "All targets");
  listIncidents(timeline, view);
  drawSelection(timeline, view);
  showDump(view);
  if (view.from !== null) showGraph(requestsFor(view, timeline), view.graph, isRefresh, GRAPH_LISTENER);
}

// Changes the view unasked, and so adds nothing to the history. A first selection is no refresh: any
// graph that is still there is of another range.
function adjust(fields) {
  const view = { ...shown.view, ...fields };
  writeAddress(view, shown.isRolling, true);
  show(view, shown.view.from !== null);
}

function acceptTimeline(timeline) {
  const [{ view }, { since, until, first }] = [shown, timeline];
  Object.assign(shown, { timeline, receivedAt: Date.now() });
  if (view.span === null && first !== null) return adjust(fitTimeline(view, timeline));
  say(ui.period, `${formatRange(since, until)} · ${formatZone(since, until)}`);
  say(ui.vacancy, describeVacancy(timeline));
  showRecording(timeline);
  drawTimeline(timeline);
  refreshCursor();
  retryGraph(false);
  if (view.from === null) shown.isRolling = true;
  if (first !== null && (view.from === null || (shown.isRolling && view.end === null))) adjust(fitSelection(view, timeline));
  else showSelection(true);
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
  const answer = await watchAnswer(fetchTimeline({ span: span ?? MINUTE, end }, points, signal));
  if (signal.aborted) return;
  ui.timeline.setAttribute("aria-busy", false);
  showFailure(answer instanceof Error && answer);
  if (answer instanceof Error) {
    if (!shown.timeline) say(ui.vacancy, "");
    return refreshLater(2 * SECOND);
  }
  // As often as a bucket or the selection can change. The past is refreshed too, slowly: old windows go,
  // and so may the server.
  const halfWindows = shown.view.to > answer.now - MINUTE ? answer.targets.map((target) => (target.window ?? Infinity) / 2) : [];
  refreshLater(clamp(Math.min(end === null ? span / points : Infinity, ...halfWindows), 2 * SECOND, 30 * SECOND));
  acceptTimeline(answer);
}

function show(view, isRefresh) {
  const before = shown.view;
  const differs = (...keys) => keys.some((key) => view[key] !== before[key]);
  shown.view = view;
  if (view.baseFrom === null) shown.picksBaseline = false;
  for (const keys of [["from", "to"], ["baseFrom", "baseTo"], ["focus"]]) {
    if (differs(...keys)) for (const key of keys) fillField(key, view[key], isRefresh);
  }
  if (differs("span", "end")) ui.timeline.setAttribute("aria-busy", true);
  // A new selection needs to know the store's last window, and whether the server still answers.
  if (differs("span", "end") || (!isRefresh && differs(...SELECTION_KEYS))) loadTimeline();
  showSelection(isRefresh);
}

// A search goes on to the next graph, but not a zoom; nor a thread to the next target.
function change(fields, replaces = false) {
  const view = { ...shown.view, ...fields };
  const differs = (...keys) => keys.some((key) => view[key] !== shown.view[key]);
  if (differs("target")) view.thread = "";
  if (differs(...SELECTION_KEYS)) view.graph = String(new URLSearchParams([...new URLSearchParams(view.graph)].filter(([key]) => key !== "zoom")));
  if (differs("from", "to", "baseFrom", "incident") || view.target === "") shown.isRolling = false;
  retryGraph(true);
  writeAddress(view, shown.isRolling, replaces);
  show(view, false);
}

function showAddress() {
  const view = readAddress();
  shown.isRolling = history.state?.isRolling ?? false;
  if (view.from === null) shown.view = {}; // so that a timeline is loaded, and a selection fitted to it
  show(view, false);
}
