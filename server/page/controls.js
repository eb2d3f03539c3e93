// Turns buttons and fields into changes of the view, and starts the page.
/* global ui, MODES, parseTime, parseRange, incidentOfButton, shown, change, showAddress, loadTimeline, presentTime, setSpan,
   pan, zoomIn, zoomOut, showEverything, toggleFollow, selectAndReveal, openIncident, toggleComparison, pickBaseline */
/* exported pressInGraph */

const RESIZE_DELAY = 150;

function refuse(field, reason) {
  field.setCustomValidity(reason);
  field.reportValidity();
}

// Gives null if `parse` throws, which the field then says.
function readField(field, parse) {
  try {
    return parse(field.value, { first: null, last: null, ...shown.timeline, now: presentTime() });
  } catch (error) {
    refuse(field, error.message);
    return null;
  }
}

function jump() {
  const range = readField(ui.moment, parseRange);
  if (range) selectAndReveal(...range);
}

// A field that wasn't edited keeps its milliseconds, and its side of a change of the clocks. One that
// was, and has no date, is taken to be near the other.
function submitRange(startKey, endKey, use) {
  const kept = (key) => (ui[key].value === ui[key].defaultValue ? shown.view[key] : undefined);
  const read = (key, time, side) => kept(key) ?? readField(ui[key], (text, store) => parseTime(text, store, time && { time, side }).time);
  const from = read(startKey, kept(endKey), -1);
  const to = from && read(endKey, from, 1);
  if (!to) return;
  if (to < from) refuse(ui[endKey], "The end is before the start.");
  else use(from, Math.max(to, from + 1));
}

function chooseBaseline(baseFrom, baseTo) {
  shown.picksBaseline = false;
  change({ baseFrom, baseTo });
}

// The graph's keys for modes and threads work the page's controls.
function pressInGraph({ key, target, ctrlKey, metaKey, altKey }) {
  if (ctrlKey || metaKey || altKey || target.matches("input, select") || shown.view.from === null) return;
  const step = (name, values, by) => change({ [name]: values.at((values.indexOf(shown.view[name]) + by) % values.length) });
  if (key === "m") step("mode", MODES, 1);
  if (key === "t" || key === "T") step("thread", [...ui.thread.options].map(({ value }) => value), key === "t" ? 1 : -1);
}

const chooseTarget = (target) => change({ target, incident: null });

const CLICKS = {
  spans: ({ value }) => value && setSpan(Number(value)),
  everything: showEverything,
  earlier: () => pan(-1),
  later: () => pan(1),
  follow: toggleFollow,
  closer: zoomIn,
  wider: zoomOut,
  lanes: (element) => element.matches(".name") && chooseTarget(element.textContent),
  incidents: (element) => incidentOfButton.has(element) && openIncident(incidentOfButton.get(element)),
  modes: ({ value }) => value && change({ mode: value }),
  threads: () => change({ threads: !shown.view.threads }),
  compare: toggleComparison,
  pick: () => pickBaseline(!shown.picksBaseline),
  dismiss: () => change({ incident: null }),
};
for (const [id, action] of Object.entries(CLICKS)) ui[id].addEventListener("click", (event) => action(event.target));

const FORMS = [
  [ui.jump, jump],
  [ui.range, () => submitRange("from", "to", selectAndReveal)],
  [ui.baseRange, () => submitRange("baseFrom", "baseTo", chooseBaseline)],
];
for (const [form, action] of FORMS) {
  form.addEventListener("input", () => [...form.elements].forEach((field) => field.setCustomValidity("")));
  form.addEventListener("submit", (event) => {
    event.preventDefault();
    action();
  });
}
ui.target.addEventListener("change", () => chooseTarget(ui.target.value));
for (const key of ["thread", "frames"]) ui[key].addEventListener("change", () => change({ [key]: ui[key].value }));
ui.only.addEventListener("change", () => change({ focus: ui.only.value }));

let resizeTimer;
window.addEventListener("resize", () => {
  clearTimeout(resizeTimer);
  resizeTimer = setTimeout(loadTimeline, RESIZE_DELAY);
});
// A mode that has no samples has no graph to take the next key.
window.addEventListener("keydown", pressInGraph);
window.addEventListener("popstate", showAddress);
showAddress();
