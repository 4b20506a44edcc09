// Calls to the service, and signing in where it has a token.

const dialog = document.getElementById("sign-in");
const form = dialog.querySelector("form");
let signingIn = null;

export class Refused extends Error {}

/** Encodes each value put into a path or query: route`monitors/${name}`. */
export function route(parts, ...values) {
  return String.raw({ raw: parts }, ...values.map(encodeURIComponent));
}

export function query(values) {
  const given = Object.entries(values).filter(([, value]) => value);
  return given.length ? `?${new URLSearchParams(given)}` : "";
}

function askForToken(wasWrong) {
  signingIn ??= new Promise((resolve) => {
    form.querySelector(".problem").textContent = wasWrong ? "That is not the token." : "";
    form.onsubmit = (event) => {
      event.preventDefault();
      sessionStorage.token = form.token.value;
      form.reset();
      dialog.close();
    };
    dialog.onclose = () => {
      signingIn = null;
      resolve();
    };
    dialog.showModal();
  });
  return signingIn;
}

async function call(method, path, body) {
  const token = sessionStorage.token;
  const headers = {
    ...(token && { Authorization: `Bearer ${token}` }),
    ...(body && { "Content-Type": "application/json" }),
  };
  const signal = AbortSignal.timeout(20_000);
  const reply = await fetch(`api/${path}`, { method, headers, signal, body: JSON.stringify(body) });
  if (reply.status === 401) {
    if (token === sessionStorage.token) await askForToken(Boolean(token));
    return call(method, path, body);
  }
  const answer = reply.status === 204 ? null : await reply.json();
  if (!reply.ok) throw new Refused(answer.detail);
  return answer;
}

export const get = (path) => call("GET", path);

export function send(method, path, body = {}) {
  return call(method, path, { by: localStorage.name ?? "", ...body });
}
