// The details of a frame, as its tooltip gives them.
/* global settings, OMITTED, sum, nodeAbove, stacksOf, firstStackOf, stacksEndingIn, countFunctions, countChain */
/* exported percent, share, atLeast, counted, amount, signed, shortName, pointsOf, selfOf, originsOf, describeBox */

const LISTED_WAITS = 4;
const LISTED_ORIGINS = 3;
const LONGEST_SHORT_NAME = 60;
const NUMBER_FORMAT = new Intl.NumberFormat("en-US", { maximumFractionDigits: 2 });

const percent = (count, whole) => (whole > 0 ? (100 * count) / whole : 0);
const share = (count, whole) => `${percent(count, whole).toFixed(2)}%`;
const atLeast = (isBound) => (isBound ? "at least " : "");
const signed = (points) => `${points < 0 ? "" : "+"}${points.toFixed(2)}`;
const countOf = (box, stacks) => sum(stacks, ({ index }) => box.root.widths[index]);

// As profile/unit.c words them: each step's size and name, and the number below which it has a decimal.
const UNIT_STEPS = new Map([
  ["nanoseconds", [[1, "ns", 0], [1e3, "µs", 10], [1e6, "ms", 10], [1e9, "s", 100], [6e10, "min", 100, 2], [36e11, "h", 100, 2]]],
  ["bytes", ["B", "KiB", "MiB", "GiB", "TiB"].map((name, power) => [1024 ** power, name, power && 9.95])],
]);

// A step starts at `least` times its size, after rounding.
function scaled(value, steps) {
  const [size, name, decimalsBelow] = steps.findLast(([step, , , least = 1], i) => i === 0 || value >= least * step - steps[i - 1][0] / 2);
  return `${(value / size).toFixed(value / size < decimalsBelow ? 1 : 0)} ${name}`;
}

function counted(count) {
  if (UNIT_STEPS.has(settings.ownUnit)) return scaled(count * settings.factor, UNIT_STEPS.get(settings.ownUnit));
  const number = NUMBER_FORMAT.format(count * settings.factor);
  return `${number} ${settings.countName || settings.ownUnit || settings.unit + (number === "1" ? "" : "s")}`;
}

const amount = (count, whole) => `${counted(count)}, ${share(count, whole)}`;

function shortName({ name, label }) {
  const letters = [...(label ?? name)];
  return letters.length > LONGEST_SHORT_NAME ? `…${letters.slice(-LONGEST_SHORT_NAME).join("")}` : letters.join("");
}

// The change in share, in percentage points.
function pointsOf(tree, box) {
  const after = box.root.hasVanished ? 0 : box.total;
  const points = percent(after, tree.whole) - percent(box.before, tree.wholeBefore);
  return (Math.sign(points) * Math.round(100 * Math.abs(points))) / 100;
}

// The keys that `keysOf` gives for the box's stacks, with their counts, the heaviest first.
function tally(box, keysOf) {
  const counts = new Map();
  for (const stack of stacksOf(box)) {
    for (const key of keysOf(stack)) counts.set(key, (counts.get(key) ?? 0) + box.root.widths[stack.index]);
  }
  return [...counts].sort((a, b) => b[1] - a[1]);
}

function describeChange(tree, box, bound) {
  const { hasVanished } = box.root;
  return [
    `Before: ${bound}${amount(box.before, tree.wholeBefore)}`,
    `After: ${bound}${amount(hasVanished ? 0 : box.total, tree.whole)}`,
    `Change: ${signed(pointsOf(tree, box))} points${hasVanished ? ", in stacks that vanished" : ""}`,
  ];
}

function describeStates({ layer }, box) {
  const counts = new Map(tally(box, ({ group }) => [group.state ?? "unknown"]));
  if (counts.size === 0 || (counts.size === 1 && counts.has("unknown"))) return [];
  // Only a profile that tells queued threads from running ones can have any.
  const hasQueued = layer.groups.some((group) => group.state === "queued");
  const states = ["running", hasQueued && "queued", "waiting", layer.blames && counts.has("unknown") && "unknown"].filter(Boolean);
  const lines = [`${layer.blames ? "Holder: " : ""}${states.map((state) => `${share(counts.get(state) ?? 0, box.total)} ${state}`).join(", ")}`];

  const kinds = tally(box, ({ group }) => (group.wait ? [group.wait] : []));
  const rest = kinds.splice(LISTED_WAITS);
  if (rest.length > 0) kinds.push(["other", sum(rest, ([, count]) => count)]);
  const parts = kinds.map(([kind, count]) => `${kind} ${percent(count, box.waiting).toFixed(0)}%`);
  return parts.length > 0 ? [...lines, `${layer.blames ? "Holder waits" : "Waits"}: ${parts.join(", ")}`] : lines;
}

// Time in the frame's own code, so from the leaf only the first row has any.
function selfOf(tree, box) {
  return tree.fromLeaf ? box.total * (box.depth === 1) : countOf(box, stacksEndingIn(box).filter((stack) => !stack.isCut));
}

function describeFromRoot(tree, box, bound) {
  return [`Total: ${bound}${amount(box.total, tree.whole)}`, `Self: ${bound}${amount(selfOf(tree, box), tree.whole)}`];
}

// Widths are the leaf's self time. Its total, which `report --callers` goes by, may favour another caller.
function describeFromLeaf(tree, box, bound) {
  let leaf = box;
  while (leaf.depth > 1) leaf = leaf.caller;
  if (leaf.depth === 0 || leaf.frame === OMITTED) return [`Total: ${amount(box.total, tree.whole)}`];
  const [row, whose] = [countFunctions(tree)[leaf.frame.index], box === leaf ? "" : ` of ${shortName(leaf.frame)} from here`];
  const [total, isExact] = box === leaf ? [row.total, row.isExact] : [countChain(tree, box), tree.omitted === 0];
  return [`Total${whose}: ${atLeast(!isExact)}${amount(total, tree.whole)}`, `Self${whose}: ${bound}${amount(box.total, tree.whole)}`];
}

function describeCounts(tree, box, bound) {
  const lines = (tree.fromLeaf ? describeFromLeaf : describeFromRoot)(tree, box, bound);
  const omitted = tree.isFlipped ? 0 : countOf(box, stacksEndingIn(box).filter((stack) => stack.isCut));
  if (omitted > 0) lines.push(`In omitted ${tree.fromLeaf ? "callers" : "callees"}: ${amount(omitted, tree.whole)}`);
  return [...lines, ...describeStates(tree, box)];
}

// Its modules and sources, as texts. There are several if functions of one name are in this box.
function originsOf(tree, box) {
  const originsIn = (stack) => nodeAbove(tree, stack, box.depth - 1).origins;
  const origins = box.depth > 0 && originsIn(firstStackOf(box)) ? tally(box, (stack) => originsIn(stack) ?? []).map(([origin]) => origin) : [box.frame];
  const list = (textOf) => {
    const texts = [...new Set(origins.map(textOf).filter(Boolean))];
    return texts.slice(0, LISTED_ORIGINS).join(", ") + (texts.length > LISTED_ORIGINS ? " and others" : "");
  };
  return { module: list(({ module }) => module), source: list(({ file, line }) => file && `${file}${line ? `:${line}` : ""}`) };
}

// The first line is its name.
function describeBox(tree, box) {
  const [{ name }, { module, source }] = [box.frame, originsOf(tree, box)];
  const bound = atLeast(tree.isFlipped && tree.omitted > 0 && box.depth > 0 && !firstStackOf(box).isCut);
  const heading = settings.nameType ? `${settings.nameType} ${name}` : name;
  const lines = [heading, ...(settings.isDifferential ? describeChange : describeCounts)(tree, box, bound)];
  if (module) lines.push(`Module: ${module}`);
  if (source) lines.push(`Source: ${source}`);
  if (box.isInlined) lines.push("Inlined");
  return lines;
}
