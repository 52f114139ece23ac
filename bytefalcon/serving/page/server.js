// Asking the server, and what it last said of the working folder.

import { byId } from "./dom.js";

const IDLE_MS = 1000;
const BUSY_MS = 400;

export const state = { tasks: [], files: [] };
const listeners = [];
let timer;
let asked = 0;

export async function send(route, body) {
  const headers = { Authorization: `Bearer ${byId("key").value}` };
  const response = await fetch(`page/${route}`, { method: "POST", headers, body }).catch(() => null);
  byId("offline").hidden = Boolean(response);
  if (!response) throw new Error("The server does not answer, so that was not done.");
  byId("locked").hidden = response.status !== 401;
  if (response.status === 401) throw Object.assign(new Error("Type the key first."), { isShownAlready: true });
  const reply = await response.json();
  if (!response.ok) throw new Error(reply.error.message);
  return reply;
}

export const post = (route, body = {}) => send(route, JSON.stringify(body));
export const onState = (listener) => listeners.push(listener);
export const taskNamed = (name) => state.tasks.find((task) => task.name === name);

// It goes on for as long as the page is open, so another tab's work shows, and so does a server that has come back.
export async function refresh() {
  const turn = ++asked;
  clearTimeout(timer);
  const reply = await post("state").catch(() => null);
  if (turn !== asked) return;
  timer = setTimeout(refresh, reply?.tasks.some((task) => task.progress) ? BUSY_MS : IDLE_MS);
  if (!reply) return;
  Object.assign(state, reply);
  for (const listener of listeners) listener();
}

byId("key").value = sessionStorage.getItem("key") ?? "";
byId("key").addEventListener("change", () => {
  sessionStorage.setItem("key", byId("key").value);
  refresh();
});
