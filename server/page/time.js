// Times as people read and type them, in the browser's zone. A time is milliseconds since 1970.
/* exported SECOND, MINUTE, HOUR, DAY, formatTime, formatForFile, formatRange, formatZone, parseTime, ticksBetween */

const SECOND = 1000;
const MINUTE = 60 * SECOND;
const HOUR = 60 * MINUTE;
const DAY = 24 * HOUR;
const UNITS = { ms: 1, s: SECOND, m: MINUTE, h: HOUR, d: DAY };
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

// Date() would take 30 February, or an hour that summer time skips, for some other time.
function exactTime(day, clock) {
  const time = new Date(`${day}T${clock}`).getTime();
  return time >= 0 && formatTime(time) === `${day} ${clock}` ? time : null;
}

// Gives { time, length }, where "03:12" is a minute long, or null. A time of day without a date
// is the past one that is closest to `near`.
function parseTime(text, near, now) {
  const ago = /^(\d+(?:\.\d+)?) ?(ms|s|m|h|d)(?: ago)?$/.exec(text === "now" ? "0s" : text);
  if (ago) {
    const time = Math.round(now - ago[1] * UNITS[ago[2]]);
    return time >= 0 ? { time, length: 1 } : null;
  }
  const match = /^(\d{4}-\d\d-\d\d)?(?:(?:^|[ T]+)(\d\d?:\d\d)(:\d\d)?)?$/.exec(text);
  if (!match || text === "") return null;
  const [, day, minute, second] = match;
  const clock = (minute ?? "00:00").padStart(5, "0") + (second ?? ":00");
  const days = day ? [day] : [-1, 0, 1].map((count) => formatTime(Math.min(near, now) + count * DAY).slice(0, 10));
  const times = days.map((each) => exactTime(each, clock)).filter((time) => time !== null && (day || time <= now));
  times.sort((a, b) => Math.abs(a - near) - Math.abs(b - near));
  return times.length > 0 ? { time: times[0], length: second ? 1 : minute ? MINUTE : DAY } : null;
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
