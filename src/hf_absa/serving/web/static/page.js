// The entry point: ask for the API key if the server has one, then show the two sections.

import { getKey, requestJson, setKey } from "./api.js";
import { clearErrors, getElement, showError } from "./dom.js";
import { showFileSection } from "./file.js";
import { showReviewSection } from "./review.js";

async function loadPage() {
  try {
    const settings = await requestJson("jobs/settings");
    getElement("key-section").hidden = true;
    showReviewSection(settings);
    if (getKey()) getElement("review").focus();
    if (settings.supports_files) await showFileSection(settings);
  } catch (error) {
    if (error.status !== 401) showError("page", error.message);
  }
}

addEventListener("unauthorized", () => {
  for (const section of document.querySelectorAll("section")) section.hidden = section.id !== "key-section";
  getElement("key").focus();
  if (getKey()) showError("key", "The server did not accept this key. Check it and try again.");
});

getElement("key-form").addEventListener("submit", (event) => {
  event.preventDefault();
  clearErrors("key-section");
  const key = getElement("key").value.trim();
  // `fetch` rejects other characters in a header.
  if (!/^[ -~]+$/.test(key)) return showError("key", "Enter the key exactly as you received it.");
  setKey(key);
  loadPage();
});

loadPage();
