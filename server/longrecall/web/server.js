// Calls to the server that served this page.

export const key = {
  get: () => sessionStorage.getItem("key"),
  set: (secret) => sessionStorage.setItem("key", secret),
  clear: () => sessionStorage.removeItem("key"),
};

/** What the key may do: `admin`, `user` and `read_only`. Signing in fills it. */
export const account = {};

/** Gives its arguments back if the key may write, so that no control is offered in vain. */
export const ifWritable = (...controls) => (account.read_only ? [] : controls);

/** A tag for templates, which escapes each id: path`users/${user}`. */
export function path(pieces, ...ids) {
  // A browser resolves these as steps of the path, however they are escaped.
  if (ids.some((id) => id === "." || id === "..")) {
    throw new Error("A browser cannot send the id “.” or “..”. Use the command line for it.");
  }
  return String.raw(pieces, ...ids.map(encodeURIComponent));
}

export function queryOf(fields) {
  const query = String(new URLSearchParams(Object.entries(fields).filter(([, value]) => value)));
  return query && `?${query}`;
}

export function authorization() {
  const odd = key.get()?.match(/[^ -~]/u)?.[0];
  if (!odd) return `Bearer ${key.get() ?? ""}`;
  const code = odd.codePointAt(0).toString(16).toUpperCase().padStart(4, "0");
  throw new Error(`The key holds the character ${odd} (U+${code}). Paste the key alone.`);
}

export async function send(method, target, body) {
  const options = { method, body, headers: { Authorization: authorization() }, cache: "no-store" };
  const response = await fetch(`v1/${target}`, options).catch(lostConnection);
  if (response.ok) return response;
  throw refusal(response.status, await response.json().catch(() => null));
}

export async function call(method, target, body) {
  return (await send(method, target, body && JSON.stringify(body))).json().catch(lostConnection);
}

export const get = (target, fields = {}) => call("GET", target + queryOf(fields));

/** Posts a file, and tells `onProgress` the share that is sent, which `fetch` cannot. */
export async function upload(target, file, onProgress) {
  const request = Object.assign(new XMLHttpRequest(), { responseType: "json" });
  request.open("POST", `v1/${target}`);
  request.setRequestHeader("Authorization", authorization());
  request.upload.onprogress = ({ loaded, total }) => onProgress(loaded / total);
  await new Promise((resolve) => {
    request.onloadend = resolve;
    request.send(file);
  });
  if (!request.status) lostConnection();
  if (request.status !== 200) throw refusal(request.status, request.response);
  return request.response;
}

/** For `catch`: turns a 404 into null. */
export function unlessMissing(error) {
  if (error.status === 404) return null;
  throw error;
}

function lostConnection() {
  throw new Error("The server does not answer. Is it running?");
}

function refusal(status, problem) {
  if (status === 401) dispatchEvent(new Event("unauthorized"));
  const detail = problem?.detail ?? `The server answered with status ${status}.`;
  return Object.assign(new Error(detail), { status, problem });
}
