// Reads a time as the command line does, but in the browser's zone. It also reads every form in which
// the page, the daemon's log, the journal and the store write one.
/* global SECOND, MINUTE, HOUR, DAY, toLocal */
/* exported parseTime, parseRange */

const UNITS = { ms: 1, s: SECOND, m: MINUTE, h: HOUR, d: DAY };
const MONTHS = ["jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec"];
const DATE_FORM = /(?<year>\d{4})-(?<month>\d\d?)-(?<day>\d\d?)|(?<monthName>[a-z]{3}) +(?<dayOfMonth>\d\d?)/;
const CLOCK_FORM = /(?<hour>\d\d?):(?<minute>\d\d?)(?::(?<second>\d\d?(?:\.\d+)?))?/;
const ZONE_FORM = / ?(?<zone>z|utc|(?:utc)?(?<sign>[+-])(?<zoneHour>\d\d?)(?::?(?<zoneMinute>\d\d))?)/;
const WRITTEN_FORM = new RegExp(`^(?:${DATE_FORM.source})?(?:(?:^|[ t]+)${CLOCK_FORM.source})?(?:${ZONE_FORM.source})?$`, "i");
const NOT_A_TIME = "Type a time such as 03:12, 2026-03-01 03:12:10, or 10m for ten minutes ago.";

// Drops what follows a time in a line of the log or on the page, and spells out that of a file's name.
const bareTime = (text) => text.trim().replace(/ · .*|(?<=\d:\d\d[\dZ:+-]*) (?!to |UTC)[a-z]\S* .*/i, "").replace(/(?<=-\d\d)[-/](\d\d)(\d\d)(\d\d)/, " $1:$2:$3");

// The days that it may be on, as [year, month from 0, day]. With no date, they are around each of `times`.
function listDays({ year, month, day, monthName, dayOfMonth }, times) {
  if (year) return [[Number(year), month - 1, Number(day)]];
  const dates = times.flatMap((time) => [-2, -1, 0, 1].map((count) => new Date(time + count * (monthName ? 365 : 1) * DAY)));
  if (monthName) return dates.map((date) => [date.getUTCFullYear(), MONTHS.indexOf(monthName.toLowerCase()), Number(dayOfMonth)]);
  return dates.map((date) => [date.getUTCFullYear(), date.getUTCMonth(), date.getUTCDate()]);
}

// The times at which clocks show it on that day: none or two around a change of summer time.
function listReadings({ hour = 0, minute = 0, second = 0, zone, sign = "+", zoneHour = 0, zoneMinute = 0 }, [year, month, day]) {
  const midnight = new Date(Date.UTC(year, month, day));
  if (midnight.getUTCMonth() !== month || hour > 23 || minute > 59 || second >= 61) return [];
  const local = midnight.getTime() + hour * HOUR + minute * MINUTE + Math.round(second * SECOND);
  if (zone) return [local - Number(`${sign}1`) * (zoneHour * HOUR + zoneMinute * MINUTE)];
  return [local - DAY, local + DAY].map((near) => local + near - toLocal(near)).filter((time) => toLocal(time) === local);
}

// A range may cross midnight, but an end that is a little before the start is a slip, not tomorrow.
function chooseBeside(times, { time: other, side }) {
  const dayOf = (time) => Math.floor(toLocal(time) / DAY);
  const fits = (time) => side * (time - other) >= 0 && (dayOf(time) === dayOf(other) || Math.abs(time - other) <= DAY / 2);
  return times.sort((a, b) => fits(b) - fits(a) || Math.abs(a - other) - Math.abs(b - other))[0];
}

function parseWritten(written, { now, first, last }, near) {
  const length = written.second ? 1 : written.minute ? MINUTE : DAY;
  const times = [...new Set(listDays(written, [now, last ?? now, near?.time ?? now]).flatMap((day) => listReadings(written, day)))];
  if (times.length === 0) throw new Error("The calendar or the local clock has no such time.");
  if (near) return { time: chooseBeside(times, near), length };
  const past = times.filter((time) => written.year || time <= now).sort((a, b) => b - a);
  // The window that is open now is as good as held.
  const held = past.filter((time) => time + length > first && time < last + MINUTE);
  const likely = held.length > 0 ? held : past;
  if (written.year && likely.length > 1) throw new Error("That time comes twice, as clocks go back. Add its offset, such as +0200.");
  return { time: likely[0], length };
}

// Gives { time, length }, where "03:12" is a minute long, or throws a sentence. A time without a date
// is just after `near.time`, or before it if `near.side` is -1. If there is no `near`, it is the latest
// that the store holds, or failing that the latest that has passed.
function parseTime(text, store, near) {
  const bare = bareTime(text);
  const ago = /^(\d*\.?\d+) ?(ms|s|m|h|d)?(?: ago)?$/.exec(bare === "now" ? "0" : bare);
  const written = WRITTEN_FORM.exec(bare)?.groups;
  let parsed = null;
  if (ago) parsed = { time: Math.round(store.now - ago[1] * UNITS[ago[2] ?? "s"]), length: 1 };
  else if (/^@\d+(\.\d+)?$/.test(bare)) parsed = { time: Math.round(bare.slice(1) * SECOND), length: 1 };
  else if (written?.year || written?.monthName || written?.hour) parsed = parseWritten(written, store, near);
  if (!(parsed?.time > 0 && parsed.time < Date.UTC(2200, 0))) throw new Error(NOT_A_TIME);
  return parsed;
}

// Gives [from, to] for one time, or for two with "to" or ".." between them. A zone at the end is of both.
function parseRange(text, store) {
  const [start, end, ...rest] = bareTime(text).split(/ to |\.\./);
  if (rest.length > 0) throw new Error(NOT_A_TIME);
  if (start === "" && end && store.first) return parseRange(`@${store.first / SECOND}..@${parseTime(end, store).time / SECOND}`, store);
  const [startZone, endZone] = [start, end ?? ""].map((part) => WRITTEN_FORM.exec(part.trim())?.groups.zone);
  const { time, length } = parseTime(endZone && !startZone && start.includes(":") ? `${start} ${endZone}` : start, store);
  const to = end === undefined ? time + length : parseTime(end || "now", store, { time, side: 1 }).time;
  if (to < time) throw new Error("The end is before the start.");
  return [time, Math.max(to, time + 1)];
}
