// The section that analyses one pasted review.

import { requestJson } from "./api.js";
import { clearErrors, createElement, fillTable, formatCount, getElement, setText, showError } from "./dom.js";

const HEADINGS = {
  aspect: "Aspect", opinion: "Opinion", category: "Category", polarity: "Sentiment", valence: "Valence",
  arousal: "Arousal", score: "Score",
};
let settings;
let latestRequest = 0;

export function showReviewSection(serverSettings) {
  settings = serverSettings;
  getElement("aspects-field").hidden = !settings.has_given_aspects;
  getElement("review-section").hidden = false;
}

/** Return `text` as text nodes and `mark` elements, split at every span boundary, since spans can overlap. */
function highlightTerms(text, tuples) {
  const characters = Array.from(text); // The offsets count code points, and string indices count UTF-16 units.
  const classes = characters.map(() => "");
  for (const item of tuples) {
    for (const term of ["aspect", "opinion"]) {
      for (let index = item[`${term}_start`] ?? Infinity; index < item[`${term}_end`]; index++) {
        const names = new Set([...classes[index].split(" "), term, item.polarity]);
        classes[index] = [...names].filter(Boolean).join(" ");
      }
    }
  }
  const fragment = new DocumentFragment();
  for (let start = 0, end = 1; end <= characters.length; end++) {
    if (classes[end] === classes[start]) continue;
    const segment = characters.slice(start, end).join("");
    // An aspect with both polarities gets the neutral colour.
    const className = classes[start].replace(/positive.*negative|negative.*positive/, (names) =>
      names.replace(/positive|negative/g, ""));
    fragment.append(className ? createElement("mark", { className }, segment) : segment);
    start = end;
  }
  return fragment;
}

function createCell(item, key) {
  const value = item[key];
  if (value == null) return createElement("td", { className: "muted" }, "not named");
  const text = key === "score" ? `${Math.round(value * 100)}%` : (value.toFixed?.(1) ?? value);
  return createElement("td", { className: key === "polarity" ? value : "" }, text);
}

function showTuples(text, tuples) {
  const keys = Object.keys(HEADINGS).filter((key) => tuples.some((item) => key in item));
  const rows = tuples.map((item) => keys.map((key) => createCell(item, key)));
  fillTable(getElement("tuples"), keys.map((key) => HEADINGS[key]), rows);
  getElement("highlighted").replaceChildren(highlightTerms(text, tuples));
  getElement("review-result").hidden = !tuples.length;
  setText("review-status", `${tuples.length ? formatCount(tuples.length, "opinion") : "No opinions"} found.`);
}

getElement("review-form").addEventListener("submit", async (event) => {
  event.preventDefault();
  clearErrors("review-section");
  const text = getElement("review").value.toWellFormed();
  const aspects = getElement("aspects").value.split(",").map((aspect) => aspect.trim()).filter(Boolean);
  if (!text.trim()) return showError("review", "Paste or type a review first.");
  if (settings.has_given_aspects && !aspects.length) return showError("aspects", "Type at least one aspect.");
  const inputs = settings.has_given_aspects ? { text, aspects } : text;
  const request = ++latestRequest;
  getElement("review-result").hidden = true;
  setText("review-status", "Analyzing…");
  try {
    const tuples = await requestJson("predict", { method: "POST", body: { inputs, parameters: settings.parameters } });
    if (request === latestRequest) showTuples(text, tuples);
  } catch (error) {
    setText("review-status", "");
    showError("review", error.message);
  }
});
