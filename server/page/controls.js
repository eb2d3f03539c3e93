// Turns buttons and fields into changes of the view, and starts the page.
/* global ui, parseTime, incidentOfButton, shown, change, showAddress, loadTimeline, presentTime, middleTime, setSpan, pan,
   zoomIn, zoomOut, showEverything, toggleFollow, selectAndReveal, openIncident */

const RESIZE_DELAY = 150;

function refuse(field, reason) {
  field.setCustomValidity(reason);
  field.reportValidity();
}

function readField(field, near) {
  const parsed = parseTime(field.value.trim(), near, presentTime());
  if (!parsed) refuse(field, "Type a time such as 03:12, 2026-03-01 03:12:10, or 10m for ten minutes ago.");
  return parsed;
}

function jump() {
  const parsed = readField(ui.moment, middleTime());
  if (parsed) selectAndReveal(parsed.time, parsed.time + parsed.length);
}

// A field that wasn't edited keeps its milliseconds, and its side of a change of the clocks.
function submitRange() {
  const read = (key, near) => (ui[key].value === ui[key].defaultValue ? shown.view[key] : readField(ui[key], near)?.time);
  const from = read("from", shown.view.from);
  const to = from && read("to", from);
  if (!to) return;
  if (to < from) refuse(ui.to, "The end is before the start.");
  else selectAndReveal(from, Math.max(to, from + 1));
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
  dismiss: () => change({ incident: null }),
};
for (const [id, action] of Object.entries(CLICKS)) ui[id].addEventListener("click", (event) => action(event.target));

for (const [form, action] of [[ui.jump, jump], [ui.range, submitRange]]) {
  form.addEventListener("input", () => [...form.elements].forEach((field) => field.setCustomValidity("")));
  form.addEventListener("submit", (event) => {
    event.preventDefault();
    action();
  });
}
ui.target.addEventListener("change", () => chooseTarget(ui.target.value));
ui.only.addEventListener("change", () => change({ focus: ui.only.value }));

let resizeTimer;
window.addEventListener("resize", () => {
  clearTimeout(resizeTimer);
  resizeTimer = setTimeout(loadTimeline, RESIZE_DELAY);
});
window.addEventListener("popstate", showAddress);
showAddress();
