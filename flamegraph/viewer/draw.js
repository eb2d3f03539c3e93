// Draws boxes. Only the rows near the window are drawn, and only their widest boxes get elements of
// their own, so neither depth nor detail costs much.
/* global settings, ui, addSvg, setAttributes, walkRows, calleesOf, holdsMatch, pointsOf */
/* exported arrangeScene, drawScene, drawMatches, scrollToRow, boxAt */

const SPARE_ROWS = 10;
const MOST_ELEMENTS = 400;
// In pixels.
const NARROWEST_BOX = Math.max(settings.minWidth, 0.5);
const MARK_WIDTH = 2;
const CHANGE_STEPS = settings.changeSteps.split(" ").map(Number);

// As in columns.h.
const columnsOf = (letter) => (letter >= "\u1000" && letter !== "…" ? 2 : 1);

// How many of the letters fit.
function countFitting(letters, room) {
  const count = letters.findIndex((letter) => (room -= columnsOf(letter)) < 0);
  return count < 0 ? letters.length : count;
}

// Leading qualifiers go first, then the end.
function fitLabel(frame, room) {
  const whole = [...(frame.label ?? frame.name)];
  const lengths = [whole.length, ...(frame.rests?.split(" ").map(Number) ?? [])];
  const length = lengths.find((each) => each <= room && countFitting(whole.slice(-each), room) === each);
  const rest = whole.slice(-(length ?? lengths.at(-1)));
  return length ? rest.join("") : `${rest.slice(0, countFitting(rest, room - 1)).join("")}…`;
}

function changeClass(tree, box) {
  if (box.root.hasVanished) return "vanished";
  const points = pointsOf(tree, box);
  const level = CHANGE_STEPS.filter((step) => Math.abs(points) >= step).length;
  return level === 0 ? "same" : `${points < 0 === Boolean(settings.negate) ? "more" : "less"}${level}`;
}

// The class of each colour, and its share of the box. Each covers the right of the last.
function coloursOf(tree, box) {
  if (settings.isDifferential) return [[changeClass(tree, box), 1]];
  if (box.frame.fill) return [["r", 1]];
  const colours = [];
  if (box.running > 0) colours.push(["r", 1]);
  if (box.queued > 0) colours.push(["q", (box.queued + box.waiting) / box.total]);
  if (box.waiting > 0) colours.push(["w", box.waiting / box.total]);
  return colours;
}

const topOfRow = (scene, depth) => (settings.inverted ? depth * settings.rowHeight : scene.height - (depth + 1) * settings.rowHeight);
const leftOf = (scene, box) => settings.margin + (box.depth < scene.zoom.depth ? 0 : (box.start - scene.zoom.start) * scene.scale);
const isNear = (scene, depth) => topOfRow(scene, depth) >= scene.nearTop && topOfRow(scene, depth) <= scene.nearBottom;
const lessGap = (width) => width - Math.min(1, width / 4);

function widthOf({ tree, zoom, scale }, box) {
  return scale * (box.depth < zoom.depth ? zoom.total : box === tree.all && box !== zoom ? tree.whole : box.total);
}

function drawBox(parent, scene, box) {
  const width = widthOf(scene, box);
  const classes = [box.frame.class, box.isInlined && "inlined", box.depth < scene.zoom.depth && "caller"];
  const group = addSvg(parent, "g", {
    class: classes.filter(Boolean).join(" "),
    transform: `translate(${leftOf(scene, box)} ${topOfRow(scene, box.depth)})`,
    "aria-label": box.frame.name,
  });
  for (const [colour, part] of coloursOf(scene.tree, box)) {
    const rect = addSvg(group, "rect", { class: colour, x: lessGap(width) * (1 - part), width: lessGap(width) * part, height: settings.rowHeight - 1, rx: 2 });
    if (box.frame.fill) rect.setAttribute("fill", box.frame.fill);
  }
  const room = Math.floor((width - 2 * settings.padding) / settings.characterWidth);
  const baseline = settings.rowHeight / 2 + settings.fontSize * 0.3;
  if (room >= settings.shortestLabel) addSvg(group, "text", { x: settings.padding, y: baseline }).textContent = fitLabel(box.frame, room);
  return group;
}

const outline = (left, top, width) => `M${Math.round(left)} ${top}h${width}v${settings.rowHeight - 1}h${-width}z`;

// Narrow boxes of one colour share a path, and no pixel of a row is drawn twice.
function drawSlivers(scene, boxes) {
  const paths = new Map();
  let [depth, drawnTo] = [-1, 0];
  for (const box of boxes) {
    const [left, width] = [leftOf(scene, box), Math.max(1, Math.round(lessGap(widthOf(scene, box))))];
    if (box.depth === depth && Math.round(left) < drawnTo) continue;
    [depth, drawnTo] = [box.depth, Math.round(left) + width];
    const [colour] = coloursOf(scene.tree, box).findLast(([, part]) => part > 0.5);
    const key = `${box.frame.class ?? ""};${colour};${box.frame.fill ?? ""}`;
    paths.set(key, (paths.get(key) ?? "") + outline(left, topOfRow(scene, depth), width));
  }
  ui.slivers.replaceChildren();
  for (const [key, d] of paths) {
    const [kind, colour, fill] = key.split(";");
    addSvg(addSvg(ui.slivers, "g", { class: kind }), "path", { class: colour, d, ...(fill && { fill }) });
  }
}

// Marks each match that has no element or is too narrow to see, and each box that is not drawn but leads to one.
function drawMarks(scene, found) {
  const [places, matched] = [new Map(), new Set()];
  const mark = (box) => {
    const left = Math.floor(leftOf(scene, box) / MARK_WIDTH) * MARK_WIDTH;
    const place = box.depth * 1e5 + left;
    if (isNear(scene, box.depth) && !places.has(place)) places.set(place, outline(left, topOfRow(scene, box.depth), Math.max(MARK_WIDTH, Math.floor(widthOf(scene, box)))));
  };
  for (const box of found ? scene.rows.flat() : []) {
    const isMatch = found.has(box.frame);
    if (isMatch && (widthOf(scene, box) < MARK_WIDTH || !scene.elements.has(box))) mark(box);
    if (isMatch || matched.has(box.caller)) matched.add(box);
    else if (box.depth >= scene.zoom.depth && isNear(scene, box.depth + 1)) {
      for (const callee of calleesOf(scene.tree, box)) if (widthOf(scene, callee) < NARROWEST_BOX && holdsMatch(found, callee)) mark(callee);
    }
  }
  ui.marks.setAttribute("d", [...places.values()].join(""));
}

// `found` is null if there is no search.
function drawMatches(scene, found) {
  for (const [box, group] of scene.elements) group.classList.toggle("match", found?.has(box.frame) ?? false);
  ui.canvas.classList.toggle("searching", found !== null);
  drawMarks(scene, found);
}

// Finds the boxes that are wide enough to draw, by row, and sizes the canvas for them and for a row of marks.
function arrangeScene(tree, zoomBox) {
  const zoom = zoomBox ?? { depth: 0, start: 0, total: tree.extent };
  const width = ui.scroller.clientWidth;
  const scale = Math.max(1, width - 2 * settings.margin) / zoom.total;
  const isVisible = (box) => box.total > 0 && box.total * scale >= NARROWEST_BOX;
  const { rows, isPartial } = walkRows(tree, zoomBox ? [zoomBox] : tree.roots, isVisible);
  const callers = [];
  for (let box = zoom.caller; box; box = box.caller) callers.push([box]);
  const allRows = callers.reverse().concat(rows);
  const height = (allRows.length + 1) * settings.rowHeight;
  setAttributes(ui.canvas, { width, height });
  return { tree, zoom, scale, width, height, isPartial, rows: allRows };
}

// Scrolls only if the row is out of sight, and then leaves most of the window to its callees.
function scrollToRow(scene, depth) {
  const { scrollTop, clientHeight } = ui.scroller;
  const top = topOfRow(scene, depth);
  if (top >= scrollTop && top + settings.rowHeight <= scrollTop + clientHeight) return;
  ui.scroller.scrollTop = top - clientHeight * (settings.inverted ? 0.2 : 0.8);
}

function drawScene(scene, found) {
  const { scrollTop, clientHeight } = ui.scroller;
  const spare = SPARE_ROWS * settings.rowHeight;
  Object.assign(scene, { drawnAt: scrollTop, nearTop: scrollTop - spare, nearBottom: scrollTop + clientHeight + spare, elements: new Map() });
  const boxes = scene.rows.filter((_, depth) => isNear(scene, depth)).flat();
  // A frame with room for a label always has an element.
  const labelled = settings.shortestLabel * settings.characterWidth + 2 * settings.padding;
  const least = Math.min(labelled, Float64Array.from(boxes, (box) => widthOf(scene, box)).sort().at(-MOST_ELEMENTS - 1) ?? 0);
  const [fragment, slivers] = [document.createDocumentFragment(), []];
  for (const box of boxes) {
    if (widthOf(scene, box) > least) scene.elements.set(box, drawBox(fragment, scene, box));
    else slivers.push(box);
  }
  ui.frames.replaceChildren(fragment);
  drawSlivers(scene, slivers);
  drawMatches(scene, found);
}

// The box under the pointer, or undefined.
function boxAt(scene, { clientX, clientY }) {
  const { left, top } = ui.canvas.getBoundingClientRect();
  const [x, y] = [clientX - left, clientY - top];
  const row = scene.rows[Math.floor((settings.inverted ? y : scene.height - 1 - y) / settings.rowHeight)];
  const covers = (slack) => (box) => x >= leftOf(scene, box) - slack && x < leftOf(scene, box) + widthOf(scene, box) + slack;
  return row?.find(covers(0)) ?? row?.find(covers(1));
}
