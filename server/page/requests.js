// Asks the server, and words the same question for a shell. URLs are relative, for proxies' sake.
/* exported NO_ANSWER, fetchText, fetchTimeline, selectionQuery, commandLine */

const NO_ANSWER = "The server does not answer.";

const stamp = (time) => `@${(Math.max(time, 1) / 1000).toFixed(3)}`;

// Fails with a sentence for the user.
async function fetchText(url, signal) {
  let response, text;
  try {
    response = await fetch(url, { signal });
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

// Each parameter has the name of an option of `stacktap flamegraph`.
function selectionQuery({ from, to, target, mode, threads, focus }) {
  return new URLSearchParams({
    since: stamp(from),
    until: stamp(to),
    ...(target && { process: target }),
    ...(mode !== "wall" && { mode }),
    ...(threads && { threads: 1 }),
    ...(focus && { focus }),
  });
}

// A control character would act on the terminal that it is pasted into, even between quotes.
function quoteForShell(word) {
  if (/^[\w@.:/+-]+$/.test(word)) return word;
  const escape = (character) => `'$'${encodeURIComponent(character).replaceAll("%", "\\x")}''`;
  return `'${word.replaceAll("'", "'\\''").replace(/\p{C}/gu, escape)}'`;
}

function commandLine(query) {
  const options = [...query].map(([key, value]) => (key === "threads" ? "--threads" : `--${key} ${quoteForShell(value)}`));
  return `stacktap flamegraph DIR ${options.join(" ")} -o flamegraph.svg`;
}
