// Folds a graph into a tree of items. An item is a node, a layer (a name scope), or a node that
// calls functions; the last two have children.
"use strict";

// Laying out takes more than linear time, so a longer list of siblings is split into ranges.
const MOST_SIBLINGS = 60;
const WEIGHT_OPS = new Set(["Const", "VarHandleOp", "VariableV2"]);

function readNodes(rows, strings) {
  const nodes = [];
  for (const [scope, leaf, layer, op, types, attrs, inputs, controls, calls, ns, marked] of rows) {
    const node = {
      name: strings[scope] + strings[leaf],
      path: (strings[layer] + strings[leaf]).split("/").filter(Boolean),
      op: strings[op],
      types: strings[types],
      attrs: strings[attrs],
      inputs: inputs.map((index) => nodes[index]),
      controls: controls.map((index) => nodes[index]),
      calls,
      seconds: ns * 1e-9,
      isMarked: marked === 1,
      readers: [],
    };
    for (const input of node.inputs) input.readers.push(node);
    nodes.push(node);
  }
  return nodes;
}

// A weight has no box. It is listed with the nodes that read it.
function isWeight(node) {
  const isVariableArgument = node.op === "_Arg" && node.types.startsWith("resource");
  return node.readers.length > 0 && (WEIGHT_OPS.has(node.op) || isVariableArgument);
}

function layerItem(label, children) {
  const item = { label, children, edges: [], count: 0, marked: 0, seconds: 0, isOpen: false };
  for (const child of children) {
    child.parent = item;
    for (const key of ["count", "marked", "seconds"]) item[key] += child[key];
  }
  return item;
}

function inRanges(items) {
  while (items.length > MOST_SIBLINGS) {
    const size = Math.min(MOST_SIBLINGS, Math.ceil(Math.sqrt(items.length)) * 2);
    const ranges = [];
    for (let start = 0; start < items.length; start += size) {
      const part = items.slice(start, start + size);
      ranges.push(layerItem(`${part[0].label} … ${part.at(-1).label}`, part));
    }
    items = ranges;
  }
  return items;
}

// The items for nodes whose paths agree up to `depth`.
function foldScopes(leaves, depth) {
  const DEEPEST = 40;
  const scopes = new Map();
  for (const leaf of leaves) {
    const key = depth < DEEPEST ? (leaf.node.path[depth] ?? leaf) : leaf;
    if (!scopes.has(key)) scopes.set(key, []);
    scopes.get(key).push(leaf);
  }
  const items = [...scopes].map(([name, members]) => {
    if (members.length === 1) {
      members[0].label = members[0].node.path.slice(depth).join("/") || members[0].label;
      return members[0];
    }
    const children = foldScopes(members, depth + 1);
    if (children.length > 1) return layerItem(name, children);
    children[0].label = `${name}/${children[0].label}`;
    return children[0];
  });
  return inRanges(items);
}

// Many nodes without an edge, such as a model's initializers, would make one very long row.
function foldGraph(leaves) {
  const MOST_UNCONNECTED = 8;
  const connected = new Set();
  for (const node of leaves.keys()) {
    for (const source of [...node.inputs, ...node.controls]) {
      if (leaves.has(source)) connected.add(source).add(node);
    }
  }
  const all = [...leaves.values()];
  const unconnected = all.filter(({ node }) => !connected.has(node));
  if (connected.size === 0 || unconnected.length <= MOST_UNCONNECTED) return foldScopes(all, 0);
  const rest = all.filter(({ node }) => connected.has(node));
  return [...foldScopes(rest, 0), layerItem("(unconnected)", foldScopes(unconnected, 0))];
}

function lineOf(item) {
  const line = [];
  for (; item; item = item.parent) line.unshift(item);
  return line;
}

// An edge is drawn in the innermost layer that holds both ends, between the children that do.
function addEdge(source, target, isControl) {
  const [from, to] = [lineOf(source), lineOf(target)];
  const depth = from.findIndex((item, index) => item !== to[index]);
  from[depth].parent.edges.push([from[depth], to[depth], isControl]);
}
