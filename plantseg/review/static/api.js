// Requests to the server. Addresses are relative, and so they carry the page's token.

export class Offline extends Error {
  message =
    "The server does not answer, and the page keeps trying. " +
    "If plantseg review has stopped, start it again and open its address.";
}

// Names this tab, for its own undo. It passes through a reload, but not to a duplicate of the tab.
export const TAB = sessionStorage.tab ?? crypto.randomUUID();
sessionStorage.removeItem("tab");
addEventListener("pagehide", () => (sessionStorage.tab = TAB));

export const pause = (milliseconds) => new Promise((resolve) => setTimeout(resolve, milliseconds));

export async function request(path, options) {
  const response = await fetch(`api/${path}`, options).catch((error) => {
    throw error.name === "AbortError" ? error : new Offline();
  });
  if (!response.ok) {
    const answer = await response.json().catch(() => ({ error: response.statusText }));
    throw new Error(answer.error);
  }
  return response;
}

export async function get(path, parameters = {}) {
  return (await request(`${path}?${new URLSearchParams(parameters)}`)).json();
}

const MAX_KEPT_ALIVE = 30_000; // browsers allow 64 kB in all

// A small request is sent so that it outlives the tab.
export async function post(path, value) {
  const body = JSON.stringify(value);
  const headers = { "Content-Type": "application/json" };
  const keepalive = body.length < MAX_KEPT_ALIVE;
  return (await request(path, { method: "POST", headers, body, keepalive })).json();
}
