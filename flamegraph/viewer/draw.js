// Draws boxes. Only the rows near the window get elements, so depth costs little.
/* global settings, ui, addSvg, setAttributes, walkRows, pointsOf */
/* exported arrangeScene, drawScene, scrollToRow, boxOfElement */

const SPARE_ROWS = 20;
const CHANGE_STEPS = settings.changeSteps.split(" ").map(Number);

const boxOfElement = new WeakMap();

// Leading qualifiers go first, then the end.
function fitLabel(frame, room) {
  const whole = [...(frame.label ?? frame.name)];
  const lengths = [whole.length, ...(frame.rests?.split(" ").map(Number) ?? [])];
  const rest = whole.slice(-(lengths.find((length) => length <= room) ?? lengths.at(-1)));
  return rest.length <= room ? rest.join("") : `${rest.slice(0, room - 1).join("")}…`;
}

function changeClass(tree, box) {
  if (box.root.hasVanished) return "vanished";
  const points = pointsOf(tree, box);
  const level = CHANGE_STEPS.filter((step) => Math.abs(points) >= step).length;
  return level === 0 ? "same" : `${points < 0 === Boolean(settings.negate) ? "more" : "less"}${level}`;
}

function paintBox(group, tree, box, width) {
  const paint = (colour, part) =>
    addSvg(group, "rect", { class: colour, x: width - part, width: part, height: settings.rowHeight - 1, rx: 2 });
  if (settings.isDifferential) {
    paint(changeClass(tree, box), width);
  } else if (box.frame.fill) {
    paint("r", width).setAttribute("fill", box.frame.fill);
  } else {
    if (box.running > 0) paint("r", width);
    if (box.queued > 0) paint("q", (width * (box.queued + box.waiting)) / box.total);
    if (box.waiting > 0) paint("w", (width * box.waiting) / box.total);
  }
}

function drawBox(parent, scene, box, found) {
  const isCaller = box.depth < scene.zoom.depth;
  const x = settings.margin + (isCaller ? 0 : (box.start - scene.zoom.start) * scene.scale);
  const total = box === scene.tree.all && box !== scene.zoom ? scene.tree.whole : box.total;
  const width = (isCaller ? scene.zoom.total : total) * scene.scale;
  const group = addSvg(parent, "g", {
    class: box.frame.class ?? "",
    transform: `translate(${x} ${topOfRow(scene, box.depth)})`,
    "aria-label": box.frame.name,
  });
  if (box.inlined > box.total / 2) group.classList.add("inlined");
  group.classList.toggle("caller", isCaller);
  group.classList.toggle("match", found?.frames.has(box.frame) ?? false);
  boxOfElement.set(group, box);
  paintBox(group, scene.tree, box, width - Math.min(1, width / 4));

  const room = Math.floor((width - 2 * settings.padding) / settings.characterWidth);
  if (room < settings.shortestLabel) return;
  const baseline = settings.rowHeight / 2 + settings.fontSize * 0.3;
  addSvg(group, "text", { x: settings.padding, y: baseline }).textContent = fitLabel(box.frame, room);
}

function topOfRow(scene, depth) {
  return settings.inverted ? depth * settings.rowHeight : scene.height - (depth + 1) * settings.rowHeight;
}

// Finds the boxes that are wide enough to draw, by row, and sizes the canvas for them.
function arrangeScene(tree, zoomBox) {
  const zoom = zoomBox ?? { depth: 0, start: 0, total: tree.extent };
  const width = ui.scroller.clientWidth;
  const scale = Math.max(1, width - 2 * settings.margin) / zoom.total;
  const isVisible = (box) => box.total > 0 && box.total * scale >= settings.minWidth;
  const { rows, isPartial } = walkRows(tree, zoomBox ? [zoomBox] : tree.roots, isVisible);
  const callers = [];
  for (let box = zoom.caller; box; box = box.caller) callers.push([box]);
  const allRows = callers.reverse().concat(rows);
  const height = allRows.length * settings.rowHeight;
  setAttributes(ui.canvas, { width, height });
  return { tree, zoom, scale, height, isPartial, rows: allRows };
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
  const fragment = document.createDocumentFragment();
  scene.rows.forEach((row, depth) => {
    const top = topOfRow(scene, depth) - scrollTop;
    if (top < -spare || top > clientHeight + spare) return;
    for (const box of row) drawBox(fragment, scene, box, found);
  });
  ui.frames.replaceChildren(fragment);
  ui.frames.classList.toggle("searching", found !== null);
  scene.drawnAt = scrollTop;
}
