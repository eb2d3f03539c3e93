// Asks the server, and words the same question for a shell. URLs are relative, for proxies' sake.
/* global formatForFile */
/* exported NO_ANSWER, fetchText, fetchTimeline, requestsFor */

const NO_ANSWER = "The server does not answer.";

const stamp = (time) => `@${(Math.max(time, 1) / 1000).toFixed(3)}`;

// Fails with a sentence for the user.
async function fetchText(url, signal) {
  let response, text;
  try {
    // fetch() refuses a URL with a password. The page's base may have one, but its location has none.
    response = await fetch(new URL(url, location.origin + location.pathname), { signal });
    text = await response.text();
  } catch {
    throw new Error(NO_ANSWER);
  }
  if (response.ok) return text;
  // The server's errors are plain text. Any other is a proxy's.
  const isOurs = response.headers.get("Content-Type")?.startsWith("text/plain");
  throw new Error(isOurs ? text.trim() : `${NO_ANSWER} (HTTP ${response.status})`);
}

// The present is left to the server, whose clock may differ from ours.
async function fetchTimeline({ span, end }, points, signal) {
  const range = end === null ? { since: `${span}ms`, until: "now" } : { since: stamp(end - span), until: stamp(end) };
  return JSON.parse(await fetchText(`api/timeline?${new URLSearchParams({ ...range, points })}`, signal));
}

// A control character would act on the terminal that it is pasted into, even between quotes.
function quoteForShell(word) {
  if (/^[\w@.:/+-]+$/.test(word)) return word;
  const escape = (character) => `'$'${encodeURIComponent(character).replaceAll("%", "\\x")}''`;
  return `'${word.replaceAll("'", "'\\''").replace(/\p{C}/gu, escape)}'`;
}

// Each parameter has the name of an option.
function commandLine(command, query) {
  const options = [...query].map(([key, value]) => (key === "threads" ? "--threads" : `--${key} ${quoteForShell(value)}`));
  return `stacktap ${command} DIR ${options.join(" ")} -o ${command}.svg`;
}

// U+FFFD stands for bytes that could not be shown.
const exactPattern = (name) => `^${name.replace(/[.[(){*+?|^$\\]/g, "\\$&").replaceAll("\ufffd", ".{1,3}")}$`;

function filtersOf({ target, mode, thread, frames, threads, focus }) {
  return {
    ...(target && { process: target }),
    ...(mode !== "wall" && { mode }),
    ...(thread && { thread: exactPattern(thread) }),
    ...(frames !== "mixed" && { frames }),
    ...(threads && { threads: 1 }),
    ...(focus && { focus }),
  };
}

// A range ends with the last window that there is, so that a later download has no more than the
// graph. `content` changes when a window comes into the range, or is deleted from it.
function pinRange(from, to, targets) {
  const extents = targets.filter(({ first, last }) => last > from && first < to).map(({ first, last }) => [Math.max(first, from), Math.min(last, to)]);
  const end = extents.length > 0 ? Math.max(...extents.map(([, last]) => last)) : to;
  return { since: stamp(from), until: stamp(end), content: extents };
}

// All that is asked of the server for a selection. `key` differs whenever the answers would.
function requestsFor(view, { targets }) {
  const named = targets.filter(({ name }) => name === view.target);
  const [own, base] = [[view.from, view.to], [view.baseFrom, view.baseTo]].map((range) => pinRange(...range, named.length > 0 ? named : targets));
  const plain = new URLSearchParams({ since: own.since, until: own.until, ...filtersOf(view) });
  const stem = [view.target || "all", formatForFile(view.from), "to", formatForFile(view.to).slice(-6), view.mode].join("-");
  if (view.baseFrom === null) {
    const profile = { url: `profile.pb.gz?${plain}&attachment=0`, fileName: `${stem}.pb.gz` };
    const picture = { url: `flamegraph.svg?${plain}`, fileName: `${stem}.svg` };
    return { picture, profile, command: commandLine("flamegraph", plain), key: `${plain} ${own.content}` };
  }
  const query = new URLSearchParams({ before: `${base.since}..${base.until}`, after: `${own.since}..${own.until}`, ...filtersOf(view) });
  const picture = { url: `diff.svg?${query}`, fileName: `${stem}-diff.svg` };
  const changes = { url: `diff?${query}`, fileName: `${stem}-diff.txt` };
  return { picture, changes, command: commandLine("diff", query), key: `${query} ${own.content} ${base.content}` };
}
