// A passage that a question or a search has found.

import { el, tag } from "./elements.js";
import { byline, messageActions } from "./messages.js";
import { link } from "./place.js";
import { reasonsView } from "./reasons.js";
import { folded } from "./text.js";
import { titleView } from "./titles.js";

export function hitView(user, hit) {
  return el(
    "li.card",
    {},
    byline(hit, hit.excerpt && tag("Excerpt"), sourceLink(user, hit)),
    folded(hit.text),
    el("div.foot", {}, reasonsView(hit), messageActions(user, hit)),
  );
}

/** Opens the hit's session at its message. */
export function sourceLink(user, { id, session }) {
  const anchor = link({ view: "session", session, message: id }, titleView(user, session));
  return Object.assign(anchor, { className: "source", ariaDescription: "Opens the session here." });
}
