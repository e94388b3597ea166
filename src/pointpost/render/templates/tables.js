// Sorting and filtering. Without scripts the tables are whole and these controls stay hidden.
for (const block of document.querySelectorAll(".numbers")) {
  const body = block.querySelector("tbody");
  const rows = [...body.rows];
  const headers = [...block.querySelectorAll("thead th")];
  const collator = new Intl.Collator("en", { numeric: true });

  const sortBy = (header) => {
    const sign = header.ariaSort === "ascending" ? -1 : 1;
    const text = (row) => row.cells[header.cellIndex].textContent;
    const number = (row) => Number(text(row).replace("∞", "Infinity"));
    const byText = (a, b) => sign * collator.compare(text(a), text(b));
    // Missing values go last in both directions.
    const byNumber = (a, b) =>
      isNaN(number(a)) - isNaN(number(b)) || sign * (number(a) - number(b)) || 0;
    for (const other of headers) other.ariaSort = null;
    header.ariaSort = sign > 0 ? "ascending" : "descending";
    body.replaceChildren(...[...rows].sort(header.matches(".words") ? byText : byNumber));
  };
  for (const header of headers) {
    const button = document.createElement("button");
    button.append(...header.childNodes);
    header.append(button);
    header.addEventListener("click", () => sortBy(header));
  }

  const filter = block.querySelector(".filter");
  const count = filter.querySelector("span");
  const total = `${rows.length.toLocaleString("en")} row${rows.length === 1 ? "" : "s"}`;
  count.textContent = total;
  filter.hidden = false;
  filter.addEventListener("input", (event) => {
    const wanted = event.target.value.trim().toLowerCase();
    for (const row of rows) {
      row.hidden = ![...row.cells].some((cell) => cell.textContent.toLowerCase().includes(wanted));
    }
    const shown = rows.filter((row) => !row.hidden).length;
    count.textContent = wanted ? `${shown.toLocaleString("en")} of ${total}` : total;
  });
}
