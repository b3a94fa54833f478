// Display a job's report. A link cannot send the API key, so the report is fetched and then replaces this document.

import { sendRequest } from "./api.js";

try {
  const jobId = encodeURIComponent(new URLSearchParams(location.search).get("job"));
  const html = await (await sendRequest(`jobs/${jobId}/report`)).text();
  // The server has escaped the users' text, and `DOMParser` marks any script as non-executable.
  document.documentElement.replaceWith(new DOMParser().parseFromString(html, "text/html").documentElement);
} catch (error) {
  const keyAdvice = "This server needs a key. Enter it on the main page, and open the report from there.";
  document.querySelector("p").textContent = error.status === 401 ? keyAdvice : error.message;
}
