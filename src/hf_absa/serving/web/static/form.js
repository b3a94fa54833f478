// The form with a job's preview and options. Each control's id is the name of its option.

import { createElement, fillTable, getElement } from "./dom.js";

const COLUMN_FIELDS = ["date_column", "rating_column", "by"];
const READ_FIELDS = ["sheet", "encoding", "format"];
const RUN_FIELDS = [...COLUMN_FIELDS, "date_order", "output_format"];

const getValues = (fields) => Object.fromEntries(fields.map((field) => [field, getElement(field).value || null]));
const getCheckboxes = () => [...getElement("preview").querySelectorAll("input")];

export const getReadOptions = () => getValues(READ_FIELDS);

export function getRunOptions() {
  const textColumns = getCheckboxes().filter((checkbox) => checkbox.checked).map((checkbox) => checkbox.value);
  return { ...getValues(RUN_FIELDS), text_columns: textColumns, topics: getElement("topics").value.toWellFormed() };
}

function fillSelect(id, emptyLabel, names) {
  getElement(id).replaceChildren(new Option(emptyLabel, ""), ...names.map((name) => new Option(name, name)));
}

function updateDependentElements() {
  const checkboxes = getCheckboxes();
  for (const cell of getElement("preview").querySelectorAll("th, td")) {
    cell.classList.toggle("selected", checkboxes[cell.cellIndex].checked);
  }
  getElement("date_order-field").hidden = !getElement("date_column").value;
}

export function fillForm({ name, preview, read_options: readOptions, options }) {
  const { sheets = [], columns = [], rows = [], text_column: detectedColumn } = preview ?? {};
  fillSelect("sheet", "Automatic", sheets);
  for (const field of READ_FIELDS) getElement(field).value = readOptions[field] ?? "";
  getElement("sheet-field").hidden = sheets.length < 2;
  getElement("format-field").hidden = !/\.txt(\.\w+)?$/i.test(name);
  getElement("encoding-field").hidden = /\.(xlsx|parquet)$/i.test(name);
  getElement("column-options").hidden = !columns.length;

  const textColumns = options?.text_columns ?? [detectedColumn];
  const headings = columns.map((value) => {
    const checkbox = createElement("input", { type: "checkbox", value, checked: textColumns.includes(value) });
    return createElement("label", { title: value }, checkbox, value);
  });
  const cells = rows.map((row) => row.map((text) => createElement("td", { title: text }, text)));
  fillTable(getElement("preview"), headings, cells);
  for (const field of COLUMN_FIELDS) fillSelect(field, "None", columns);
  for (const field of RUN_FIELDS) getElement(field).value = options?.[field] ?? "";
  getElement("output_format").value ||= "xlsx";
  if (options) getElement("topics").value = options.topics;
  updateDependentElements();

  // In a wide table, the selected column would otherwise be outside the visible area.
  const selected = getElement("preview").querySelector("th.selected");
  const container = getElement("preview").parentElement;
  container.scrollLeft = selected ? selected.offsetLeft + selected.offsetWidth - container.clientWidth : 0;
}

getElement("column-options").addEventListener("change", updateDependentElements);
