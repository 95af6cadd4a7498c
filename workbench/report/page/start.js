// Draws what the page's data holds.

const pageData = JSON.parse(document.getElementById("data").textContent);

document.querySelectorAll(".sketches").forEach((holder, index) => {
  const [before, after] = pageData.rewrites[index];
  const arrow = element("span", { class: "arrow" }, "→");
  const draw = () => holder.append(drawSketch(before, "removed"), arrow, drawSketch(after, "added"));
  const folded = holder.closest("details");
  if (folded) folded.addEventListener("toggle", draw, { once: true });
  else draw();
});
startViewer(document.querySelector(".viewer"), pageData.modules);
