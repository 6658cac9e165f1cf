// Making elements, and asking the server. Text only ever enters the page as text nodes.

export const byId = (id) => document.getElementById(id);
export const percent = (share) => `${Math.round(100 * share)}%`;
export const pause = (ms) => new Promise((resolve) => setTimeout(resolve, ms));

export function make(tag, properties = {}, ...children) {
  const { style, ...rest } = properties;
  const element = Object.assign(document.createElement(tag), rest);
  for (const [name, value] of Object.entries(style ?? {})) element.style.setProperty(name, value);
  element.append(...children.filter(Boolean));
  return element;
}

export function picture(svg) {
  return new DOMParser().parseFromString(svg, "image/svg+xml").documentElement;
}

export async function ask(path, body, method = body ? "POST" : "GET") {
  const headers = { "Content-Type": "application/json" };
  const response = await fetch(`/api/${path}`, { method, headers, body: JSON.stringify(body) }).catch(() => {
    throw new Error("The server does not answer. Is it still running?");
  });
  const answer = await response.json().catch(() => ({ error: response.statusText }));
  if (!response.ok) throw Object.assign(new Error(answer.error), { status: response.status });
  return answer;
}

export function complain(message = "") {
  byId("problem").textContent = message.charAt(0).toUpperCase() + message.slice(1);
  byId("problem").hidden = !message;
}

// An event handler that shows its failure on the page.
export const guarded = (work) => async (event) => {
  try {
    complain();
    await work(event);
  } catch (error) {
    complain(error.message);
  }
};

// The part after # names the game, so a reload keeps it and each tab has its own.
export function route(showLobby, showGame) {
  const follow = guarded(() => {
    const key = location.hash.slice(1);
    byId("lobby").hidden = Boolean(key);
    byId("leave").hidden = !key;
    byId("game").hidden = true;
    byId("title").textContent = "";
    return key ? showGame(encodeURIComponent(key)) : showLobby();
  });
  addEventListener("hashchange", follow);
  follow();
}
