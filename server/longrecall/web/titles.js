// What a session is called: its title, or else its first words, since an id may say nothing.

import { textOf } from "./content.js";
import { el, fill } from "./elements.js";
import { get, path } from "./server.js";
import { directed } from "./text.js";

const OPENING_MESSAGES = 3;
const OPENING_CHARACTERS = 80;

const titles = new Map();

/** A title may quote a message that has since been erased, so none outlives its view. */
export const forgetTitles = () => titles.clear();

export const sessionPath = (user, id) => path`users/${user}/sessions/${id}`;

/** Shows the id until the title is known. `session` saves a call if the caller has it. */
export function titleView(user, id, session) {
  const element = el("span.title", {}, directed("bdi", session?.title ?? id));
  if (!titles.has(id))
    titles.set(
      id,
      titleOf(user, id, session).catch(() => id),
    );
  titles.get(id).then((title) => fill(element, directed("bdi", title)));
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
