// Which functions match a search, and how much of the profile goes through them.
/* global walkRows, countFunctions, markPaths, countMarked */
/* exported findLiteral, findPattern, holdsMatch, countMatches, listMatches, isSurelyQuick */

const FIRST_LISTED_SHARE = 1 / 1000;
const FEW_BOXES = 300;

function findFrames(layer, text, accepts) {
  const frames = layer.frames.filter((frame) => !frame.isThread && accepts(frame));
  const isMatch = new Uint8Array(layer.frames.length);
  for (const { index } of frames) isMatch[index] = 1;
  const has = (frame) => isMatch[frame.index] === 1;
  return { text, frames, has, marks: markPaths(layer, (node) => has(node.frame)) };
}

// Names are full of the signs of regexes, so text that is part of a name or a label is taken as it is.
// So is a word in brackets, which as a regex would match nearly everything. Gives null for other text.
function findLiteral(layer, text) {
  const part = text.replace(/^…(?=.)|(?<=.)…$/g, ""); // of a label that was cut short
  const found = findFrames(layer, text, ({ name, label }) => name.includes(part) || label?.includes(part));
  return found.frames.length > 0 || /^\[[a-z ]{3,}\]$/.test(text) ? found : null;
}

// Throws a SyntaxError for a bad pattern.
function findPattern(layer, text) {
  const pattern = new RegExp(text);
  return findFrames(layer, text, ({ name }) => pattern.test(name));
}

function holdsMatch(found, { root, begin, end }) {
  for (let place = begin; place < end; place++) {
    if (found.marks[root.order[place]] && root.widths[root.order[place]] > 0) return true;
  }
  return false;
}

// A sample counts once, however many of its frames match. Where stacks are cut, each function's total
// is known but not how they overlap, so the count of several is a lower bound. `named` is the row of
// the function that is most likely meant, if the count may not be its own.
function countMatches(found, tree) {
  const { layer, counts } = tree;
  const all = countFunctions(tree);
  const rows = found.frames.map(({ index }) => all[index]).filter((row) => row.total + row.before > 0);
  const most = (key, column) => rows.reduce((count, row) => Math.max(count, row[key]), countMarked(found.marks, column));
  const hidesFrames = layer.stacks.some(({ index, isCut }) => isCut && !found.marks[index] && counts.now[index] + counts.before[index] > 0);
  const areKnown = layer.totals.isComplete && !counts.range && (rows.length === 1 || rows.every((row) => row.hidden < 1e-6));
  const isExact = !hidesFrames || areKnown;
  const heaviest = rows.reduce((best, row) => (row.total > best.total ? row : best), rows[0]);
  const named = rows.find((row) => row.frame.name === found.text) ?? (isExact ? null : heaviest);
  return { now: most("total", counts.now), before: most("before", counts.before), isExact, named: rows.length > 1 || !isExact ? named : null };
}

// The matching boxes that stand on no other match, the widest first. Very narrow ones are looked for
// only if that is quick, or if there are no others.
function listMatches(found, tree, least = tree.extent * FIRST_LISTED_SHARE) {
  const boxes = [];
  let skipsSome = false;
  const { rows, isPartial } = walkRows(tree, tree.roots, (box) => {
    if (found.has(box.frame)) boxes.push(box);
    else if (holdsMatch(found, box)) return box.total >= least || !(skipsSome = true);
    return false;
  });
  if (skipsSome && (boxes.length === 0 || rows.flat().length < FEW_BOXES)) return listMatches(found, tree, least / 8);
  return { boxes: boxes.sort((a, b) => b.total - a.total || a.start - b.start), isPartial: isPartial || skipsSome };
}

// Groups and repeated repetition can make a regex backtrack for hours.
function isSurelyQuick(text) {
  const bare = text.replace(/\\./g, "x");
  const repeatsOnce = (branch) => branch.replace(/[^*+?{]/g, "").length <= 1;
  return text.length <= 200 && !bare.includes("(") && bare.replace(/\[[^\]]*\]/g, "x").split("|").every(repeatsOnce);
}
