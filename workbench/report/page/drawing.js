// Lays out with dagre, and draws as SVG. A graph's text only ever becomes text nodes.

function element(tag, attributes = {}, ...children) {
  const isSvg = ["svg", "g", "rect", "path", "text", "title"].includes(tag);
  const made = isSvg
    ? document.createElementNS("http://www.w3.org/2000/svg", tag)
    : document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) made.setAttribute(name, value);
  made.append(...children);
  return made;
}

const ruler = document.createElement("canvas").getContext("2d");
ruler.font = "600 12px system-ui, sans-serif";
const widthOf = (text) => Math.ceil(ruler.measureText(text).width);

// The end of a name says more than its start does.
const shortName = (text) => (text.length > 34 ? `…${text.slice(-33)}` : text);

function durationText(seconds) {
  const units = [["s", 1], ["ms", 1e3], ["us", 1e6]];
  const [unit, scale] = units.find(([, scale]) => seconds * scale >= 0.9995) ?? ["ns", 1e9];
  return `${Number((seconds * scale).toPrecision(3))} ${unit}`;
}

// One edge for each pair of boxes, those between neighbours first. A data edge hides a control edge.
function distinctEdges(edges) {
  const byEnds = new Map();
  for (const edge of edges) {
    const [from, to, isControl] = edge;
    if (!isControl || !byEnds.has(`${from} ${to}`)) byEnds.set(`${from} ${to}`, edge);
  }
  const span = ([from, to]) => Math.abs(to - from);
  return [...byEnds.values()].sort((a, b) => span(a) - span(b));
}

// Routing takes long where all is joined to all, so further edges are drawn straight.
const MOST_ROUTED = 120;

// Gives each of `boxes` an x and a y. `edges` are [from, to, isControl], by place in `boxes`.
function layOut(boxes, edges, spacing) {
  const graph = new dagre.graphlib.Graph().setGraph(spacing);
  boxes.forEach(({ width, height }, index) => graph.setNode(index, { width, height }));
  const routed = distinctEdges(edges);
  const straight = routed.splice(MOST_ROUTED);
  for (const [from, to, isControl] of routed) graph.setEdge(from, to, { isControl });
  dagre.layout(graph);
  let [left, top, right, bottom] = boxes.length ? [Infinity, Infinity, 0, 0] : [0, 0, 0, 0];
  const cover = ({ x, y, width = 0, height = 0 }) => {
    [left, right] = [Math.min(left, x - width / 2), Math.max(right, x + width / 2)];
    [top, bottom] = [Math.min(top, y - height / 2), Math.max(bottom, y + height / 2)];
  };
  // An edge that passes the outermost box lies outside the size that dagre gives.
  const routes = graph.edges().map((edge) => graph.edge(edge));
  for (const [from, to, isControl] of straight) {
    const [start, end] = [graph.node(from), graph.node(to)];
    const ends = [{ x: start.x, y: start.y + start.height / 2 }, { x: end.x, y: end.y - end.height / 2 }];
    routes.push({ points: [ends[0], ...ends], isControl });
  }
  boxes.forEach((_, index) => cover(graph.node(index)));
  for (const { points } of routes) points.forEach(cover);
  boxes.forEach((box, index) => {
    box.x = graph.node(index).x - box.width / 2 - left;
    box.y = graph.node(index).y - box.height / 2 - top;
  });
  for (const route of routes) route.points = route.points.map(({ x, y }) => [x - left, y - top]);
  return { width: right - left, height: bottom - top, routes };
}

function drawEdge({ points, isControl }) {
  let d = `M${points[0]}`;
  for (let i = 1; i < points.length - 1; ++i) {
    const next = points[i + 1];
    const end = i === points.length - 2 ? next : next.map((value, axis) => (value + points[i][axis]) / 2);
    d += `Q${points[i]} ${end}`;
  }
  const [[fromX, fromY], [x, y]] = points.slice(-2);
  const angle = Math.atan2(y - fromY, x - fromX);
  const barb = (turn) => [x - 5 * Math.cos(angle + turn), y - 5 * Math.sin(angle + turn)];
  d += `M${barb(0.45)}L${x},${y}L${barb(-0.45)}`;
  return element("path", { class: isControl ? "edge control" : "edge", d });
}

function drawBox({ x, y, width, height }, classes, tip, ...content) {
  return element(
    "g",
    { class: classes, transform: `translate(${x} ${y})` },
    element("title", {}, tip),
    element("rect", { width, height, rx: 4 }),
    ...content,
  );
}

// One side of a rewrite.
function drawSketch({ boxes, leftOut }, mark) {
  if (boxes.length === 0) return element("div", { class: "note" }, "nothing");
  for (const box of boxes) Object.assign(box, { width: widthOf(shortName(box.label)) + 12, height: 19 });
  const edges = boxes.flatMap(({ inputs }, index) => inputs.map((input) => [input, index, false]));
  const { width, height, routes } = layOut(boxes, edges, { nodesep: 6, ranksep: 13, edgesep: 8 });
  const drawn = boxes.map((box) => {
    const label = element("text", { x: box.width / 2, y: 13.5 }, shortName(box.label));
    return drawBox(box, box.outside ? "box outside" : `box ${mark}`, box.line, label);
  });
  const size = { viewBox: `-2 -2 ${width + 4} ${height + 4}`, width: width + 4 };
  const picture = element("svg", size, ...routes.map(drawEdge), ...drawn);
  const rest = leftOut ? [element("p", { class: "note" }, `and ${leftOut} more nodes`)] : [];
  return element("div", { style: `flex-basis: ${width}px` }, picture, ...rest);
}

const PADDING = 10;
const HEADING = 26;

function linesOf(item, layers) {
  const time = item.seconds > 0 ? ` · ${durationText(item.seconds)}` : "";
  const sign = layers.canOpen(item) ? (item.isOpen ? "− " : "+ ") : "";
  if (!item.node) return [sign + shortName(item.label), `${item.count} nodes${time}`];
  const fused = layers.fusedOps(item.node);
  const op = fused.slice(0, 3).join("+") + (fused.length > 3 ? "+…" : "") || item.node.op;
  return [sign + shortName(op), shortName(item.label) + time];
}

// Sizes an item, and places what is open inside it. A layout is kept until `isStale` is set.
function measureItem(item, layers) {
  item.lines = linesOf(item, layers);
  const widths = item.lines.map(widthOf);
  if (!item.isOpen) return Object.assign(item, { width: Math.max(...widths) + 16, height: 36 });
  if (!item.inside || item.isStale) {
    const children = layers.childrenOf(item);
    for (const child of children) measureItem(child, layers);
    const edges = item.edges.map(([from, to, is]) => [children.indexOf(from), children.indexOf(to), is]);
    item.inside = layOut(children, edges, { nodesep: 14, ranksep: 22, edgesep: 8 });
    item.isStale = false;
  }
  item.width = Math.max(item.inside.width, widths[0] + widths[1] + 8) + 2 * PADDING;
  item.height = item.inside.height + HEADING + PADDING;
}

const innerCorner = (item) => [(item.width - item.inside.width) / 2, HEADING];

function drawInside(item, mark) {
  const place = { transform: `translate(${innerCorner(item)})` };
  const children = item.children.map((child) => drawItem(child, mark));
  return element("g", place, ...item.inside.routes.map(drawEdge), ...children);
}

function drawItem(item, mark) {
  const [first, second] = item.lines;
  const texts = item.isOpen
    ? [{ x: PADDING, y: 17 }, { x: item.width - PADDING, y: 17 }]
    : [{ x: item.width / 2, y: 15 }, { x: item.width / 2, y: 29 }];
  const classes = ["box", item.node ? "node" : "layer", item.isOpen && "open", item.marked && mark];
  item.element = drawBox(
    item,
    classes.filter(Boolean).join(" "),
    item.node?.name ?? item.label,
    element("text", { ...texts[0], class: "first" }, first),
    element("text", { ...texts[1], class: "second" }, second),
    ...(item.isOpen ? [drawInside(item, mark)] : []),
  );
  item.element.item = item;
  return item.element;
}

// Of an item's top left corner, in the whole picture.
function cornerOf(item) {
  if (!item.parent) return [0, 0];
  const [outer, inner] = [cornerOf(item.parent), innerCorner(item.parent)];
  return [outer[0] + inner[0] + item.x, outer[1] + inner[1] + item.y];
}
