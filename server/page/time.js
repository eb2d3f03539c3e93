// Times as people read them, in the browser's zone. A time is milliseconds since 1970.
/* exported SECOND, MINUTE, HOUR, DAY, formatTime, formatForFile, formatRange, formatZone, toLocal, ticksBetween */

const SECOND = 1000;
const MINUTE = 60 * SECOND;
const HOUR = 60 * MINUTE;
const DAY = 24 * HOUR;
const TICK_STEPS = [
  ...[SECOND, MINUTE].flatMap((unit) => [1, 2, 5, 10, 15, 30].map((count) => count * unit)),
  ...[1, 2, 3, 6, 12].map((count) => count * HOUR),
];

// The time that a clock in UTC shows as ours shows `time`, and back.
const toLocal = (time) => time - new Date(time).getTimezoneOffset() * MINUTE;
const fromLocal = (local) => new Date(new Date(local).toISOString().slice(0, -1)).getTime();

const formatTime = (time) => new Date(toLocal(time)).toISOString().slice(0, 19).replace("T", " ");
const formatForFile = (time) => formatTime(time).replaceAll(":", "").replace(" ", "-");

function formatRange(since, until) {
  const [start, end] = [since, until].map(formatTime);
  if (start === end) return start;
  return `${start} to ${start.slice(0, 10) === end.slice(0, 10) ? end.slice(11) : end}`;
}

function formatZone(since, until) {
  const format = new Intl.DateTimeFormat("en", { timeZoneName: "shortOffset" });
  const offsetAt = (time) => format.formatToParts(time).at(-1).value.replace("GMT", "UTC");
  const offsets = [...new Set([since, until].map(offsetAt))].join(", then ");
  const { timeZone } = format.resolvedOptions();
  return timeZone === "UTC" ? timeZone : `${timeZone} (${offsets})`;
}

function tickLabel(time, step) {
  const text = formatTime(time);
  if (step >= DAY || text.endsWith("00:00:00")) return new Date(time).toLocaleDateString("en", { month: "short", day: "numeric" });
  return text.slice(11, step < MINUTE ? 19 : 16);
}

// At most about `most` round local times, as { time, label }.
function ticksBetween(since, until, most) {
  const least = (until - since) / most;
  const step = TICK_STEPS.find((each) => each >= least) ?? Math.ceil(least / DAY) * DAY;
  const times = new Set();
  // Steps of an hour or less ignore the calendar, so that an hour that comes twice has its ticks.
  const [start, toTime] = step > HOUR ? [toLocal(since), fromLocal] : [toLocal(since), (local) => local - toLocal(since) + since];
  for (let local = Math.ceil(start / step) * step; toTime(local) <= until; local += step) times.add(toTime(local));
  return [...times].map((time) => ({ time, label: tickLabel(time, step) }));
}
