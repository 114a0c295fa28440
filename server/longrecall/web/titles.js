// What a session is called: its title, or else its first words, since an id may say nothing.

import { textOf } from "./content.js";
import { el, fill } from "./elements.js";
import { get, path } from "./server.js";
import { directed } from "./text.js";

const OPENING_MESSAGES = 3;
const OPENING_CHARACTERS = 80;

const titles = new Map();
// A review can list thousands of sessions, so a title is fetched only when it is about to be seen.
const nearSight = new IntersectionObserver(
  (entries) => {
    for (const { target } of entries.filter((entry) => entry.isIntersecting)) {
      nearSight.unobserve(target);
      target.loadTitle();
    }
  },
  { rootMargin: "200%" },
);

/** A title may quote a message that has since been erased, so none outlives its view. */
export function forgetTitles() {
  titles.clear();
  nearSight.disconnect();
}

export const sessionPath = (user, id) => path`users/${user}/sessions/${id}`;

/** Shows the id until the title is known. `session` saves a call if the caller has it. */
export function titleView(user, id, session) {
  const element = el("span.title", {}, directed("bdi", session?.title ?? id));
  element.loadTitle = async () => {
    if (!titles.has(id)) titles.set(id, titleOf(user, id, session));
    fill(element, directed("bdi", await titles.get(id).catch(() => id)));
  };
  nearSight.observe(element);
  return element;
}

async function titleOf(user, id, session) {
  const { title } = session ?? (await get(sessionPath(user, id)));
  if (title) return title;
  const { messages } = await get(`${sessionPath(user, id)}/messages`, { limit: OPENING_MESSAGES });
  const text = textOf(messages.find(({ role }) => role === "user") ?? {}).trim();
  const start = text.slice(0, OPENING_CHARACTERS);
  return (start === text ? text : `${start.replace(/\s+\S*$|\p{Cs}$/u, "")}…`) || id;
}
