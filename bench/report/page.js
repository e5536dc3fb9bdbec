// A click on a heading sorts by its column, and a second click reverses that. Empty cells stay last.
for (const heading of document.querySelectorAll("th")) {
  heading.addEventListener("click", () => {
    const direction = heading.ariaSort === "ascending" ? -1 : 1;
    for (const other of heading.parentNode.children) other.ariaSort = null;
    heading.ariaSort = direction > 0 ? "ascending" : "descending";

    const body = heading.closest("table").tBodies[0];
    const order = (...rows) => {
      const [a, b] = rows.map((row) => row.cells[heading.cellIndex]);
      if (!a.textContent || !b.textContent) return !a.textContent - !b.textContent;
      if (a.dataset.value && b.dataset.value) return direction * (a.dataset.value - b.dataset.value);
      return direction * a.textContent.localeCompare(b.textContent, "en", { numeric: true });
    };
    body.append(...[...body.rows].sort(order));
  });
}
