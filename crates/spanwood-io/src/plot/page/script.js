// The page of a scatter plot. Users' text may reach only `textContent`, `append` and the canvas.

/**
 * Arrays have an entry for each point. Positions are within `size`, from its top left corner.
 *
 * @typedef {{name: string, colour: string, size: number}} Cluster
 * @typedef {{labels: number[], clusters: Cluster[], noise: number}} Layer
 * @type {{title: string, caption: string, size: number[], rows: number[], x: number[], y: number[],
 *   columns: {name: string, cells: (string | number)[]}[], layers: Layer[], chosen: number,
 *   noise: string}}
 */
const data = JSON.parse(byId("data").textContent);

/** The entries that a list gains at a time. */
const BATCH = 200;
const MOST_NAMES = 60;
/** In CSS pixels: how near the pointer must be to a point, and how far a click may move. */
const REACH = 12;
const SLIP = 4;
/** The most points that stay sharp while the view moves, and the milliseconds that are a rest. */
const MOST_SHARP = 30000;
const REST = 200;
const ZOOM_RANGE = [0.5, 5000];
/** The colour of the points that are not listed, as a pixel. */
const DIMMED = 0xe6e2df;

const count = data.rows.length;
const [xs, ys] = [Float64Array.from(data.x), Float64Array.from(data.y)];
const canvas = byId("plot");
const context = canvas.getContext("2d");

/** The position at the middle of the canvas, and the magnification. */
const view = { x: 0, y: 0, zoom: 1 };
/** The layer that is shown, with each point's colour and where each cluster's name goes. */
let layer;
/** The label whose rows are listed, or null. */
let selected = null;
/** The points that are listed, or null if the clusters are. */
let listed = null;
/** All the points in the order in which they are drawn. The first `dimmed` are not listed. */
let order;
let dimmed = 0;
/** The names that were last drawn, each with its label and its box. */
let boxes = [];
/** Each point's cells in lower case, once there has been a search. */
let searchable;
let image;
let isDrawDue = false;
let sharpening;

/** @param {string} id */
function byId(id) {
  return document.getElementById(id);
}

/**
 * @param {string} tag
 * @param {string} className
 * @param {...(Node | string)} children
 */
function element(tag, className, ...children) {
  const made = document.createElement(tag);
  made.className = className;
  made.append(...children);
  return made;
}

/**
 * @param {number} number
 * @param {string} noun
 */
function counted(number, noun) {
  return `${number.toLocaleString("en")} ${noun}${number === 1 ? "" : "s"}`;
}

// Clusters

/** @param {number} label */
function cluster(label) {
  return layer.clusters[label] ?? { name: "noise", colour: data.noise, size: layer.noise };
}

/** @param {number} label */
function titleOf(label) {
  const { name } = cluster(label);
  if (label < 0) return name;
  return name ? `${label}: ${name}` : `cluster ${label}`;
}

/** @param {string} colour as #rrggbb */
function pixelOf(colour) {
  const code = Number.parseInt(colour.slice(1), 16);
  return ((code & 0xff) << 16) | (code & 0xff00) | (code >> 16);
}

/**
 * The one of some points that is nearest to a position.
 *
 * @param {ArrayLike<number>} points
 * @param {number} x
 * @param {number} y
 * @param {number} within
 */
function nearest(points, x, y, within) {
  let [best, least] = [null, within ** 2];
  for (let at = 0; at < points.length; at++) {
    const squared = (xs[points[at]] - x) ** 2 + (ys[points[at]] - y) ** 2;
    if (squared <= least) [best, least] = [points[at], squared];
  }
  return best;
}

/** @param {number} index */
function showLayer(index) {
  const { labels, clusters, noise } = data.layers[index];
  const members = clusters.map(() => []);
  for (let point = 0; point < count; point++) members[labels[point]]?.push(point);
  const median = (points, values) =>
    Float64Array.from(points, (point) => values[point]).sort()[points.length >> 1];
  const anchors = members.map((own) => nearest(own, median(own, xs), median(own, ys), Infinity));
  const largestFirst = [...clusters.keys()].filter((label) => clusters[label].size > 0);
  largestFirst.sort((a, b) => clusters[b].size - clusters[a].size);
  const palette = [data.noise, ...clusters.map(({ colour }) => colour)].map(pixelOf);
  const pixels = Int32Array.from(labels, (label) => palette[label + 1]);
  layer = { labels, clusters, noise, anchors, largestFirst, pixels };
  byId("title").textContent =
    index === data.chosen ? data.title : counted(largestFirst.length, "cluster");
  select(null);
}

// The list

/** @param {number} label */
function swatch(label) {
  const dot = element("span", "swatch");
  dot.style.background = cluster(label).colour;
  return dot;
}

/** @param {number} point */
function describe(point) {
  const label = layer.labels[point];
  const place = [`row ${data.rows[point]}, `, element("bdi", "", titleOf(label))];
  const cells = data.columns.map(({ name, cells }) => {
    const heading = element("bdi", "faint", `${name}: `);
    return element("div", "", heading, element("bdi", "cell", String(cells[point])));
  });
  return [element("div", "faint", swatch(label), ...place), ...cells];
}

/** @param {number} point */
function rowEntry(point) {
  const entry = element("li", "row", ...describe(point));
  entry.onpointerenter = () => mark(point);
  entry.onpointerleave = () => mark(null);
  return entry;
}

/** @param {number} label */
function clusterEntry(label) {
  const size = element("span", "faint size", cluster(label).size.toLocaleString("en"));
  const name = element("bdi", "", titleOf(label));
  const button = element("button", "cluster", swatch(label), name, size);
  button.onclick = () => select(label);
  return element("li", "", button);
}

function listMore() {
  const items = listed ?? [...layer.largestFirst, ...(layer.noise > 0 ? [-1] : [])];
  const shown = byId("list").childElementCount;
  byId("list").append(...items.slice(shown, shown + BATCH).map(listed ? rowEntry : clusterEntry));
  byId("more").hidden = shown + BATCH >= items.length;
}

/** @param {string} text */
function folded(text) {
  return text.normalize("NFKC").toLowerCase();
}

/**
 * Lists the rows of a cluster, or of any, that hold every word of the search.
 *
 * @param {number | null} label
 */
function select(label) {
  selected = label;
  const words = folded(byId("search").value).match(/\S+/g) ?? [];
  const points = Array.from({ length: count }, (_, point) => point);
  if (words.length > 0) {
    searchable ??= points.map((at) => folded(data.columns.map(({ cells }) => cells[at]).join(" ")));
  }
  const matches = points.map(
    (point) =>
      (label === null || layer.labels[point] === label) &&
      words.every((word) => searchable[point].includes(word)),
  );
  listed = label === null && words.length === 0 ? null : points.filter((point) => matches[point]);

  // Noise goes under the clusters, and what is not listed under both.
  const depth = (point) => (matches[point] ? 1 + Number(layer.labels[point] >= 0) : 0);
  const strata = [0, 1, 2].map((level) => points.filter((point) => depth(point) === level));
  [order, dimmed] = [Uint32Array.from(strata.flat()), strata[0].length];

  const rows = listed && counted(listed.length, words.length > 0 ? "matching row" : "row");
  const heading = label === null ? rows : `${titleOf(label)} (${rows})`;
  byId("listed").textContent = heading ?? "Clusters, largest first";
  byId("back").hidden = listed === null;
  byId("list").replaceChildren();
  byId("scroller").scrollTop = 0;
  listMore();
  redraw();
}

function clear() {
  byId("search").value = "";
  select(null);
}

// Drawing

/** A position is at (left + scale × x, top + scale × y) of the canvas, in CSS pixels. */
function transform() {
  const { clientWidth: width, clientHeight: height } = canvas;
  const scale = view.zoom * Math.min(width / data.size[0], height / data.size[1]);
  return { scale, left: width / 2 - scale * view.x, top: height / 2 - scale * view.y };
}

function redraw() {
  mark(null);
  if (!isDrawDue) requestAnimationFrame(drawFrame);
  isDrawDue = true;
}

/** On a dense screen, many points are drawn coarsely until the view rests. */
function drawFrame() {
  isDrawDue = false;
  clearTimeout(sharpening);
  const sharp = Math.min(devicePixelRatio, 2);
  const ratio = count > MOST_SHARP ? Math.min(sharp, 1) : sharp;
  if (ratio < sharp) sharpening = setTimeout(draw, REST, sharp);
  draw(ratio);
}

/** @param {number} ratio the image's pixels to a CSS pixel */
function draw(ratio) {
  const [width, height] = [canvas.clientWidth, canvas.clientHeight].map((side) =>
    Math.max(Math.round(side * ratio), 1),
  );
  if (image?.width !== width || image.height !== height) {
    [canvas.width, canvas.height] = [width, height];
    image = context.createImageData(width, height);
  }
  const { scale, left, top } = transform();
  const pixels = new Int32Array(image.data.buffer).fill(-1);
  const screen = { pixels, width, height, ratio };
  Object.assign(screen, { scale: scale * ratio, left: left * ratio, top: top * ratio });
  drawDots(screen, order.subarray(0, dimmed), null, countInView(screen, order));
  drawDots(
    screen,
    order.subarray(dimmed),
    layer.pixels,
    countInView(screen, order.subarray(dimmed)),
  );
  context.putImageData(image, 0, 0);
  context.setTransform(ratio, 0, 0, ratio, 0, 0);
  drawNames();
}

/**
 * An image's pixels, and the transform to them.
 *
 * @typedef {{pixels: Int32Array, width: number, height: number, ratio: number, scale: number,
 *   left: number, top: number}} Screen
 * @param {Screen} screen
 * @param {Uint32Array} points
 */
function countInView({ width, height, scale, left, top }, points) {
  let found = 0;
  for (let at = 0; at < points.length; at++) {
    const x = left + scale * xs[points[at]];
    const y = top + scale * ys[points[at]];
    if (x >= 0 && x < width && y >= 0 && y < height) found++;
  }
  return found;
}

/**
 * Blends a disc for each point into the pixels, which is far faster than the canvas's own arcs.
 * Dots shrink and fade as their `crowd` grows, so that density still shows.
 *
 * @param {Screen} screen
 * @param {Uint32Array} points
 * @param {Int32Array | null} colours
 * @param {number} crowd
 */
function drawDots({ pixels, width, height, ratio, scale, left, top }, points, colours, crowd) {
  const radius = ratio * Math.min(Math.max(22 / (crowd + 1) ** 0.28, 0.7), 5);
  const opacity = Math.min(Math.max(4 / (crowd + 1) ** 0.15, 0.5), 0.9);
  const reach = Math.ceil(radius - 0.5);
  const [offsets, alphas] = [[], []];
  for (let down = -reach; down <= reach; down++) {
    for (let across = -reach; across <= reach; across++) {
      const cover = Math.min(radius + 0.5 - Math.hypot(across, down), 1);
      if (cover < 0.1) continue;
      offsets.push(down * width + across);
      alphas.push(Math.round(256 * opacity * cover));
    }
  }
  for (let at = 0; at < points.length; at++) {
    const point = points[at];
    const x = left + scale * xs[point];
    const y = top + scale * ys[point];
    if (!(x >= reach && x < width - reach && y >= reach && y < height - reach)) continue;
    const centre = (y | 0) * width + (x | 0);
    const colour = colours ? colours[point] : DIMMED;
    for (let part = 0; part < offsets.length; part++) {
      const index = centre + offsets[part];
      const alpha = alphas[part];
      const under = pixels[index];
      // Red and blue are blended in one product.
      const outer = Math.imul(colour & 0xff00ff, alpha) + Math.imul(under & 0xff00ff, 256 - alpha);
      const green = (colour & 0xff00) * alpha + (under & 0xff00) * (256 - alpha);
      pixels[index] = 0xff000000 | ((outer >>> 8) & 0xff00ff) | ((green >>> 8) & 0xff00);
    }
  }
}

/** The largest clusters go first, and a name that would cover another is left out. */
function drawNames() {
  const { scale, left, top } = transform();
  const height = 18;
  boxes = [];
  context.font = "12px system-ui, sans-serif";
  context.textBaseline = "middle";
  for (const label of selected === null ? layer.largestFirst : [selected]) {
    const [anchor, { name, colour }] = [layer.anchors[label], cluster(label)];
    if (boxes.length === MOST_NAMES) break;
    if (!name || anchor === null || anchor === undefined) continue;
    const [middle, level] = [left + scale * xs[anchor], top + scale * ys[anchor]];
    if (middle < 0 || middle > canvas.clientWidth || level < 0 || level > canvas.clientHeight)
      continue;
    layer.clusters[label].width ??= context.measureText(name).width + 12;
    const { width } = layer.clusters[label];
    const x = Math.max(Math.min(middle - width / 2, canvas.clientWidth - width), 0);
    const covers = (box, y) =>
      x < box.x + box.width + 8 && box.x < x + width + 8 && Math.abs(y - box.y) < 1.6 * height;
    const isFree = (y) =>
      y >= 0 && y + height <= canvas.clientHeight && !boxes.some((box) => covers(box, y));
    // Above the anchor, or else below it.
    const y = [level - 1.5 * height, level + 0.5 * height].find(isFree);
    if (y === undefined) continue;
    boxes.push({ label, x, y, width, height });
    context.fillStyle = "#ffffffd8";
    context.fillRect(x, y, width, height);
    context.fillStyle = colour;
    context.fillRect(x, y, 4, height);
    context.fillStyle = "#2b3038";
    context.fillText(name, x + 8, y + height / 2 + 1);
  }
}

/**
 * Rings a point, and hides the tooltip.
 *
 * @param {number | null} point
 */
function mark(point) {
  byId("tooltip").hidden = true;
  byId("marker").hidden = point === null;
  if (point === null) return;
  const { scale, left, top } = transform();
  byId("marker").style.left = `${left + scale * xs[point]}px`;
  byId("marker").style.top = `${top + scale * ys[point]}px`;
}

// The pointer and the keys

/**
 * The point under the pointer, for which listed ones come first, or else the name there.
 *
 * @param {MouseEvent} event
 */
function target({ offsetX, offsetY }) {
  const { scale, left, top } = transform();
  const place = [(offsetX - left) / scale, (offsetY - top) / scale, REACH / scale];
  const point = nearest(order.subarray(dimmed), ...place) ?? nearest(order, ...place);
  const box = boxes.find(
    ({ x, y, width, height }) =>
      offsetX >= x && offsetX < x + width && offsetY >= y && offsetY < y + height,
  );
  if (box) return { point: null, label: box.label };
  return { point, label: point === null ? null : layer.labels[point] };
}

/** @param {MouseEvent} event */
function hover(event) {
  const { point, label } = target(event);
  canvas.style.cursor = label === null ? "grab" : "pointer";
  mark(point);
  if (point === null) return;
  const tooltip = byId("tooltip");
  tooltip.replaceChildren(...describe(point));
  tooltip.hidden = false;
  const beside = (at, size, room) =>
    `${Math.max(at + size + 2 * REACH < room ? at + REACH : at - REACH - size, 0)}px`;
  tooltip.style.left = beside(event.offsetX, tooltip.offsetWidth, canvas.clientWidth);
  tooltip.style.top = beside(event.offsetY, tooltip.offsetHeight, canvas.clientHeight);
}

/**
 * @param {number} across
 * @param {number} down
 */
function pan(across, down) {
  const { scale } = transform();
  view.x -= across / scale;
  view.y -= down / scale;
  redraw();
}

/**
 * Magnifies around a place on the canvas, by default its middle.
 *
 * @param {number} factor
 */
function zoom(factor, x = canvas.clientWidth / 2, y = canvas.clientHeight / 2) {
  const [across, down] = [x - canvas.clientWidth / 2, y - canvas.clientHeight / 2];
  pan(-across, -down);
  view.zoom = Math.min(Math.max(view.zoom * factor, ZOOM_RANGE[0]), ZOOM_RANGE[1]);
  pan(across, down);
}

function reset() {
  Object.assign(view, { x: data.size[0] / 2, y: data.size[1] / 2, zoom: 1 });
  redraw();
}

/** Where each pressed pointer is, and how far they have moved since the first was pressed. */
const pressed = new Map();
let moved = 0;

canvas.onpointerdown = ({ pointerId, offsetX, offsetY, button }) => {
  if (button !== 0) return;
  canvas.setPointerCapture(pointerId);
  moved = pressed.size > 0 ? Infinity : 0;
  pressed.set(pointerId, [offsetX, offsetY]);
};

canvas.onpointermove = (event) => {
  const [from, to] = [pressed.get(event.pointerId), [event.offsetX, event.offsetY]];
  if (!from) return hover(event);
  const other = [...pressed.values()].find((place) => place !== from);
  const apart = (a, b) => Math.hypot(a[0] - b[0], a[1] - b[1]);
  if (other) zoom((apart(to, other) + 1) / (apart(from, other) + 1), ...other);
  else pan(to[0] - from[0], to[1] - from[1]);
  moved += apart(from, to);
  pressed.set(event.pointerId, to);
};

canvas.onpointerup = (event) => {
  if (!pressed.delete(event.pointerId) || moved > SLIP) return;
  select(target(event).label);
  hover(event);
};

canvas.onpointercancel = ({ pointerId }) => pressed.delete(pointerId);
canvas.onmouseleave = () => mark(null);

canvas.onwheel = (event) => {
  event.preventDefault();
  const pixels = event.deltaY * (event.deltaMode === WheelEvent.DOM_DELTA_PIXEL ? 1 : 30);
  zoom(2 ** (-pixels / 300), event.offsetX, event.offsetY);
};

canvas.onkeydown = ({ key }) => {
  const steps = { ArrowLeft: [60, 0], ArrowRight: [-60, 0], ArrowUp: [0, 60], ArrowDown: [0, -60] };
  if (key in steps) pan(...steps[key]);
};

document.onkeydown = ({ key }) => {
  if (key === "Escape") clear();
};

byId("zoom-in").onclick = () => zoom(2);
byId("zoom-out").onclick = () => zoom(0.5);
byId("reset").onclick = reset;
byId("back").onclick = clear;
byId("more").onclick = listMore;
byId("search").oninput = () => select(selected);
byId("layer").onchange = () => showLayer(byId("layer").selectedIndex);

document.title = data.title;
byId("caption").textContent = data.caption;
byId("search").hidden = data.columns.length === 0;
byId("layer").hidden = data.layers.length === 1;
for (const [index, { clusters }] of data.layers.entries()) {
  const option = new Option(`Layer ${index}: ${counted(clusters.length, "cluster")}`);
  option.selected = index === data.chosen;
  byId("layer").append(option);
}
showLayer(data.chosen);
reset();
new ResizeObserver(redraw).observe(canvas);
