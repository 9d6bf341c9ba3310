for (const button of document.querySelectorAll("th button")) {
  button.addEventListener("click", () => {
    const header = button.parentElement, body = header.closest("table").tBodies[0];
    const sign = header.ariaSort === "ascending" ? -1 : 1;
    for (const other of header.parentElement.cells) other.ariaSort = null;
    header.ariaSort = sign > 0 ? "ascending" : "descending";
    const place = (row) => Number(row.cells[header.cellIndex].dataset.place);
    // A cell with no value has no place, and stays at the end.
    body.append(...[...body.rows].sort((a, b) => isNaN(place(a)) - isNaN(place(b)) || sign * (place(a) - place(b)) || 0));
  });
}
