// Pans and zooms a scene in an SVG element, and tells a click from a drag.

class Camera {
  constructor(svg, scene, onClick) {
    Object.assign(this, { svg, scene, x: 0, y: 0, scale: 1 });
    let press = null;
    svg.addEventListener("pointerdown", (event) => {
      if (event.button !== 0) return;
      press = { x: event.clientX, y: event.clientY, target: event.target, isDrag: false };
      svg.setPointerCapture(event.pointerId);
    });
    svg.addEventListener("pointermove", (event) => {
      if (!press) return;
      const [dx, dy] = [event.clientX - press.x, event.clientY - press.y];
      if (!press.isDrag && Math.hypot(dx, dy) < 4) return;
      Object.assign(press, { x: event.clientX, y: event.clientY, isDrag: true });
      this.move(dx, dy);
    });
    svg.addEventListener("pointerup", () => {
      if (press && !press.isDrag) onClick(press.target);
      press = null;
    });
    svg.addEventListener("pointercancel", () => (press = null));
    svg.addEventListener("wheel", (event) => this.onWheel(event), { passive: false });
  }

  // Until the picture has been clicked, the wheel scrolls the page. A pinch comes with ctrlKey.
  onWheel(event) {
    if (!event.ctrlKey && document.activeElement !== this.svg) return;
    event.preventDefault();
    const { left, top } = this.svg.getBoundingClientRect();
    const pixels = event.deltaY * (event.deltaMode === WheelEvent.DOM_DELTA_PIXEL ? 1 : 30);
    this.zoom(Math.exp(-pixels / 400), event.clientX - left, event.clientY - top);
  }

  move(dx, dy) {
    this.x += dx;
    this.y += dy;
    this.scene.setAttribute("transform", `translate(${this.x} ${this.y}) scale(${this.scale})`);
  }

  zoom(factor, x = this.svg.clientWidth / 2, y = this.svg.clientHeight / 2) {
    factor = Math.min(4, Math.max(0.01, this.scale * factor)) / this.scale;
    this.scale *= factor;
    this.move((x - this.x) * (1 - factor), (y - this.y) * (1 - factor));
  }

  // Shows all of a rectangle, or its top if all of it would be smaller than `leastScale`.
  show([x, y], { width, height }, leastScale) {
    const [across, down] = [this.svg.clientWidth, this.svg.clientHeight];
    this.scale = Math.max(leastScale, Math.min(1, across / width, down / height));
    this.x = across / 2 - (x + width / 2) * this.scale;
    this.y = Math.max(0, (down - height * this.scale) / 2) - y * this.scale;
    this.move(0, 0);
  }
}
