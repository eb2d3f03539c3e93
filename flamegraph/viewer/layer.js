// Reads what layer.c embedded for one choice of blame and frames: the frames, a prefix tree of nodes,
// and the stacks that end at them.
/* global settings, graph, attributesOf, forEachRow */
/* exported LAYERS, openLayer, ancestorAt */

// The first is that of the still picture.
const LAYERS = [...graph.querySelectorAll("layer")].map((element) => {
  const { mode, frames } = attributesOf(element);
  return { element, mode, blames: mode === "blame", choice: frames };
});

// `jump` is a skip pointer to an ancestor, with which ancestorAt() takes logarithmic time.
function readNodes({ element, frames }) {
  const origins = [...element.querySelectorAll("origin")].map(attributesOf);
  const nodes = [{ index: 0, depth: 0, jump: null, parent: null, frame: null, inlined: 0, origins: null }];
  nodes[0].jump = nodes[0];
  forEachRow(element.querySelector("nodes"), (row) => {
    const parent = nodes[nodes.length - row[0]];
    const doubles = parent.depth - parent.jump.depth === parent.jump.depth - parent.jump.jump.depth;
    nodes.push({
      index: nodes.length,
      depth: parent.depth + 1,
      jump: doubles ? parent.jump.jump : parent,
      parent,
      frame: frames[row[1]],
      inlined: row[2] ?? 0,
      origins: row.length > 3 ? row.slice(3).map((place) => origins[place]) : null,
    });
  });
  return nodes;
}

function ancestorAt(node, depth) {
  while (node.depth > depth) node = node.jump.depth >= depth ? node.jump : node.parent;
  return node;
}

function readStacks({ element, nodes, groups }) {
  const stacks = [];
  forEachRow(element.querySelector("stacks"), (row) => stacks.push({
    index: stacks.length,
    node: nodes[row[0]],
    group: groups[row[1]],
    isCut: (row[2] & 1) !== 0,
    hasVanished: (row[2] & 2) !== 0,
    count: row[3],
    before: row[4] ?? 0,
  }));
  return stacks;
}

// The exact counts of functions, which a layer has if some of its stacks are cut.
function readTotals({ element, frames, groups }) {
  const [table, rows] = [element.querySelector("totals"), []];
  forEachRow(table, ([frame, group, total, self, before = 0]) => rows.push({ frame: frames[frame], group: groups[group], total, self, before }));
  return { rows, isComplete: table?.hasAttribute("isComplete") ?? true };
}

// Their names, the heaviest first.
function listThreads({ stacks }) {
  const counts = new Map();
  for (const { group, count } of stacks) {
    if (group.thread) counts.set(group.thread, (counts.get(group.thread) ?? 0) + count);
  }
  return [...counts.keys()].sort((a, b) => counts.get(b) - counts.get(a));
}

// The states that each mode keeps. One is offered if all of them occur, and some other does too.
function listModes({ groups }) {
  const present = new Set(groups.map((group) => group.state).filter(Boolean));
  const all = { cpu: ["running"], queued: ["queued"], runnable: ["running", "queued"], wait: ["waiting"] };
  const narrows = ([, states]) => settings.hasSwitches && states.length < present.size && states.every((state) => present.has(state));
  return { wall: null, ...Object.fromEntries(Object.entries(all).filter(narrows)) };
}

function readFrame(element, index) {
  const frame = { index, name: element.textContent };
  for (const name of ["class", "fill", "label", "rests", "module", "file", "line", "isThread"]) frame[name] = element.getAttribute(name);
  return frame;
}

// A layer is read when it is first shown.
function openLayer(layer) {
  if (layer.stacks) return layer;
  layer.frames = [...layer.element.querySelectorAll("frame")].map(readFrame);
  layer.groups = [...layer.element.querySelectorAll("group")].map(attributesOf);
  layer.nodes = readNodes(layer);
  layer.stacks = readStacks(layer);
  layer.totals = readTotals(layer);
  layer.threads = settings.hasSwitches ? listThreads(layer) : [];
  layer.modes = listModes(layer);
  return layer;
}
