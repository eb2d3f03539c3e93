// The list of the hottest functions. It follows the switches and the range of time, but not the zoom.
/* global settings, ui, addHtml, countFunctions, percent, share, signed, shortName */
/* exported showRanking */

const LISTED_FUNCTIONS = 40;

const changeOf = (tree, row) => percent(row.total, tree.whole) - percent(row.before, tree.wholeBefore);
const bounded = (row, text) => (row.isExact ? text : `≥ ${text}`);

// `key` is the view's `list`, for a column that can rank.
const COLUMNS = settings.isDifferential
  ? [
    { title: "Before", text: (tree, row) => bounded(row, share(row.before, tree.wholeBefore)) },
    { title: "After", key: "total", size: (tree, row) => row.total, text: (tree, row) => bounded(row, share(row.total, tree.whole)) },
    { title: "Change", key: "self", size: (tree, row) => Math.abs(changeOf(tree, row)), text: (tree, row) => (row.isExact ? signed(changeOf(tree, row)) : "?") },
  ]
  : ["self", "total"].map((key) => ({
    title: key === "self" ? "Self" : "Total",
    key,
    size: (tree, row) => row[key],
    text: (tree, row) => bounded(row, share(row[key], tree.whole)),
  }));

function rankFunctions(tree, key) {
  const { size } = COLUMNS.find((column) => column.key === key);
  const rows = countFunctions(tree).filter((row) => !row.frame.isThread && row.total + row.before > 0);
  return rows.sort((a, b) => size(tree, b) - size(tree, a) || b.total - a.total);
}

// Matches that rank too low follow the others, so that each one's figures can be read.
function showRanking(tree, key, found) {
  if (!key) return;
  const ranked = ((tree.rankings ??= {})[key] ??= rankFunctions(tree, key));
  const others = found ? ranked.slice(LISTED_FUNCTIONS).filter((row) => found.has(row.frame)) : [];
  const focused = ui.ranking.contains(document.activeElement) ? document.activeElement.value : null;
  ui.ranking.replaceChildren();
  const table = addHtml(ui.ranking, "table");
  const heading = addHtml(table, "tr");
  for (const column of COLUMNS) {
    const cell = addHtml(heading, "th", {}, column.key ? "" : column.title);
    if (column.key) addHtml(cell, "button", { name: "list", value: column.key, "aria-pressed": column.key === key }, column.title);
  }
  addHtml(heading, "th", {}, "Function");
  for (const row of [...ranked.slice(0, LISTED_FUNCTIONS), ...others.slice(0, LISTED_FUNCTIONS)]) {
    const line = addHtml(table, "tr", found?.has(row.frame) ? { class: "match" } : {});
    for (const { text } of COLUMNS) addHtml(line, "td", {}, text(tree, row));
    addHtml(addHtml(line, "td"), "button", { name: "search", value: row.frame.name, title: row.frame.name }, shortName(row.frame));
  }
  [...table.querySelectorAll("button")].find(({ value }) => value === focused)?.focus({ preventScroll: true });
}
