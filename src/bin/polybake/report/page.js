// @ts-check

/**
 * Sorts the totals by a column: numbers from the largest and names from A, or else the other way.
 * @param {HTMLTableCellElement} header
 * @returns {void}
 */
function sortBy(header) {
  const table = /** @type {HTMLTableElement} */ (header.closest("table"));
  const [body, column] = [table.tBodies[0], header.cellIndex];
  const rises = header.ariaSort ? header.ariaSort === "descending" : column === 0;
  for (const other of table.querySelectorAll("th")) other.ariaSort = null;
  header.ariaSort = rises ? "ascending" : "descending";

  const names = new Intl.Collator(undefined, { numeric: true });
  /** @type {(a: HTMLElement, b: HTMLElement) => number} */
  const compare = (a, b) =>
    column === 0
      ? names.compare(a.textContent ?? "", b.textContent ?? "")
      : Number(a.dataset.value) - Number(b.dataset.value);
  const rows = [...body.rows].sort((a, b) => compare(a.cells[column], b.cells[column]) * (rises ? 1 : -1));
  body.append(...rows);
}

/**
 * Shows the source in the place of a level while the pointer is over it.
 * @param {HTMLImageElement} level
 * @returns {void}
 */
function flip(level) {
  const [own, source] = [level.src, level.closest("tr")?.querySelector("img")];
  level.src = source?.src ?? own;
  level.addEventListener("pointerleave", () => (level.src = own), { once: true });
}

/**
 * @param {string} fragment The part of a link from its `#` on.
 * @returns {void}
 */
function unfold(fragment) {
  document.getElementById(fragment.slice(1))?.setAttribute("open", "");
}

addEventListener("click", ({ target }) => {
  if (!(target instanceof Element)) return;
  const header = target.closest("#totals th");
  if (header instanceof HTMLTableCellElement) sortBy(header);
  unfold(target.closest("a")?.getAttribute("href") ?? "");
});
addEventListener("pointerover", ({ target }) => {
  if (target instanceof HTMLImageElement && target.matches(".level img")) flip(target);
});
unfold(location.hash);
