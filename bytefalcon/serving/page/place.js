// Where on the page the user is. It is kept in the address, so a reload comes back to it.

const listeners = [];

export const place = { view: "sheet", ...Object.fromEntries(new URLSearchParams(location.hash.slice(1))) };
export const onMove = (listener) => listeners.push(listener);

export function go(changes) {
  Object.assign(place, changes);
  history.replaceState(null, "", `#${new URLSearchParams(Object.entries(place).filter(([, value]) => value))}`);
  for (const listener of listeners) listener();
}
