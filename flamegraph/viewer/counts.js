// How much each stack counts, under the chosen states, thread and range of time.
/* global settings, graph, forEachRow */
/* exported countStacks */

let runs = null;

function readColumns(table, count) {
  const columns = Array.from({ length: count }, () => []);
  forEachRow(table, (row) => row.forEach((value, column) => columns[column].push(value)));
  return columns;
}

// `range` is in seconds from the picture's start.
function countRange(layer, range) {
  const [starts, lengths, counts] = (runs ??= readColumns(graph.querySelector("runs"), 3));
  const [places] = (layer.runStacks ??= readColumns(layer.element.querySelector("runStacks"), 1));
  const [from, to] = range.map((time) => time / settings.grain);
  const inRange = new Float64Array(layer.stacks.length);
  places.forEach((place, run) => {
    const overlap = Math.min(to, starts[run] + lengths[run]) - Math.max(from, starts[run]);
    if (place > 0 && overlap > 1e-6) inRange[place - 1] += (counts[run] * overlap) / lengths[run];
  });
  return inRange;
}

// Gives the counts now and before, by stack, and the groups that are kept.
function countStacks(layer, { states, thread, range }) {
  const keeps = (group) => (!states || states.includes(group.state)) && (!thread || group.thread === thread);
  const groups = new Set(layer.groups.filter(keeps));
  const inRange = range && countRange(layer, range);
  const [now, before] = [0, 0].map(() => new Float64Array(layer.stacks.length));
  for (const stack of layer.stacks) {
    if (!groups.has(stack.group)) continue;
    now[stack.index] = inRange ? inRange[stack.index] : stack.count;
    before[stack.index] = stack.before;
  }
  return { now, before, groups, range };
}
