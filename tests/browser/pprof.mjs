// Writes small pprof files, since folded text has no threads, states, modules or lines.
import { gzipSync } from "node:zlib";

const PERIOD = 1e7;

function varint(value) {
  return value < 128 ? [value] : [(value % 128) + 128, ...varint(Math.floor(value / 128))];
}

// Each field is [number, value], where a value is a whole number or bytes.
function message(...fields) {
  return fields.flatMap(([number, value]) =>
    typeof value === "number"
      ? [...varint(number * 8), ...varint(value)]
      : [...varint(number * 8 + 2), ...varint(value.length), ...value],
  );
}

// A sample is [stack, count, labels]. Functions are in app.c, and the nth to appear starts on line 10n.
// A label is a text or a number. With no count, a sample can be a lock's `holder`.
// In a stack, "a+b" is one location in which b was inlined into a, and "a@1" is another function called a.
export function pprof(samples, format = 1) {
  const [strings, functions, locations] = [[""], [], []];
  const place = (list, item) => (list.includes(item) ? list.indexOf(item) : list.push(item) - 1);
  const text = (string) => place(strings, string);
  const type = (name, unit) => message([1, text(name)], [2, text(unit)]);
  const sample = ([stack, count, labels]) =>
    message(
      ...stack.split(";").map((location) => [1, place(locations, location) + 1]).reverse(),
      [2, count],
      [2, count * PERIOD],
      ...Object.entries(labels).map(([key, value]) => [3, typeof value === "number" ? message([1, text(key)], [3, value]) : type(key, value)]),
    );
  const lines = (location) => location.split("+").map((name) => [4, message([1, place(functions, name) + 1])]);
  const fields = [
    [1, type("samples", "count")],
    [1, type("wall", "nanoseconds")],
    ...samples.map((each) => [2, sample(each)]),
    [3, message([1, 1], [3, 4096], [5, text("/bin/app")])],
    ...locations.map((location, i) => [4, message([1, i + 1], [2, 1], [3, i + 1], ...lines(location).reverse())]),
    ...functions.map((name, i) => [5, message([1, i + 1], [2, text(name.split("@")[0])], [4, text("app.c")], [5, 10 * (i + 1)])]),
    [11, type("wall", "nanoseconds")],
    [12, PERIOD],
    [13, text(`#stacktap format ${format}`)],
  ];
  return gzipSync(Buffer.from(message(...fields, ...strings.map((string) => [6, Buffer.from(string)]))));
}
