// Reads what data.c embedded: frames, a prefix tree of nodes, and the stacks that end at them.
/* exported settings, allFrames, groups, nodes, stacks, threads, OMITTED, ancestorAt */
"use strict";

const graph = document.querySelector("graph");
const attributesOf = (element) => Object.fromEntries([...element.attributes].map((a) => [a.name, a.value]));
const numbers = [...graph.querySelector("settings").attributes].map((a) => [a.name, Number(a.value)]);
const settings = { ...Object.fromEntries(numbers), ...attributesOf(graph.querySelector("words")) };

const allFrames = [...graph.querySelectorAll("frame")].map((element) => ({
  ...attributesOf(element),
  name: element.textContent,
}));
// Stands for the frames that did not fit in the file.
const OMITTED = { name: "[omitted]", ...attributesOf(graph.querySelector("root")) };

const groups = [...graph.querySelectorAll("group")].map(attributesOf);
const nodes = readNodes();
const stacks = readStacks();
const threads = listThreads();

function readTable(tag) {
  const lines = graph.querySelector(tag).textContent.split("\n");
  return lines.filter((line) => line).map((line) => line.split(" ").map(Number));
}

// `jump` is a skip pointer to an ancestor, with which ancestorAt() takes logarithmic time.
function readNodes() {
  const all = [{ index: 0, depth: 0 }];
  all[0].jump = all[0];
  for (const [distance, frame, inlined = 0] of readTable("nodes")) {
    const parent = all[all.length - distance];
    const doubles = parent.depth - parent.jump.depth === parent.jump.depth - parent.jump.jump.depth;
    const jump = doubles ? parent.jump.jump : parent;
    all.push({ index: all.length, depth: parent.depth + 1, jump, parent, frame: allFrames[frame], inlined });
  }
  return all;
}

function ancestorAt(node, depth) {
  while (node.depth > depth) node = node.jump.depth >= depth ? node.jump : node.parent;
  return node;
}

function readStacks() {
  return readTable("stacks").map(([node, group, flags, count, before = 0], index) => ({
    index,
    node: nodes[node],
    group: groups[group],
    isCut: (flags & 1) !== 0,
    hasVanished: (flags & 2) !== 0,
    count,
    before,
  }));
}

// Their names, the heaviest first.
function listThreads() {
  const counts = new Map();
  for (const { group, count } of stacks) {
    if (group.thread) counts.set(group.thread, (counts.get(group.thread) ?? 0) + count);
  }
  return [...counts.keys()].sort((a, b) => counts.get(b) - counts.get(a));
}
