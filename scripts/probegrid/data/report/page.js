"use strict";
const tip = document.getElementById("tip");
const all = (selector, root = document) => [...root.querySelectorAll(selector)];

// A cell's details are in its title, which serves where scripts do not run.
for (const cell of all(".heat td[title]")) {
  cell.dataset.details = cell.title;
  cell.removeAttribute("title");
}

function explain(part, at) {
  tip.hidden = !part;
  for (const network of all(".network")) {
    const ends = network.contains(part) ? part.dataset.ends.split(" ") : [];
    network.classList.toggle("pointed", ends.length > 0);
    for (const other of all("g", network)) {
      const joins = other.dataset.ends.split(" ");
      const [fewer, more] = joins.length < ends.length ? [joins, ends] : [ends, joins];
      other.classList.toggle("near", ends.length > 0 && fewer.every((end) => more.includes(end)));
    }
  }
  if (!part) return;
  tip.textContent = part.dataset.details;
  const box = at ?? part.getBoundingClientRect();
  const right = document.documentElement.clientWidth - tip.offsetWidth - 8;
  const above = box.top - tip.offsetHeight - 6;
  // It is placed on the page, and so scrolls away with what it explains.
  tip.style.left = `${scrollX + Math.max(8, Math.min(box.left, right))}px`;
  tip.style.top = `${scrollY + (above < 0 ? box.bottom + 6 : above)}px`;
}

for (const type of ["pointermove", "click"]) {
  document.addEventListener(type, ({ target, clientX: left, clientY: top }) => {
    const part = target.closest("[data-details]");
    explain(part, part?.matches(".edge") ? { left, top, bottom: top + 12 } : undefined);
  });
}
document.addEventListener("focusin", ({ target }) => explain(target.closest("[data-details]")));
for (const box of all(".scroll")) {
  box.addEventListener("scroll", () => explain(box.querySelector(":focus[data-details]")));
}

// Each map and circuit is one stop for Tab, and the arrows move within it.
const STEPS = { ArrowLeft: [0, -1], ArrowRight: [0, 1], ArrowUp: [-1, 0], ArrowDown: [1, 0] };
const order = (root) => [...all(".node", root), ...all(".edge", root).reverse(), ...all("td[data-details]", root)];
for (const root of all(".heat, .network")) {
  order(root).forEach((part, place) => part.setAttribute("tabindex", place ? -1 : 0));
}

function neighbour(part, [down, across]) {
  if (!part.matches("td")) {
    const parts = order(part.closest(".network"));
    return parts[parts.indexOf(part) + down + across];
  }
  const rows = part.closest("table").rows;
  let [row, column, cell] = [part.parentElement.rowIndex, part.cellIndex];
  do cell = rows[(row += down)]?.cells[(column += across)];
  while (cell && !cell.dataset.details);
  return cell;
}

document.addEventListener("keydown", (event) => {
  if (event.key === "Escape") explain(null);
  const part = event.target.closest("[data-details]");
  if (!part || !STEPS[event.key]) return;
  event.preventDefault();
  const next = neighbour(part, STEPS[event.key]);
  if (!next) return;
  part.setAttribute("tabindex", -1);
  next.setAttribute("tabindex", 0);
  next.focus();
});

// A figure that has been shrunk can be enlarged, and whatever is too wide says so.
for (const figure of all("figure:has(img, svg)")) {
  const button = figure.querySelector("figcaption").appendChild(document.createElement("button"));
  button.textContent = "Enlarge";
  button.addEventListener("click", () => {
    button.textContent = figure.classList.toggle("large") ? "Shrink" : "Enlarge";
    measure();
  });
  figure.querySelector("img")?.addEventListener("click", () => button.hidden || button.click());
}

function measure() {
  const boxes = all(".scroll").map((box) => [box, box.scrollWidth > box.clientWidth + 1, box.clientWidth]);
  for (const [box, wider, room] of boxes) {
    if (box.nextElementSibling?.matches(".more")) box.nextElementSibling.remove();
    box.removeAttribute("tabindex");
    if (wider) {
      box.tabIndex = 0;
      box.insertAdjacentHTML("afterend", '<p class="more">Scroll sideways for the rest →</p>');
    }
    const picture = box.querySelector("img, svg");
    if (picture) box.parentElement.querySelector("button").hidden = picture.getAttribute("width") <= room;
  }
}

// Not every browser opens a closed section when an address leads into it, or prints one.
function follow() {
  const target = document.getElementById(decodeURIComponent(location.hash.slice(1)));
  const section = target?.closest("details");
  if (section) section.open = true;
  target?.scrollIntoView();
}
addEventListener("beforeprint", () => all("details").forEach((section) => (section.open = true)));
addEventListener("hashchange", follow);
addEventListener("resize", measure);
document.addEventListener("toggle", measure, true);
if (location.hash) history.scrollRestoration = "manual";
measure();
follow();
