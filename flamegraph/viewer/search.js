// Which frames match a pattern, and how much of the profile goes through them.
/* global allFrames, nodes, walkRows, sum */
/* exported searchFrames, matchedCount, listMatches, isSurelyQuick */

// Throws a SyntaxError for a bad pattern.
function searchFrames(text) {
  const pattern = new RegExp(text);
  const matching = new Set(allFrames.filter((frame) => pattern.test(frame.name)));
  const isOnPath = new Uint8Array(nodes.length);
  for (const { index, parent, frame } of nodes.slice(1)) isOnPath[index] = isOnPath[parent.index] || matching.has(frame);
  return { frames: matching, hasStack: (stack) => isOnPath[stack.node.index] === 1 };
}

// A sample counts once, however many of its frames match.
function matchedCount(found, root, column) {
  return sum(root.stacks.filter(found.hasStack), (stack) => stack[column]);
}

// The matching boxes that stand on no other match, the widest first.
function listMatches(found, tree) {
  const matches = [];
  const { isPartial } = walkRows(tree, tree.roots, (box) => {
    if (!found.frames.has(box.frame)) return box.stacks.some(found.hasStack);
    matches.push(box);
    return false;
  });
  return { boxes: matches.sort((a, b) => b.total - a.total || a.start - b.start), isPartial };
}

// Groups and repeated repetition can make a regex backtrack for hours.
function isSurelyQuick(text) {
  const bare = text.replace(/\\./g, "x");
  const repeatsOnce = (branch) => branch.replace(/[^*+?{]/g, "").length <= 1;
  return text.length <= 200 && !bare.includes("(") && bare.replace(/\[[^\]]*\]/g, "x").split("|").every(repeatsOnce);
}
