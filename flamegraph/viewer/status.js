// The status line: what is shown, zoomed to and matched.
/* global settings, LAYERS, share, atLeast, counted, amount, shortName, selfOf, originsOf, countMatches */
/* exported describeRange, describeView */

// From the start of the recording, as --since and --until take them.
const describeRange = (range) => range.map((time) => `+${Number((settings.origin + time).toFixed(3))}s`).join(" to ");

function describeZoom(tree, zoom) {
  const name = shortName(zoom.frame);
  if (zoom.root.hasVanished) return `Zoomed to ${name}, in stacks that vanished: ${amount(zoom.before, tree.wholeBefore)} before.`;
  const { module, source } = originsOf(tree, zoom);
  const other = settings.isDifferential ? `${share(zoom.before, tree.wholeBefore)} before` : !tree.fromLeaf && `self ${share(selfOf(tree, zoom), tree.whole)}`;
  return `Zoomed to ${name}: ${[amount(zoom.total, tree.whole), other, module, source].filter(Boolean).join("; ")}.`;
}

function describeMatches(tree, found) {
  const figures = (now, before, isExact) =>
    atLeast(!isExact) + amount(now, tree.whole) + (settings.isDifferential ? `; before, ${atLeast(!isExact)}${amount(before, tree.wholeBefore)}` : "");
  const { now, before, isExact, named } = countMatches(found, tree);
  const text = `Matched ${figures(now, before, isExact)}`;
  return named ? `${text} · ${shortName(named.frame)} alone has ${figures(named.total, named.before, named.isExact)}` : text;
}

function describeWhole(tree) {
  const text = `Showing ${counted(tree.all.total)}.`;
  return tree.omitted > 0 ? `${text} Narrow frames were omitted from ${share(tree.omitted, tree.all.total)} of all ${settings.ownUnit ?? `${settings.unit}s`}.` : text;
}

function describeView({ tree, zoom, hasLostZoom, found, matches, problem, scene }) {
  const place = matches?.boxes.indexOf(zoom) ?? -1;
  const parts = [
    tree.layer.blames !== LAYERS[0].blames && `Waits for locks, under the ${tree.layer.blames ? "holders'" : "waiters'"} stacks`,
    tree.counts.range && describeRange(tree.counts.range),
    problem || (found && describeMatches(tree, found)),
    tree.extent === 0 ? "No samples in this view." : hasLostZoom && "The frame that you zoomed to has no samples here.",
    zoom ? describeZoom(tree, zoom) : tree.extent > 0 && !found && !problem && describeWhole(tree),
    place >= 0 && `match ${place + 1} of ${atLeast(matches.isPartial)}${matches.boxes.length}`,
    scene.isPartial && "Zoom in to see deeper rows.",
  ];
  return parts.filter(Boolean).join(" · ");
}
