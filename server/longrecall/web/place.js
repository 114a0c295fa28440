// Where the reader is. It is kept in the URL, as in #session?user=ana&session=monday&message=m1.

import { el } from "./elements.js";
import { queryOf } from "./server.js";

export function here() {
  const [, view, query] = location.hash.match(/^#?([^?]*)(.*)/);
  return { ...Object.fromEntries(new URLSearchParams(query)), view };
}

/** The address of a place. It is of the user who is open, unless it names one. */
export function href({ view, user = here().user, ...fields }) {
  return `#${view}${queryOf({ user, ...fields })}`;
}

export const link = (place, ...content) => el("a", { href: href(place) }, content);

/** Opens a place as a step that Back undoes, unless it is open already. */
export function go(place, state = null) {
  const isOpen = href(place) === location.hash && !state;
  history[isOpen ? "replaceState" : "pushState"](state, "", href(place));
  dispatchEvent(new PopStateEvent("popstate"));
}

/** Opens a place instead of this one, to which Back should not lead. */
export function replace(place, state = null) {
  history.replaceState(state, "", href(place));
  redraw();
}

export const redraw = () => dispatchEvent(new Event("redraw"));

/** Changes the URL to match what is on the screen already. */
export function amend(fields) {
  history.replaceState(history.state, "", href({ ...here(), ...fields }));
}

/** What a reload and Back need, but a bookmark should not have. */
export const remembered = () => history.state ?? {};
export const remember = (state) => history.replaceState({ ...remembered(), ...state }, "");
