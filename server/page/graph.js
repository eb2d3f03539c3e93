// Shows the selection's flame graph in a frame, with its downloads and its command line.
/* global ui, addHtml, say, setLink, clamp, formatForFile, NO_ANSWER, selectionQuery, commandLine */
/* exported showGraph, retryGraph */

const drawing = { query: "", hash: "", frame: null, problem: "" };

// Each graph gets a new <iframe>, so that it adds nothing to the history and a late response cannot
// replace it. The old one stays until the new one has loaded, so that the page doesn't flash.
function settleGraph(frame, problem) {
  if (frame !== drawing.frame) return;
  for (const other of ui.graph.querySelectorAll("iframe")) if (other !== frame || problem) other.remove();
  drawing.problem = problem;
  frame.classList.remove("pending");
  ui.graph.setAttribute("aria-busy", false);
  say(ui.outcome, problem && problem[0].toUpperCase() + problem.slice(1));
}

// The graph's zoom and search go into our URL. Entries of its own in the history would outlive
// its frame, and Back would then do nothing.
function adoptGraph(frame, onHash) {
  const inner = frame.contentWindow.history;
  const replace = inner.replaceState.bind(inner);
  inner.pushState = inner.replaceState = (...parts) => {
    replace(...parts);
    if (frame !== drawing.frame) return;
    drawing.hash = frame.contentWindow.location.hash.slice(1);
    onHash(drawing.hash);
  };
  // Hide the graph's own mode switch: the page's also applies to the downloads.
  frame.contentDocument.getElementById("wall")?.parentNode.remove();
}

function offerDownloads(view, query) {
  const name = `${view.target || "all"}-${formatForFile(view.from)}`;
  setLink(ui.picture, query && `flamegraph.svg?${query}`, `${name}.svg`);
  setLink(ui.profile, query && `profile.pb.gz?${query}`, `${name}.pb.gz`);
}

function showGraph(view, onHash) {
  const query = selectionQuery(view);
  if (String(query) === drawing.query && view.graph === drawing.hash) return;
  ui.graph.querySelector(".pending")?.remove();
  const url = `flamegraph.svg?${query}&width=${clamp(ui.graph.clientWidth, 400, 4000)}`;
  const frame = addHtml(ui.graph, "iframe", { class: "pending", title: "Flame graph", src: `${url}#${view.graph}` });
  Object.assign(drawing, { query: String(query), hash: view.graph, frame, problem: "" });
  ui.graph.setAttribute("aria-busy", true);
  say(ui.outcome, "Drawing…");
  say(ui.command, commandLine(query));
  offerDownloads(view, null);
  frame.addEventListener("load", () => {
    const type = frame.contentDocument?.contentType;
    if (type !== "image/svg+xml") {
      settleGraph(frame, (type === "text/plain" && frame.contentDocument.body.textContent.trim()) || NO_ANSWER);
      return;
    }
    adoptGraph(frame, onHash);
    offerDownloads(view, query);
    settleGraph(frame, "");
  }, { once: true });
}

// Has the next showGraph() ask again, if it failed and the answer may differ now.
function retryGraph(isWorthIt) {
  if (drawing.problem === NO_ANSWER || (drawing.problem && isWorthIt)) drawing.query = "";
}
