// Making elements, and asking the server. Text only ever enters the page as text nodes.

const DOUBLE_TAP_MS = 400;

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

// `retry` is offered, unless the server has refused the request itself.
export function complain(error = null, retry = null) {
  const message = error?.message ?? "";
  const canRetry = retry && !(error.status < 500);
  const button = canRetry && make("button", { onclick: retry }, "Try again");
  byId("problem").replaceChildren(message.charAt(0).toUpperCase() + message.slice(1), button || "");
  byId("problem").hidden = !message;
}

// An event handler that shows its failure on the page.
export const guarded = (work) =>
  async function attempt(event) {
    try {
      complain();
      await work(event);
    } catch (error) {
      complain(error, () => attempt(event));
    }
  };

// Asks in a dialog, whose Cancel has the focus.
export function confirmed(question, yes) {
  const dialog = byId("confirm");
  byId("question").textContent = question;
  byId("yes").textContent = yes;
  byId("yes").onclick = () => dialog.close("yes");
  byId("no").onclick = () => dialog.close();
  dialog.returnValue = "";
  dialog.showModal();
  ignoreTapsBriefly();
  return new Promise((resolve) => (dialog.onclose = () => resolve(dialog.returnValue === "yes")));
}

// After a click, another button may lie under the pointer. The rest of a double click, or of a key
// that is held down, must neither press it nor give it the focus.
function dropRepeat(event) {
  const isRepeat = event.type === "keydown" ? event.repeat && event.key === "Enter" : event.detail > 1;
  if (!isRepeat || !event.target.closest("button, a") || event.target.closest(".repeats")) return;
  event.preventDefault();
  event.stopPropagation();
}
for (const type of ["mousedown", "click", "keydown"]) addEventListener(type, dropRepeat, { capture: true });

let tapTimer;

// Some phones do not count the taps of a double tap.
export function ignoreTapsBriefly(ms = DOUBLE_TAP_MS) {
  document.body.classList.add("ignores-taps");
  clearTimeout(tapTimer);
  tapTimer = setTimeout(() => document.body.classList.remove("ignores-taps"), ms);
}

// The part after # names the game, so a reload keeps it and each tab has its own.
// Returns a function that opens it again.
export function route(showLobby, showGame) {
  const follow = guarded(() => {
    const key = location.hash.slice(1);
    byId("lobby").hidden = Boolean(key);
    byId("leave").hidden = !key;
    byId("game").hidden = byId("show-rules").hidden = true;
    byId("title").textContent = byId("turn").textContent = "";
    for (const id of ["seats", "heat", "picture"]) byId(id).replaceChildren();
    for (const dialog of document.querySelectorAll("dialog")) dialog.close();
    if (key) scrollTo(0, 0);
    return key ? showGame(encodeURIComponent(key)) : showLobby();
  });
  addEventListener("hashchange", follow);
  follow();
  return follow;
}
