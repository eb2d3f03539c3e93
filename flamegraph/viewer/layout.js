// Merges stacks into boxes, in units of samples. A box is a range of its root's `order`, which is
// sorted only as far as callees are wanted: merged from the other end, the whole tree can be far
// larger than the file. Boxes outlive a change of the counts, and are only measured again.
/* global settings, OMITTED, ancestorAt, countStacks */
/* exported buildTree, calleesOf, stacksOf, firstStackOf, stacksEndingIn, nodeAbove, walkRows, findBox */

const MOST_BOXES = 300000;
const OMITTED_NODE = { frame: OMITTED, inlined: 0 };
const PILE_ENDINGS = settings.sortsLines ? [" 1", ";"] : ["\u0001", "\u0002"];
const STATE_NUMBERS = { queued: 1, waiting: 2 }; // no state has the colour of running

// The stack's node in the row above `depth`, or null if there is none.
function nodeAbove({ isFlipped }, stack, depth) {
  if (!isFlipped) return depth < stack.node.depth ? ancestorAt(stack.node, depth + 1) : null;
  if (stack.isCut && depth === 0) return OMITTED_NODE;
  const fromStart = stack.node.depth - depth + (stack.isCut ? 1 : 0);
  return fromStart > 0 ? ancestorAt(stack.node, fromStart) : null;
}

function createBox(frame, caller, begin, end) {
  return {
    frame, caller, root: caller?.root, depth: caller ? caller.depth + 1 : 0, begin, end, isInlined: false,
    allCallees: null, callees: null, measuredFor: null, start: 0, total: 0, before: 0, running: 0, queued: 0, waiting: 0,
  };
}

// Those that have any width now.
function stacksOf({ root, begin, end }) {
  const stacks = [];
  for (const index of root.order.subarray(begin, end)) if (root.widths[index] > 0) stacks.push(root.layer.stacks[index]);
  return stacks;
}

const firstStackOf = ({ root, begin, end }) => root.layer.stacks[root.order.subarray(begin, end).find((index) => root.widths[index] > 0)];

// They lie between its callees.
function stacksEndingIn(box) {
  const edges = [{ end: box.begin }, ...(box.allCallees ??= findCallees(box)), { begin: box.end }];
  return edges.slice(1).flatMap(({ begin }, gap) => (edges[gap].end < begin ? stacksOf({ root: box.root, begin: edges[gap].end, end: begin }) : []));
}

const createPile = (frame, key) => ({ frame, key, members: [], inlined: 0 });

function addToPile(pile, stack, node) {
  pile.members.push(stack.index);
  if (node) pile.inlined += (stack.count + stack.before) * (node.inlined ? 1 : -1);
}

// Sorts as stack_partition.c does: the box's own stacks first, then by callee, with those that end
// in a callee apart from those that go on. Those with omitted callees come last.
function pileByName({ root, depth, begin, end }) {
  const [own, cut, byFrame, piles] = [createPile(null), createPile(null), new Map(), []];
  for (let place = begin; place < end; place++) {
    const stack = root.layer.stacks[root.order[place]];
    const node = nodeAbove(root, stack, depth);
    if (!node) {
      addToPile(stack.isCut && !root.isFlipped ? cut : own, stack, null);
      continue;
    }
    let pair = byFrame.get(node.frame);
    if (!pair) byFrame.set(node.frame, (pair = [null, null]));
    const goesOn = Number(stack.node.depth + Number(stack.isCut) > depth + 1);
    if (!pair[goesOn]) piles.push((pair[goesOn] = createPile(node.frame, node.frame.name + (node.frame.isThread ? "\u0003" : PILE_ENDINGS[goesOn]))));
    addToPile(pair[goesOn], stack, node);
  }
  return [own, ...piles.sort((a, b) => (a.key < b.key ? -1 : 1)), cut];
}

function pileInOrder({ root, depth, begin, end }) {
  const piles = [];
  for (let place = begin; place < end; place++) {
    const stack = root.layer.stacks[root.order[place]];
    const node = nodeAbove(root, stack, depth);
    if (piles.at(-1)?.frame !== (node?.frame ?? null)) piles.push(createPile(node?.frame ?? null));
    addToPile(piles.at(-1), stack, node);
  }
  return piles;
}

// Neighbours with the same callee share a box.
function findCallees(box) {
  const callees = [];
  let [place, open, inlined] = [box.begin, null, 0];
  for (const pile of settings.flamechart || box.end - box.begin === 1 ? pileInOrder(box) : pileByName(box)) {
    if (open?.frame !== pile.frame) {
      [open, inlined] = [pile.frame && createBox(pile.frame, box, place, place), 0];
      if (open) callees.push(open);
    }
    for (const index of pile.members) box.root.order[place++] = index;
    if (!open) continue;
    open.end = place;
    open.isInlined = (inlined += pile.inlined) > 0;
  }
  return callees;
}

function measure(box, start) {
  const { order, widths, befores, states } = box.root;
  let [running, queued, waiting, before] = [0, 0, 0, 0];
  for (let place = box.begin; place < box.end; place++) {
    const index = order[place];
    if (states[index] === 0) running += widths[index];
    else if (states[index] === STATE_NUMBERS.queued) queued += widths[index];
    else waiting += widths[index];
    before += befores[index];
  }
  box.start = start;
  box.total = running + queued + waiting;
  box.running = running;
  box.queued = queued;
  box.waiting = waiting;
  box.before = before;
}

function calleesOf(tree, box) {
  if (box.measuredFor === tree) return box.callees;
  const { order, widths } = box.root;
  let [place, start] = [box.begin, box.start];
  for (const callee of (box.allCallees ??= findCallees(box))) {
    while (place < callee.begin) start += widths[order[place++]];
    measure(callee, start);
    start += callee.total;
    place = callee.end;
  }
  box.measuredFor = tree;
  return (box.callees = box.allCallees.filter((callee) => callee.total > 0));
}

function createRoot(layer, name, isFlipped) {
  const root = createBox({ ...OMITTED, name }, null, 0, layer.stacks.length);
  const order = new Int32Array(layer.stacks.length).map((_, index) => index);
  const states = new Uint8Array(order.length).map((_, index) => STATE_NUMBERS[layer.stacks[index].group.state] ?? 0);
  return Object.assign(root, { root, layer, isFlipped, order, states });
}

function weighRoot(layer, name, isFlipped, fields) {
  const root = ((layer.roots ??= {})[name + isFlipped] ??= createRoot(layer, name, isFlipped));
  measure(Object.assign(root, fields), 0);
  return root;
}

// The earlier counts of the stacks that have none now. Only the file can tell that of one that is cut.
function countVanished({ nodes, stacks }, counts) {
  const isPresent = new Uint8Array(nodes.length);
  for (const { index, node, isCut } of stacks) if (!isCut && counts.now[index] > 0) isPresent[node.index] = 1;
  const hasVanished = (stack) => (stack.isCut ? stack.hasVanished : !isPresent[stack.node.index]);
  return counts.before.map((count, index) => (hasVanished(stacks[index]) ? count : 0));
}

// A stack that vanished is as wide as its earlier share.
function addVanished(tree) {
  const { layer, counts, all, whole, isFlipped } = tree;
  const [befores, scale] = [countVanished(layer, counts), all.total > 0 ? all.total / all.before : 1];
  const root = weighRoot(layer, "[vanished]", isFlipped, { hasVanished: true, befores, widths: befores.map((count) => count * scale) });
  if (!(root.total > 0)) return;
  root.start = whole > 0 ? whole + (whole + root.total) * settings.vanishedGap : 0;
  tree.roots.push(root);
  tree.extent = root.start + root.total;
}

// `whole` is what shares are of, and `extent` is where the last root ends.
function buildTree(layer, filters, fromLeaf) {
  const [counts, isFlipped] = [countStacks(layer, filters), fromLeaf !== Boolean(settings.reverse)];
  const all = weighRoot(layer, "all", isFlipped, { widths: counts.now, befores: counts.before });
  const whole = all.total > 0 ? Math.max(all.total, settings.total) : 0;
  const wholeBefore = all.total > 0 ? all.before * (whole / all.total) : all.before;
  const tree = { layer, counts, all, roots: [all], whole, wholeBefore, extent: whole, fromLeaf, isFlipped, omitted: 0, omittedBefore: 0 };
  for (const { index, isCut } of layer.stacks) {
    if (!isCut) continue;
    tree.omitted += counts.now[index];
    tree.omittedBefore += counts.before[index];
  }
  if (settings.drawsVanished) addVanished(tree);
  return tree;
}

// The boxes that `wants` accepts, row by row from `first`. `isPartial` if there were too many.
function walkRows(tree, first, wants) {
  const rows = [];
  let count = 0;
  let row = first.filter(wants);
  while (row.length > 0 && count < MOST_BOXES) {
    rows.push(row);
    count += row.length;
    const next = [];
    for (const box of row) for (const callee of calleesOf(tree, box)) if (wants(callee)) next.push(callee);
    row = next;
  }
  return { rows, isPartial: row.length > 0 };
}

// Follows a stack's frames from a root, as far as the tree has them and at most to `depth`.
function findBox(tree, root, stack, depth) {
  let box = root;
  while (box.depth < depth) {
    const frame = nodeAbove(tree, stack, box.depth)?.frame;
    const alike = calleesOf(tree, box).filter((callee) => callee.frame === frame);
    if (alike.length === 0) break;
    const holdsStack = ({ begin, end }) => root.order.subarray(begin, end).includes(stack.index);
    box = alike.length === 1 ? alike[0] : (alike.find(holdsStack) ?? alike[0]);
  }
  return box;
}
