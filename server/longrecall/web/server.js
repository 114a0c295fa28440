// Calls to the server that served this page.

export const key = {
  get: () => sessionStorage.getItem("key"),
  set: (secret) => sessionStorage.setItem("key", secret),
  clear: () => sessionStorage.removeItem("key"),
};

/** A tag for templates, which escapes each id: path`users/${user}`. */
export function path(pieces, ...ids) {
  // A browser resolves these as steps of the path, however they are escaped.
  if (ids.some((id) => id === "." || id === "..")) {
    throw new Error("A browser cannot send the id “.” or “..”. Use the command line for it.");
  }
  return String.raw(pieces, ...ids.map(encodeURIComponent));
}

export async function send(method, target, body) {
  const headers = { Authorization: `Bearer ${key.get()}` };
  const options = { method, headers, body, cache: "no-store" };
  const response = await fetch(`v1/${target}`, options).catch(() => {
    throw new Error("The server does not answer. Is it running?");
  });
  if (response.ok) return response;
  const problem = await response.json().catch(() => ({}));
  const detail = problem.detail ?? `The server answered with status ${response.status}.`;
  throw Object.assign(new Error(detail), { status: response.status, problem });
}

export async function call(method, target, body) {
  return (await send(method, target, body && JSON.stringify(body))).json();
}

export function pageOf(target, limit, after) {
  return call("GET", `${target}?limit=${limit}${after ? `&after=${after}` : ""}`);
}
