// Merges the chosen stacks into boxes, in units of samples. A box finds its callees only when they
// are wanted: merged from the other end, the whole tree can be far larger than the file.
/* global settings, stacks, OMITTED, ancestorAt */
/* exported buildTree, walkRows, findBox */

const MOST_BOXES = 300000;
const OMITTED_NODE = { frame: OMITTED, inlined: 0 };

const sum = (list, valueOf) => list.reduce((total, item) => total + valueOf(item), 0);

// The stack's node in the row above `depth`, or null if there is none.
function nodeAbove(tree, stack, depth) {
  if (!tree.isFlipped) return depth < stack.node.depth ? ancestorAt(stack.node, depth + 1) : null;
  if (stack.isCut && depth === 0) return OMITTED_NODE;
  const fromStart = stack.node.depth - depth + (stack.isCut ? 1 : 0);
  return fromStart > 0 ? ancestorAt(stack.node, fromStart) : null;
}

function createBox(frame, caller) {
  const depth = caller ? caller.depth + 1 : 0;
  const box = { frame, caller, depth, root: caller?.root, stacks: [], callees: null };
  return Object.assign(box, { start: 0, total: 0, before: 0, running: 0, queued: 0, waiting: 0, inlined: 0 });
}

// A stack that vanished is as wide as its earlier share.
const widthOf = (root, stack) => (root.hasVanished ? stack.before * root.scale : stack.count);

function addStack(box, stack, inlined) {
  const width = widthOf(box.root, stack);
  box.stacks.push(stack);
  box.total += width;
  box.before += stack.before;
  if (stack.group.state === "waiting") box.waiting += width;
  else if (stack.group.state === "queued") box.queued += width;
  else box.running += width; // or of no state, which has the same colour
  if (inlined) box.inlined += width;
}

// Sorts as stack_partition.c does: the box's own stacks first, then by callee, with those that end
// in a callee apart from those that go on. Those with omitted callees come last.
function sortStacks(tree, box) {
  const endings = settings.sortsLines ? [" 1", ";"] : ["\u0001", "\u0002"];
  const [own, cut, piles] = [[], [], new Map()];
  for (const stack of box.stacks) {
    const frame = nodeAbove(tree, stack, box.depth)?.frame;
    if (!frame) {
      (stack.isCut && !tree.isFlipped ? cut : own).push(stack);
      continue;
    }
    if (!piles.has(frame)) piles.set(frame, endings.map((ending) => ({ key: frame.name + ending, members: [] })));
    const goesOn = stack.node.depth + Number(stack.isCut) > box.depth + 1;
    piles.get(frame)[Number(goesOn)].members.push(stack);
  }
  const sorted = [...piles.values()].flat().sort((a, b) => (a.key < b.key ? -1 : 1));
  return own.concat(sorted.flatMap((pile) => pile.members), cut);
}

// Neighbours with the same callee share a box.
function findCallees(tree, box) {
  const callees = [];
  let start = box.start;
  let open = null;
  for (const stack of settings.flamechart ? box.stacks : sortStacks(tree, box)) {
    const node = nodeAbove(tree, stack, box.depth);
    if (!node) open = null;
    else if (open?.frame !== node.frame) callees.push((open = Object.assign(createBox(node.frame, box), { start })));
    if (open) addStack(open, stack, node.inlined);
    start += widthOf(box.root, stack);
  }
  return callees;
}

function calleesOf(tree, box) {
  box.callees ??= findCallees(tree, box).filter((callee) => callee.total > 0);
  return box.callees;
}

function createRoot(name, members, fields) {
  const root = Object.assign(createBox({ ...OMITTED, name }), fields);
  root.root = root;
  for (const stack of members) addStack(root, stack);
  return root;
}

// `whole` is what shares are of, and `extent` is where the last root ends.
function buildTree({ states, thread, fromLeaf }) {
  const chosen = stacks.filter(({ group }) => (!states || states.includes(group.state)) && (!thread || group.thread === thread));
  const all = createRoot("all", chosen);
  const whole = all.total > 0 ? Math.max(all.total, settings.total) : 0;
  const wholeBefore = all.total > 0 ? all.before * (whole / all.total) : all.before;
  const isFlipped = fromLeaf !== Boolean(settings.reverse);
  const tree = { all, roots: [all], whole, wholeBefore, extent: whole, fromLeaf, isFlipped };
  tree.omitted = sum(chosen, (stack) => (stack.isCut ? stack.count : 0));

  const gone = chosen.filter((stack) => stack.hasVanished);
  if (settings.drawsVanished && gone.length > 0) {
    const scale = all.total > 0 ? all.total / all.before : 1;
    const root = createRoot("[vanished]", gone, { hasVanished: true, scale });
    root.start = whole > 0 ? whole + (whole + root.total) * settings.vanishedGap : 0;
    tree.roots.push(root);
    tree.extent = root.start + root.total;
  }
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
    row = row.flatMap((box) => calleesOf(tree, box).filter(wants));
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
    box = alike.length === 1 ? alike[0] : (alike.find((callee) => callee.stacks.includes(stack)) ?? alike[0]);
  }
  return box;
}
