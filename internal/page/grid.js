// Makes each grid one stop for the Tab key. The arrow keys move within it.
"use strict";
for (const grid of document.querySelectorAll(".grid")) {
  const links = [...grid.querySelectorAll("a")];
  let current = links[0];
  for (const link of links.slice(1)) link.tabIndex = -1;

  grid.addEventListener("focusin", ({ target }) => {
    if (!target.matches("a")) return;
    current.tabIndex = -1;
    current = target;
    current.tabIndex = 0;
    if (!target.matches(":focus-visible")) return; // a click must not lose its link from under the pointer
    grid.style.scrollPaddingTop = (grid.querySelector("thead td")?.offsetHeight ?? 0) + 4 + "px";
    for (const part of [target.closest("tr"), target]) part.scrollIntoView({ block: "nearest", inline: "nearest" });
  });

  // inRow returns the link of the next row that has one, in the same column if it can.
  function inRow(sibling) {
    const cell = current.parentElement;
    for (let row = cell.parentElement[sibling]; row; row = row[sibling]) {
      const link = row.cells[cell.cellIndex].querySelector("a") ?? row.querySelector("a");
      if (link) return link;
    }
  }

  const moves = {
    ArrowLeft: () => links[links.indexOf(current) - 1],
    ArrowRight: () => links[links.indexOf(current) + 1],
    ArrowUp: () => inRow("previousElementSibling"),
    ArrowDown: () => inRow("nextElementSibling"),
    Home: () => links[0],
    End: () => links.at(-1),
  };
  grid.addEventListener("keydown", (event) => {
    if (!current || !moves[event.key] || event.altKey || event.metaKey) return; // Alt and an arrow is Back
    event.preventDefault();
    moves[event.key]()?.focus({ preventScroll: true });
  });
}
