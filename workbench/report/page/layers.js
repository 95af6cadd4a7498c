// Folds a module into a tree of items. An item is a node, a layer (a name scope), or a node that
// calls functions; the last two have children.
"use strict";

// Laying out takes more than linear time, so a longer list of siblings is split into ranges.
const MOST_SIBLINGS = 60;
// Calls may share functions, so the tree of a small module can be huge.
const MOST_SEARCHED = 200000;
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

function isRecursion({ node, parent }) {
  return node?.calls.length > 0 && lineOf(parent).some((outer) => outer.node === node);
}

class Layers {
  constructor({ main, functions, strings }) {
    this.functions = new Map(functions.map(([name, rows]) => [name, readNodes(rows, strings)]));
    const nodes = readNodes(main, strings);
    this.size = nodes.length;
    this.root = this.graphItem("", nodes);
    this.openFirstLayers();
  }

  graphItem(label, nodes) {
    const leaves = new Map();
    for (const node of nodes.filter((each) => !isWeight(each))) {
      const { seconds, path } = node;
      const label = path.at(-1) ?? node.name;
      leaves.set(node, { node, label, count: 1, marked: Number(node.isMarked), seconds });
    }
    const graph = layerItem(label, foldScopes([...leaves.values()], 0));
    for (const [node, leaf] of leaves) {
      for (const [sources, isControl] of [[node.inputs, false], [node.controls, true]]) {
        for (const source of sources) {
          if (leaves.has(source)) addEdge(leaves.get(source), leaf, isControl);
        }
      }
    }
    return graph;
  }

  canOpen(item) {
    return Boolean(item.children) || item.node.calls.some((name) => this.functions.has(name));
  }

  // Those of a call are made when they are first asked for.
  childrenOf(item) {
    if (item.children || !this.canOpen(item)) return item.children ?? [];
    const bodies = item.node.calls
      .filter((name) => this.functions.has(name))
      .map((name) => this.graphItem(name, this.functions.get(name)));
    const { children, edges } = bodies.length === 1 ? bodies[0] : layerItem("", inRanges(bodies));
    for (const child of children) child.parent = item;
    Object.assign(item, { children, edges });
    return children;
  }

  // The ops that a fused node stands for.
  fusedOps(node) {
    const body = (node.op === "_Fused" && this.functions.get(node.calls[0])) || [];
    const ops = body.map(({ op }) => op).filter((op) => op !== "Const" && !op.startsWith("_"));
    return [...new Set(ops)];
  }

  // Opens what holds most of the model, while the picture still fits at a size that can be read.
  openFirstLayers() {
    const MOST_AT_FIRST = 24;
    const sizeOf = ({ node, count }) =>
      node && node.op !== "_Fused" ? (this.functions.get(node.calls[0])?.length ?? 1) : count;
    this.root.isOpen = true;
    const shown = [...this.root.children];
    for (let opened = 0; opened < MOST_AT_FIRST && shown.length > 0; ++opened) {
      const total = shown.reduce((sum, item) => sum + sizeOf(item), 0);
      const largest = shown.reduce((most, item) => (sizeOf(item) > sizeOf(most) ? item : most));
      if (sizeOf(largest) <= 1 || (total > MOST_AT_FIRST && 2 * sizeOf(largest) <= total)) return;
      const children = this.childrenOf(largest);
      if (shown.length > 8 && shown.length + children.length > MOST_AT_FIRST) return;
      largest.isOpen = true;
      shown.splice(shown.indexOf(largest), 1, ...children);
    }
  }

  fold(item = this.root) {
    Object.assign(item, { isOpen: false, isStale: true });
    for (const child of item.children ?? []) this.fold(child);
    if (item === this.root) this.openFirstLayers();
  }

  // The nodes with this text in their name or op, or in the name of a weight that they read.
  search(text) {
    const has = (string) => string.toLowerCase().includes(text.toLowerCase());
    const isMatch = (node) =>
      has(node.name) || has(node.op) || node.inputs.some((x) => isWeight(x) && has(x.name));
    const found = [];
    const waiting = [this.root];
    for (let seen = 0; waiting.length > 0 && seen < MOST_SEARCHED; ++seen) {
      const item = waiting.pop();
      if (item.node && isMatch(item.node)) found.push(item);
      if (!isRecursion(item)) waiting.push(...[...this.childrenOf(item)].reverse());
    }
    return found;
  }
}
