// The section that uploads a file and follows its job. The job's id is stored, so that a reload restores it.

import { requestJson, sendRequest } from "./api.js";
import { clearErrors, createElement, formatCount, getElement, setText, showError } from "./dom.js";
import { fillForm, getReadOptions, getRunOptions } from "./form.js";

const JOB_ITEM = "hf-absa-job";
const POLL_INTERVAL_MS = 500;
const STAGES = {
  queued: "Waiting for another file to finish…",
  reading: "Checking the rows…",
  analyzing: "Analyzing the reviews…",
  reporting: "Writing the report…",
};
let settings, job, uploadController, pollTimer;

export async function showFileSection(serverSettings) {
  settings = serverSettings;
  const retention = formatDuration(settings.retention_seconds);
  setText("file-hint", `Up to ${formatUploadLimit()}. The server deletes your file and its results after ${retention}.`);
  getElement("file-section").hidden = false;
  const jobId = localStorage.getItem(JOB_ITEM);
  if (jobId) await pollJob(jobId);
}

const formatUploadLimit = () => `${settings.max_upload_bytes / 1e6} MB`;

function formatDuration(seconds) {
  const minutes = Math.max(1, Math.round(seconds / 60));
  return minutes < 120 ? formatCount(minutes, "minute") : formatCount(Math.round(minutes / 60), "hour");
}

/** Show the step `name`. If the step changes, move the focus to `focusId`, unless the user is in another section. */
function showStep(name, focusId) {
  const isChanged = getElement(`${name}-step`).hidden;
  for (const step of ["upload", "options", "progress", "done"]) getElement(`${step}-step`).hidden = step !== name;
  getElement("file-bar").hidden = !job;
  if (isChanged && !document.activeElement.closest("#review-section")) getElement(focusId).focus();
}

function showProgress(stage, fraction) {
  setText("stage", stage);
  setText("percent", fraction ? `${Math.floor(fraction * 100)}%` : "");
  if (fraction) getElement("progress").value = fraction;
  else getElement("progress").removeAttribute("value");
  getElement("progress-hint").hidden = !job;
  showStep("progress", "file-name");
}

function showResults({ id, counts, notes }) {
  const exceptions = [
    [counts.blank, "blank"],
    [counts.without_opinion, "with no opinion"],
    [counts.unsupported, "in a language that the model does not read"],
  ].filter(([count]) => count).map(([count, label]) => `${count.toLocaleString("en")} ${label}`);
  setText("counts", `Read ${formatCount(counts.rows, "row")}${exceptions.length ? ": " : ""}${exceptions.join(", ")}.`);
  getElement("notes").replaceChildren(...notes.map((note) => createElement("li", {}, note)));
  getElement("open-report").href = `static/report.html?job=${id}`;
  showStep("done", "open-report");
}

function showOptions() {
  showStep("options", "file-name");
  fillForm(job);
}

function showJob(newJob) {
  job = newJob;
  clearTimeout(pollTimer);
  clearErrors("file-section");
  setText("file-status", job?.state === "ready" && job.is_cancelled && job.options ? "The analysis was cancelled." : "");
  if (!job) {
    localStorage.removeItem(JOB_ITEM);
    return showStep("upload", "file");
  }
  localStorage.setItem(JOB_ITEM, job.id);
  setText("file-name", job.name);
  const isActive = job.state in STAGES || !job.preview;
  setText("expiry", isActive ? "" : `Deleted from the server in ${formatDuration(job.remaining_seconds)}`);
  if (isActive) {
    const stage = job.is_cancelled ? "Cancelling…" : (STAGES[job.state] ?? STAGES.reading);
    showProgress(stage, job.state === "analyzing" && job.progress);
    pollTimer = setTimeout(pollJob, POLL_INTERVAL_MS, job.id);
  } else if (job.state === "done") {
    showResults(job);
  } else {
    showOptions();
    if (job.error) showError(getElement(job.error.field).checkVisibility() ? job.error.field : "file", job.error.message);
  }
}

function showRequestError(error) {
  if (error.status === 404) showJob(null);
  setText("file-status", "");
  showError("file", error.message);
}

async function pollJob(jobId) {
  const previousJob = job;
  try {
    const newJob = await requestJson(`jobs/${jobId}`);
    if (job === previousJob) showJob(newJob); // Otherwise an action of the user has superseded this response.
  } catch (error) {
    if (job !== previousJob || error.status === 401) return;
    if (error.status === 404) return showRequestError(error);
    setText("file-error", error.message);
    pollTimer = setTimeout(pollJob, 4 * POLL_INTERVAL_MS, jobId);
  }
}

async function uploadFile(file) {
  if (!file || uploadController) return;
  if (job) return showError("file", "Delete this file before you analyze another.");
  clearErrors("file-section");
  if (file.size > settings.max_upload_bytes) {
    return showError("file", `The file is larger than ${formatUploadLimit()}. Split it.`);
  }
  const { signal } = (uploadController = new AbortController());
  showProgress("Uploading and reading the file…");
  try {
    const name = encodeURIComponent(file.name.toWellFormed());
    showJob(await requestJson(`jobs?name=${name}`, { method: "POST", body: file, signal }));
  } catch (error) {
    showJob(null);
    if (!signal.aborted) showError("file", error.message);
  }
  uploadController = null;
  getElement("file").value = "";
}

const postAction = async (action, body) => showJob(await requestJson(`jobs/${job.id}/${action}`, { method: "POST", body }));

async function downloadFile(route, suffix) {
  const download = `${job.name.replace(/\.\w+$/, "")}.${route}.${suffix}`;
  const href = URL.createObjectURL(await (await sendRequest(`jobs/${job.id}/${route}`)).blob());
  createElement("a", { href, download }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}

function addAction(id, eventType, action) {
  getElement(id).addEventListener(eventType, (event) => {
    event.preventDefault();
    (async () => action())().catch(showRequestError);
  });
}

addAction("file", "change", () => uploadFile(getElement("file").files[0]));
addAction("read-options", "change", () => {
  setText("file-status", "Reading the file…");
  return postAction("preview", getReadOptions());
});
addAction("options-step", "submit", () => {
  clearErrors("file-section");
  const options = getRunOptions();
  if (!options.text_columns.length) return showError("text_columns", "Tick the column that contains the reviews.");
  return postAction("run", options);
});
addAction("cancel", "click", () => (uploadController ? uploadController.abort() : postAction("cancel")));
addAction("edit", "click", showOptions);
addAction("download-results", "click", () => downloadFile("results", job.options.output_format));
addAction("download-report", "click", () => downloadFile("report", "html"));
addAction("delete", "click", async () => {
  if (job.state !== "ready" && !confirm("Delete this file and its results from the server?")) return;
  await sendRequest(`jobs/${job.id}`, { method: "DELETE" });
  showJob(null);
});

// A file can be dropped anywhere, since the browser would otherwise navigate to it.
for (const eventType of ["dragover", "dragleave", "drop"]) {
  addEventListener(eventType, (event) => {
    if (!event.dataTransfer.types.includes("Files") || getElement("file-section").hidden) return;
    event.preventDefault();
    document.body.classList.toggle("dragging", eventType === "dragover");
    if (eventType !== "drop") return;
    if (event.dataTransfer.files.length > 1) showError("file", "Drop one file at a time.");
    else uploadFile(event.dataTransfer.files[0]);
  });
}
