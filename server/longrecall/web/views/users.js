// The users, for the admin key.

import { counted, el, empty, exactId, form, heading } from "../elements.js";
import { filtered, pagedList } from "../lists.js";
import { go, href } from "../place.js";
import { get } from "../server.js";

const USERS_AT_ONCE = 30;

export function usersView() {
  const [input, results] = filtered("Find a user, or type a new id", async (query) => {
    const users = await pagedList("Users", async (after) => {
      const page = await get("users", { query, after, limit: USERS_AT_ONCE });
      return [page.users.map(userView), page.next];
    });
    if (users) return users;
    return query
      ? empty("No user's id holds “", exactId(query), "”. Open it to start a new memory.")
      : empty("Nothing is remembered yet. Type an id for yourself, such as your first name.");
  });
  input.required = true;
  const open = ({ filter }) => go({ view: "ask", user: filter });
  return [
    heading("Users", "Each user has a memory of their own."),
    form("bar", open, input, el("button.primary", {}, "Open")),
    results,
  ];
}

function userView({ id, messages }) {
  const to = { href: href({ view: "ask", user: id }) };
  return el(
    "li.row",
    {},
    el("a.lead", to, exactId(id), el("small", {}, counted(messages, "message"))),
  );
}
