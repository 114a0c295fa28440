// The user's sessions, the latest first.

import { counted, day, el, empty, heading } from "../elements.js";
import { filtered, pagedList } from "../lists.js";
import { href, link } from "../place.js";
import { get, path } from "../server.js";
import { titleView } from "../titles.js";

const SESSIONS_AT_ONCE = 20;

export function sessionsView({ user }) {
  const [input, results] = filtered("Filter by title or id", async (query) => {
    const sessions = await pagedList("Sessions", async (after) => {
      const fields = { query, after, order: "recent", limit: SESSIONS_AT_ONCE };
      const page = await get(path`users/${user}/sessions`, fields);
      return [page.sessions.map((session) => rowView(user, session)), page.next];
    });
    if (sessions) return sessions;
    const search = link({ view: "search", q: query }, "Search the messages");
    return query ? empty("No title or id holds that. ", search, ".") : empty("No sessions yet.");
  });
  return [heading("Sessions", "Each conversation, the latest first."), input, results];
}

function rowView(user, session) {
  const { id, messages, last } = session;
  return el(
    "li.row",
    {},
    el(
      "a.lead",
      { href: href({ view: "session", session: id }) },
      titleView(user, id, session),
      el("small", {}, counted(messages, "message"), last && [" · ", day(last)]),
    ),
  );
}
