// Counts functions wherever they are called, as `stacktap report` does.
/* global settings */
/* exported countFunctions, markPaths, countMarked, countChain */

// By node: whether no caller has its frame. A sample counts once, however deep it recurses.
function findOutermost({ frames, nodes }) {
  const [firstChild, nextSibling] = [0, 0].map(() => new Int32Array(nodes.length));
  for (const { index, parent } of nodes) {
    if (!parent) continue;
    nextSibling[index] = firstChild[parent.index];
    firstChild[parent.index] = index;
  }
  const [isOutermost, open] = [new Uint8Array(nodes.length), new Int32Array(frames.length)];
  for (let node = nodes[firstChild[0]]; node.parent; ) {
    isOutermost[node.index] = open[node.frame.index]++ === 0;
    let next = firstChild[node.index];
    for (; next === 0 && node.parent; node = node.parent) {
      open[node.frame.index]--;
      next = nextSibling[node.index];
    }
    node = nodes[next];
  }
  return isOutermost;
}

// By node: the counts of the stacks that pass through it.
function countNodes({ nodes, stacks }, counts) {
  const through = new Float64Array(nodes.length);
  for (const { index, node } of stacks) through[node.index] += counts[index];
  for (let index = nodes.length - 1; index > 0; index--) through[nodes[index].parent.index] += through[index];
  return through;
}

function countInStacks({ layer, counts }) {
  const isOutermost = (layer.isOutermost ??= findOutermost(layer));
  const [now, before] = [countNodes(layer, counts.now), settings.isDifferential && countNodes(layer, counts.before)];
  const rows = layer.frames.map((frame) => ({ frame, total: 0, self: 0, before: 0, hidden: 0, isExact: false }));
  for (const { index, depth, frame } of layer.nodes) {
    if (!isOutermost[index]) continue;
    rows[frame.index].total += now[index];
    if (before) rows[frame.index].before += before[index];
    if (settings.reverse && depth === 1) rows[frame.index].self += now[index];
  }
  for (const { index, node, isCut } of layer.stacks) {
    if (!settings.reverse && !isCut) rows[node.frame.index].self += counts.now[index];
  }
  return rows;
}

// The layer's own totals are of the whole time. `hidden` is what they add to the stacks' counts.
function applyTotals({ layer, counts }, rows) {
  for (const { frame, group, total, self, before } of layer.totals.rows) {
    const row = rows[frame.index];
    if (!row.isExact) Object.assign(row, { hidden: -row.total - row.before, total: 0, self: 0, before: 0, isExact: true });
    if (!counts.groups.has(group)) continue;
    row.total += total;
    row.self += self;
    row.before += before;
    row.hidden += total + before;
  }
}

// A row for each frame. Its counts are lower bounds unless `isExact`.
function countFunctions(tree) {
  if (tree.functions) return tree.functions;
  const rows = countInStacks(tree);
  if (tree.omitted + tree.omittedBefore === 0) for (const row of rows) row.isExact = true;
  else if (!tree.counts.range) applyTotals(tree, rows);
  return (tree.functions = rows);
}

// By stack: whether it passes through a node that `accepts`.
function markPaths({ nodes, stacks }, accepts) {
  const isOnPath = new Uint8Array(nodes.length);
  for (const node of nodes) if (node.parent) isOnPath[node.index] = isOnPath[node.parent.index] || accepts(node);
  return new Uint8Array(stacks.length).map((_, index) => isOnPath[stacks[index].node.index]);
}

const countMarked = (marks, counts) => counts.reduce((total, count, index) => total + marks[index] * count, 0);

// How many samples have the calls from a box of a graph from the leaf down to that leaf, whether or
// not they go on from there.
function countChain(tree, box) {
  const chain = [];
  for (let link = box; link.caller; link = link.caller) chain.push(link.frame);
  if (tree.isFlipped) chain.reverse();
  const endsChain = (node) => chain.every((frame) => node.frame === frame && (node = node.parent));
  return countMarked(markPaths(tree.layer, (node) => node.frame === chain[0] && endsChain(node)), tree.counts.now);
}
