// DOM construction. Strings always become text nodes.

export const getElement = (id) => document.getElementById(id);

export function createElement(tag, properties, ...children) {
  const element = Object.assign(document.createElement(tag), properties);
  element.append(...children);
  return element;
}

/** Replace the content of `table` with one row of `headings` and the `rows`, which are arrays of `td` elements. */
export function fillTable(table, headings, rows) {
  const headingCells = headings.map((heading) => createElement("th", { scope: "col" }, heading));
  table.replaceChildren(createElement("thead", {}, createElement("tr", {}, ...headingCells)));
  const body = table.createTBody();
  for (const cells of rows) body.append(createElement("tr", {}, ...cells));
}

/** Set the text only if it differs, because a screen reader announces every write to a live region. */
export function setText(id, text) {
  if (getElement(id).textContent !== text) getElement(id).textContent = text;
}

export function showError(field, message) {
  setText(`${field}-error`, message);
  getElement(field)?.setAttribute("aria-invalid", "true");
  getElement(field)?.focus();
  getElement(`${field}-error`).scrollIntoView({ block: "nearest" });
}

export function clearErrors(sectionId) {
  for (const element of getElement(sectionId).querySelectorAll(".error")) element.textContent = "";
  for (const element of getElement(sectionId).querySelectorAll("[aria-invalid]")) element.ariaInvalid = null;
}

export const formatCount = (count, noun) => `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;
