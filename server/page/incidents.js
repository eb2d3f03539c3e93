// Lists the timeline's incidents, and shows the dump of the one that is open.
/* global ui, addHtml, say, setPressed, setLink, formatTime, formatForFile, fetchText, fetchTimeline */
/* exported incidentOfButton, describeIncident, listIncidents, showDump */

const KIND_NAMES = { deadlock: "Deadlock", abandoned: "Abandoned lock", stall: "Stall" };

const incidentOfButton = new WeakMap();
const dumps = { listed: "", key: "", request: null };

const describeIncident = ({ kind, target }) => `${KIND_NAMES[kind] ?? kind} in ${target}`;

// Stalls come last, since one may pass by itself and there may be many.
function listIncidents({ incidents: within, incidents_elsewhere: elsewhere, incidents_omitted: omitted }, view) {
  const incidents = [...within, ...elsewhere].sort((a, b) => (a.kind === "stall") - (b.kind === "stall") || b.time - a.time);
  say(ui.omitted, omitted ? `Earlier incidents that are not shown: ${omitted}. Zoom in to see them.` : "");
  const listed = JSON.stringify(incidents);
  if (listed !== dumps.listed) {
    dumps.listed = listed;
    const focused = incidentOfButton.get(document.activeElement);
    ui.incidents.replaceChildren();
    ui.incidents.hidden = incidents.length === 0;
    for (const incident of incidents) {
      const button = addHtml(ui.incidents, "button", { "data-kind": incident.kind }, `${formatTime(incident.time)} · ${describeIncident(incident)}`);
      incidentOfButton.set(button, incident);
      if (incident.url === focused?.url) button.focus({ preventScroll: true });
    }
  }
  for (const button of ui.incidents.children) {
    const { target, time } = incidentOfButton.get(button);
    setPressed(button, target === view.target && time === view.incident);
  }
}

// The incident is looked up afresh, as the timeline may have moved on since the link was made.
async function fetchDump(view, signal) {
  const { incidents } = await fetchTimeline({ span: 2, end: view.incident + 1 }, 1, signal);
  const incident = incidents.find(({ target, time }) => target === view.target && time === view.incident);
  if (!incident) throw new Error("The store no longer has this incident.");
  const url = incident.url.replace(/^\//, ""); // relative, like all our URLs
  return { incident, url, text: await fetchText(url, signal) };
}

async function showDump(view) {
  ui.incident.hidden = view.incident === null;
  const key = `${view.incident} ${view.target}`;
  if (key === dumps.key) return;
  dumps.request?.abort();
  Object.assign(dumps, { key, request: new AbortController() });
  if (view.incident === null) return;
  const { signal } = dumps.request;
  say(ui.headline, `Incident at ${formatTime(view.incident)}`);
  say(ui.dump, "Loading…");
  setLink(ui.transcript, null);
  try {
    const { incident, url, text } = await fetchDump(view, signal);
    if (signal.aborted) return;
    say(ui.headline, `${describeIncident(incident)} at ${formatTime(incident.time)}`);
    say(ui.dump, text);
    setLink(ui.transcript, url, `${incident.target}-${formatForFile(incident.time)}-${incident.kind}.txt`);
  } catch (error) {
    if (signal.aborted) return;
    dumps.key = ""; // so that the next refresh tries again
    say(ui.dump, error.message);
  }
}
