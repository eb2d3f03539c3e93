// Shows the selection's flame graph in a frame, with its downloads and its command line.
/* global ui, addHtml, say, setLink, clamp, NO_ANSWER, showTable, hasTableFailed */
/* exported showGraph, retryGraph */

const drawing = { key: "", hash: "", problem: "", isQuiet: false };

const shownFrame = () => ui.graph.querySelector("iframe:not(.pending)");

// Makes a loaded graph show the zoom and search of our URL, as if its own history had moved.
function steerGraph({ contentWindow: inner }, state) {
  inner.History.prototype.replaceState.call(inner.history, state, "", `${inner.location.href.split("#")[0]}#${drawing.hash}`);
  inner.dispatchEvent(new inner.Event("popstate"));
}

// The user may have been typing in the old graph, or clicking on it, while the new one loaded.
function takeOver(frame, old) {
  const state = old.contentWindow.history.state;
  if (state?.typed || frame.contentWindow.location.hash.slice(1) !== drawing.hash) steerGraph(frame, state);
  if (document.activeElement !== old) return;
  frame.contentWindow.focus();
  frame.contentDocument.getElementById(old.contentDocument.activeElement?.id)?.focus();
}

// Each graph gets a new <iframe>, so that it adds nothing to the history and a late response cannot
// replace it. The old one stays until the new one has loaded, so that the page doesn't flash.
function settleGraph(frame, problem) {
  const old = shownFrame();
  frame.classList.remove("pending");
  if (old && !problem) takeOver(frame, old);
  old?.remove();
  if (problem) frame.remove();
  drawing.problem = problem;
  ui.graph.setAttribute("aria-busy", false);
  say(ui.outcome, problem && problem[0].toUpperCase() + problem.slice(1));
}

// The graph's zoom and search go into our URL and our history. Entries of its own would outlive its
// frame, and Back would then do nothing.
function adoptGraph({ contentWindow: inner }, listener) {
  for (const method of ["pushState", "replaceState"]) {
    inner.history[method] = (...parts) => {
      inner.History.prototype.replaceState.apply(inner.history, parts);
      drawing.hash = inner.location.hash.slice(1);
      listener.move(drawing.hash, method === "replaceState");
    };
  }
  inner.addEventListener("keydown", listener.press);
  listener.load(inner.document);
}

function offerDownloads(requests) {
  for (const id of ["picture", "profile", "changes"]) setLink(ui[id], requests?.[id]?.url, requests?.[id]?.fileName);
  if (!requests) return;
  [ui.profile.hidden, ui.changes.hidden] = [!requests.profile, !requests.changes];
  say(ui.command, requests.command);
}

function loadGraph(requests, listener) {
  ui.graph.querySelector(".pending")?.remove();
  const url = `${requests.picture.url}&switches=0&width=${clamp(ui.graph.clientWidth, 400, 4000)}`;
  const frame = addHtml(ui.graph, "iframe", { class: "pending", title: "Flame graph", src: `${url}#${drawing.hash}` });
  Object.assign(drawing, { key: requests.key, problem: "" });
  frame.addEventListener("load", () => {
    const type = frame.contentDocument?.contentType;
    const isGraph = type === "image/svg+xml";
    if (isGraph) adoptGraph(frame, listener);
    offerDownloads(isGraph ? requests : null);
    settleGraph(frame, isGraph ? "" : (type === "text/plain" && frame.contentDocument.body.textContent.trim()) || NO_ANSWER);
  }, { once: true });
}

// A refresh is for new windows, which the user did not ask for. It shows nothing until it is done, and
// waits for a graph that is on its way, or a slow one would never be seen.
function showGraph(requests, hash, isRefresh, listener) {
  const hasMoved = hash !== drawing.hash;
  drawing.hash = hash;
  if (hasMoved && requests.key === drawing.key && shownFrame()) steerGraph(shownFrame(), shownFrame().contentWindow.history.state);
  if (requests.key === drawing.key || (isRefresh && ui.graph.querySelector(".pending"))) return;
  const isQuiet = (drawing.isQuiet = isRefresh && shownFrame() !== null);
  showTable(requests.changes?.url ?? null, isQuiet);
  loadGraph(requests, listener);
  if (isQuiet) return;
  ui.graph.setAttribute("aria-busy", true);
  say(ui.outcome, "Drawing…");
  offerDownloads(requests);
}

// Has the next showGraph() ask again, if it failed and the answer may differ now. A refresh that failed
// gets a second try, since the server may only have been busy.
function retryGraph(isWorthIt) {
  if (drawing.problem === NO_ANSWER || hasTableFailed() || (drawing.problem && (isWorthIt || drawing.isQuiet))) drawing.key = "";
}
