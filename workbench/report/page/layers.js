// A module as a tree of items, which grows as calls are opened or searched.

// Calls may share functions, so the tree of a small module can be huge.
const MOST_SEARCHED = 200000;

function isRecursion({ node, parent }) {
  return node?.calls.length > 0 && lineOf(parent).some((outer) => outer.node === node);
}

class Layers {
  constructor({ main, functions, strings }) {
    this.functions = new Map(functions.map(([name, rows]) => [name, readNodes(rows, strings)]));
    this.functionSizes = new Map();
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
    const graph = layerItem(label, foldGraph(leaves));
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

  // How many nodes an item stands for, with those of the calls in it.
  sizeOf(item) {
    if (!item.node) return item.children.reduce((sum, child) => sum + this.sizeOf(child), 0);
    const name = item.node.op.endsWith("PartitionedCall") && item.node.calls[0];
    if (!this.functions.has(name)) return 1;
    if (!this.functionSizes.has(name)) {
      this.functionSizes.set(name, 1); // in case it calls itself
      const body = this.functions.get(name).filter((node) => !isWeight(node));
      this.functionSizes.set(name, body.reduce((sum, node) => sum + this.sizeOf({ node }), 1));
    }
    return this.functionSizes.get(name);
  }

  // Opens what holds much of the model, while the picture still fits at a size that can be read.
  openFirstLayers() {
    const MOST_AT_FIRST = 32;
    this.root.isOpen = true;
    const sizes = new Map(this.root.children.map((item) => [item, this.sizeOf(item)]));
    const total = this.sizeOf(this.root);
    while (sizes.size > 0) {
      const [largest, size] = [...sizes].reduce((most, each) => (each[1] > most[1] ? each : most));
      if (size <= 1 || (total > MOST_AT_FIRST && 3 * size <= total)) return;
      const children = this.childrenOf(largest);
      if (sizes.size > 1 && sizes.size + children.length > MOST_AT_FIRST) return;
      if (isRecursion(largest)) return;
      largest.isOpen = true;
      sizes.delete(largest);
      for (const child of children) sizes.set(child, this.sizeOf(child));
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
