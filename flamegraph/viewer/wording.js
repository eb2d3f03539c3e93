// The text of tooltips and of the status line.
/* global settings, groups, nodeAbove, sum, matchedCount */
/* exported describeBox, describeTree, describeMatches */

const LISTED_WAITS = 4;
// Only a profile that tells queued threads from running ones can have any.
const STATES = ["running", "queued", "waiting"].filter((state) => state !== "queued" || groups.some((group) => group.state === state));

const percent = (count, whole) => (whole > 0 ? (100 * count) / whole : 0);
const share = (count, whole) => `${percent(count, whole).toFixed(2)}%`;
const atLeast = (isBound) => (isBound ? "at least " : "");
const countOf = (list) => sum(list, (stack) => stack.count);

function counted(count) {
  const number = (count * settings.factor).toLocaleString("en-US", { maximumFractionDigits: 2 });
  return `${number} ${settings.countName || settings.unit + (number === "1" ? "" : "s")}`;
}

const amount = (count, whole) => `${counted(count)}, ${share(count, whole)}`;

// The change in share, in percentage points.
function pointsOf(tree, box) {
  const after = box.root.hasVanished ? 0 : box.total;
  const points = percent(after, tree.whole) - percent(box.before, tree.wholeBefore);
  return (Math.sign(points) * Math.round(100 * Math.abs(points))) / 100;
}

function describeChange(tree, box, bound) {
  const { hasVanished } = box.root;
  const points = pointsOf(tree, box);
  return [
    `Before: ${bound}${amount(box.before, tree.wholeBefore)}`,
    `After: ${bound}${amount(hasVanished ? 0 : box.total, tree.whole)}`,
    `Change: ${points < 0 ? "" : "+"}${points.toFixed(2)} points${hasVanished ? ", in stacks that vanished" : ""}`,
  ];
}

function describeStates(box) {
  const countIn = (state) => countOf(box.stacks.filter((stack) => stack.group.state === state));
  if (sum(STATES, countIn) === 0) return [];
  const blames = settings.mode === "blame";
  const shares = STATES.map((state) => `${share(countIn(state), box.total)} ${state}`);
  if (blames && countIn(undefined) > 0) shares.push(`${share(countIn(undefined), box.total)} unknown`);
  const lines = [`${blames ? "Holder: " : ""}${shares.join(", ")}`];

  const waits = new Map();
  for (const { group, count } of box.stacks) {
    if (group.wait) waits.set(group.wait, (waits.get(group.wait) ?? 0) + count);
  }
  const kinds = [...waits].sort((a, b) => b[1] - a[1]);
  const rest = kinds.splice(LISTED_WAITS);
  if (rest.length > 0) kinds.push(["other", sum(rest, ([, count]) => count)]);
  const parts = kinds.map(([kind, count]) => `${kind} ${percent(count, box.waiting).toFixed(0)}%`);
  return parts.length > 0 ? [...lines, `${blames ? "Holder waits" : "Waits"}: ${parts.join(", ")}`] : lines;
}

// Self is time in the frame's own code, so from the leaf only the first row has any.
function describeCounts(tree, box, bound) {
  const ending = box.stacks.filter((stack) => !nodeAbove(tree, stack, box.depth));
  const omitted = tree.isFlipped ? 0 : countOf(ending.filter((stack) => stack.isCut));
  const self = tree.fromLeaf ? (box.depth === 1 ? box.total : 0) : countOf(ending.filter((stack) => !stack.isCut));
  const lines = [`Total: ${bound}${amount(box.total, tree.whole)}`, `Self: ${bound}${amount(self, tree.whole)}`];
  if (omitted > 0) lines.push(`In omitted ${tree.fromLeaf ? "callers" : "callees"}: ${amount(omitted, tree.whole)}`);
  return [...lines, ...describeStates(box)];
}

function describeBox(tree, box) {
  const { name, module, file, line } = box.frame;
  const bound = atLeast(tree.isFlipped && tree.omitted > 0 && box.depth > 0 && !box.stacks[0].isCut);
  const heading = settings.nameType ? `${settings.nameType} ${name}` : name;
  const lines = [heading, ...(settings.isDifferential ? describeChange : describeCounts)(tree, box, bound)];
  if (module) lines.push(`Module: ${module}`);
  if (file) lines.push(`Source: ${file}${line ? `:${line}` : ""}`);
  if (box.inlined > box.total / 2) lines.push("Inlined");
  return lines.join("\n");
}

function describeTree(tree, zoom) {
  if (tree.extent === 0) return "No samples in this view.";
  let text = `Showing ${counted(tree.all.total)}.`;
  if (zoom?.root.hasVanished) text = "Zoomed to stacks that vanished.";
  else if (zoom) text = `Zoomed to ${amount(zoom.total, tree.whole)}.`;
  if (tree.omitted > 0) text += ` Narrow frames were omitted from ${share(tree.omitted, tree.all.total)} of all ${settings.unit}s.`;
  return text;
}

function describeMatches(tree, found) {
  const [all, vanished] = tree.roots;
  const matched = (root, column, whole) => {
    const mayHideMore = root.stacks.some((stack) => stack.isCut && stack[column] > 0 && !found.hasStack(stack));
    return atLeast(mayHideMore) + amount(matchedCount(found, root, column), whole);
  };
  const text = `Matched ${matched(all, "count", tree.whole)}`;
  return vanished ? `${text}; in stacks that vanished, ${matched(vanished, "before", tree.wholeBefore)}` : text;
}
