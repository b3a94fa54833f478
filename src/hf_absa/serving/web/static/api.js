// Requests to the server. The API key is stored for this tab only.

const KEY_ITEM = "hf-absa-key";
const STATUS_MESSAGES = {
  401: "The server did not accept the key.",
  413: "This is too long for the server. Shorten it.",
  429: "The server is busy. Try again in a moment.",
  503: "The server is starting or stopping. Try again in a moment.",
};

export const getKey = () => sessionStorage.getItem(KEY_ITEM);
export const setKey = (key) => sessionStorage.setItem(KEY_ITEM, key);

/** Send a `File` or a JSON `body` to `path`. A failure throws an error with a displayable message and a `status`. */
export async function sendRequest(path, { method = "GET", body, signal } = {}) {
  const headers = getKey() ? { Authorization: `Bearer ${getKey()}` } : {};
  if (body) headers["Content-Type"] = body instanceof File ? "application/octet-stream" : "application/json";
  if (body && !(body instanceof File)) body = JSON.stringify(body);
  // The URL is relative to this module, so that a reverse proxy can add a path prefix.
  const response = await fetch(new URL(`../${path}`, import.meta.url), { method, headers, body, signal }).catch(() => {
    throw new Error("The server cannot be reached. Check your connection, and that the server is running.");
  });
  if (response.ok) return response;
  const { status } = response;
  if (status === 401) dispatchEvent(new Event("unauthorized"));
  // Only the messages of the job routes are written for this page.
  const { detail } = path.startsWith("jobs") && status !== 401 ? await response.json().catch(() => ({})) : {};
  const message = typeof detail === "string" ? detail : STATUS_MESSAGES[status];
  throw Object.assign(new Error(message ?? "The server could not process this. Try again."), { status });
}

export const requestJson = async (path, options) => (await sendRequest(path, options)).json();
