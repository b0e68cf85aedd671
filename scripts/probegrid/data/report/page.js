"use strict";
const tip = document.getElementById("tip");

// A cell's details are in its title, which serves where scripts do not run.
function explain(event) {
  const cell = event.target.closest(".heat td[title], .heat td[data-details]");
  tip.hidden = !cell;
  if (!cell) return;
  cell.dataset.details ??= cell.title;
  cell.removeAttribute("title");
  const region = cell.parentElement.cells[0].textContent;
  const layer = cell.closest("table").rows[0].cells[cell.cellIndex].textContent;
  tip.textContent = `${region}, layer ${layer}: ${cell.dataset.details}`;
  const box = cell.getBoundingClientRect();
  const right = document.documentElement.clientWidth - tip.offsetWidth - 8;
  const above = box.top - tip.offsetHeight - 6;
  tip.style.left = `${Math.max(8, Math.min(box.left, right))}px`;
  tip.style.top = `${above < 0 ? box.bottom + 6 : above}px`;
}

for (const type of ["pointerover", "pointermove", "click"]) document.addEventListener(type, explain);
document.addEventListener("wheel", () => (tip.hidden = true), { passive: true });
document.addEventListener("touchmove", () => (tip.hidden = true), { passive: true });

// Not every browser opens a closed section when a link leads into it.
for (const link of document.querySelectorAll("#findings a")) {
  link.addEventListener("click", () => {
    document.querySelector(link.hash).closest("details").open = true;
  });
}
