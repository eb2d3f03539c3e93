// Names a box in the URL as "ROOT.KEY.DEPTH". The key comes from the names on the way to the box, so
// that it still holds in a picture of other samples.
/* global settings, ancestorAt, firstStackOf, findBox */
/* exported nameZoom, findZoom */

// From folded text, one path may be drawn in several places. The key is then a stack's position.
const keysByPosition = settings.flamechart || settings.sortsLines;

const mixHash = (hash, number) => Math.imul(hash ^ (hash >>> 15) ^ number, 0x01000193) >>> 0;

function hashName({ name }) {
  let hash = 1;
  for (let i = 0; i < name.length; i++) hash = mixHash(hash, name.charCodeAt(i));
  return hash;
}

function hashLayer({ frames, nodes }) {
  const [names, paths] = [Uint32Array.from(frames, hashName), new Uint32Array(nodes.length)];
  for (const { index, parent, frame } of nodes) if (parent) paths[index] = mixHash(paths[parent.index], names[frame.index]);
  return { names, paths };
}

// Of the stack's frames in the first rows, up to `depth`. Null if it has too few.
function keyOf({ layer, isFlipped }, stack, depth) {
  if (keysByPosition) return stack.index;
  const { names, paths } = (layer.hashes ??= hashLayer(layer));
  if (!isFlipped) return depth <= stack.node.depth ? paths[ancestorAt(stack.node, depth).index] : null;
  let [key, left] = stack.isCut && depth > 0 ? [1, depth - 1] : [0, depth];
  if (left > stack.node.depth) return null;
  for (let { node } = stack; left > 0; left--, node = node.parent) key = mixHash(key, names[node.frame.index]);
  return key;
}

function nameZoom(tree, box) {
  const stack = firstStackOf(box);
  return stack ? `${tree.roots.indexOf(box.root)}.${keyOf(tree, stack, box.depth)}.${box.depth}` : "";
}

// If the frame has no samples in this tree, its nearest caller that has some takes its place. A name
// that fits no stack is a garbled link, unless a page has redrawn the picture under it.
function findZoom(tree, text) {
  const [root, key, depth] = text.split(".").map(Number);
  const stack = text && (root === 0 || settings.drawsVanished) && tree.layer.stacks.find((each) => keyOf(tree, each, depth) === key);
  const box = stack && tree.roots[root] && findBox(tree, tree.roots[root], stack, depth);
  const hasLostZoom = stack ? box?.depth !== depth : text !== "" && !settings.hasSwitches;
  return { zoom: box?.total > 0 && (box.depth > 0 || tree.roots.length > 1) ? box : null, hasLostZoom };
}
