// The viewer: a pane for each module, under one search field.

const READABLE_SCALE = 0.75;
const HINT = "Click a layer to open it, or a node to see it here. Drag to pan.";

function button(label, name, onClick) {
  const made = element("button", { type: "button", title: name, "aria-label": name }, label);
  made.addEventListener("click", onClick);
  return made;
}

function describeNode(node) {
  const MOST_LISTED = 12;
  const input = (each) => `  ${each.name}: ${each.types}${each.op === "Const" ? each.attrs : ""}`;
  const inputs = [...node.inputs.map(input), ...node.controls.map(({ name }) => `  ^${name}`)];
  if (inputs.length > MOST_LISTED) {
    inputs.splice(MOST_LISTED, Infinity, `  and ${inputs.length - MOST_LISTED} more`);
  }
  return [node.name, `${node.op}${node.attrs} → ${node.types || "no value"}`, ...inputs].join("\n");
}

class Pane {
  constructor(holder, data, title, mark) {
    Object.assign(this, { layers: new Layers(data), mark, matches: [], place: -1 });
    this.scene = element("g");
    this.status = element("span", { class: "status" });
    this.details = element("pre", { class: "details" }, HINT);
    const svg = element("svg", { tabindex: 0 }, this.scene);
    this.camera = new Camera(svg, this.scene, (target) => this.onClick(target.closest(".box")?.item));
    const tools = element(
      "header",
      {},
      element("b", {}, `${title}${this.layers.size} nodes`),
      this.status,
      button("+", "Zoom in", () => this.camera.zoom(1.4)),
      button("−", "Zoom out", () => this.camera.zoom(1 / 1.4)),
      button("Fit", "Show everything", () => this.camera.show([0, 0], this.layers.root, 0)),
      button("Fold", "Fold the layers again", () => this.fold()),
    );
    holder.append(element("section", { class: "pane" }, tools, svg, this.details));
  }

  draw() {
    measureItem(this.layers.root, this.layers);
    this.scene.replaceChildren(drawInside(this.layers.root, this.mark));
    for (const match of this.matches) this.shownFor(match).element.classList.add("match");
    if (this.selected) this.shownFor(this.selected).element.classList.add("selected");
  }

  // The item, or the folded layer that hides it.
  shownFor(item) {
    return lineOf(item).find((each) => !each.isOpen) ?? item;
  }

  fold() {
    this.layers.fold();
    this.selected = null;
    this.draw();
    const { root } = this.layers;
    this.camera.show([0, 0], root, READABLE_SCALE);
    const [first] = root.children;
    if (first && root.width * this.camera.scale > this.camera.svg.clientWidth) {
      const offset = root.width / 2 - cornerOf(first)[0] - first.width / 2;
      this.camera.move(offset * this.camera.scale, 0);
    }
  }

  setOpen(item, isOpen) {
    item.isOpen = isOpen;
    for (const each of lineOf(item)) each.isStale = true;
  }

  select(item) {
    this.selected = item;
    this.details.textContent = describeNode(item.node);
  }

  // What was clicked keeps its place on the screen.
  onClick(item) {
    if (!item) return;
    const anchor = () => cornerOf(item).map((value, axis) => value + (axis ? 0 : item.width / 2));
    const before = anchor();
    if (item.node) this.select(item);
    if (this.layers.canOpen(item)) this.setOpen(item, !item.isOpen);
    this.draw();
    this.camera.move(...anchor().map((value, axis) => (before[axis] - value) * this.camera.scale));
  }

  search(text) {
    this.matches = text ? this.layers.search(text) : [];
    this.place = -1;
    this.status.textContent = text ? `${this.matches.length} found` : "";
    this.draw();
  }

  goToMatch(step) {
    const count = this.matches.length;
    if (count === 0) return;
    this.place = this.place < 0 && step < 0 ? count - 1 : (this.place + step + count) % count;
    const match = this.matches[this.place];
    for (const layer of lineOf(match.parent)) {
      if (!layer.isOpen) this.setOpen(layer, true);
    }
    this.select(match);
    this.status.textContent = `${this.place + 1} of ${count}`;
    this.draw();
    this.camera.show(cornerOf(match), match, READABLE_SCALE);
  }
}

// Of one module, or of two: before and after.
function startViewer(holder, modules) {
  const refused = modules.find(({ refusal }) => refusal);
  if (refused) return holder.append(refused.refusal);
  const field = element("input", {
    type: "search",
    "aria-label": "Search",
    placeholder: "Search names and ops. Enter goes to the next match.",
  });
  const row = element("div", { class: "panes" });
  holder.append(field, row);
  const sides = modules.length === 1 ? [["", ""]] : [["Before: ", "removed"], ["After: ", "added"]];
  const panes = modules.map((data, index) => new Pane(row, data, ...sides[index]));
  const showFirstView = () => panes.forEach((pane) => pane.fold());
  showFirstView();
  // A notebook may load its frame while that is hidden, and so has no size.
  if (holder.clientWidth === 0) addEventListener("resize", showFirstView, { once: true });
  field.addEventListener("input", () => panes.forEach((pane) => pane.search(field.value.trim())));
  field.addEventListener("keydown", ({ key, shiftKey }) => {
    if (key === "Enter") panes.forEach((pane) => pane.goToMatch(shiftKey ? -1 : 1));
  });
}
