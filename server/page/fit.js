// Chooses the timeline and the selection where the URL names none.
/* global MINUTE, HOUR, sumOf, around, runnableOf, recentLoad */
/* exported fitTimeline, fitSelection */

const OPENING_LENGTH = 5 * MINUTE;

// Around the selection, or up to the store's last hour.
function fitTimeline({ from, to }, { now, first, last }) {
  if (from !== null) return around((from + to) / 2, Math.max(15 * MINUTE, 2 * (to - from)));
  const end = Math.abs(now - last) < 5 * MINUTE ? null : last;
  const length = (end ?? now) - first;
  return { span: [MINUTE, 5 * MINUTE, 15 * MINUTE].find((span) => span >= length) ?? HOUR, end };
}

// The last five minutes in sight of the target that was busiest at the end.
function fitSelection(view, timeline) {
  const { since, until, step, targets } = timeline;
  const work = (target) => sumOf(runnableOf(target));
  const recorded = targets.filter(({ name, cpu }) => [name, ""].includes(view.target) && cpu.some((value) => value !== null));
  const [target] = recorded.sort((a, b) => recentLoad(b, timeline) - recentLoad(a, timeline) || work(b) - work(a));
  if (!target) return {};
  const lastBucket = target.cpu.findLastIndex((value) => value !== null);
  const to = Math.ceil(Math.min(until, target.last, since + step * (lastBucket + 1)));
  return { target: target.name, from: Math.floor(Math.max(target.first, to - Math.max(OPENING_LENGTH, step))), to };
}
