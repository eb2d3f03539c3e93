// Shows the table of a comparison beside its graph.
/* global ui, say, NO_ANSWER, fetchText */
/* exported showTable, hasTableFailed */

let tableRequest = null;

const hasTableFailed = () => !ui.comparison.hidden && ui.table.textContent.startsWith(NO_ANSWER);

// `url` is null if nothing is compared. A refresh leaves the old table until the new one has come.
async function showTable(url, isRefresh) {
  tableRequest?.abort();
  const { signal } = (tableRequest = new AbortController());
  ui.comparison.hidden = url === null;
  ui.comparison.setAttribute("aria-busy", url !== null && !isRefresh);
  if (url === null) return;
  if (!isRefresh) say(ui.table, "Comparing…");
  const text = await fetchText(url, signal).catch((error) => error.message);
  if (signal.aborted) return;
  ui.comparison.setAttribute("aria-busy", false);
  say(ui.table, text);
}
