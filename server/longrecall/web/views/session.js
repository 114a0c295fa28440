// One session, opened at its start, at its end, or at a message.

import { contentView } from "../content.js";
import { editDialog, eraseDialog } from "../dialogs.js";
import { button, counted, day, el, empty, exactId, field, heading } from "../elements.js";
import { loading, notify } from "../feedback.js";
import { list, moreButton } from "../lists.js";
import { byline, messageActions, messagePath } from "../messages.js";
import { amend, here, link, redraw, remember, remembered, replace } from "../place.js";
import { call, get, ifWritable, unlessMissing } from "../server.js";
import { unfold } from "../text.js";
import { sessionPath, titleView } from "../titles.js";

const MESSAGES_AT_ONCE = 50;

export function sessionView({ user, session: id, message, last }) {
  const region = loading(async () => {
    // A fact knows its messages, but not their sessions.
    id ??= message && (await get(messagePath(user, message)).catch(unlessMissing))?.session;
    const session = id && (await get(sessionPath(user, id)).catch(unlessMissing));
    if (!session) return goneView();
    const read = (fields) =>
      get(`${sessionPath(user, id)}/messages`, { limit: MESSAGES_AT_ONCE, ...fields });
    const around = message && (await read({ around: message }).catch(unlessMissing));
    const page = around || (await read({ last }));
    if (region.isConnected) {
      const target = around ? message : last && page.messages.at(-1)?.id;
      amend({ session: id, message: target, last: null });
    }
    return [
      headView(user, session, page),
      message && !around && el("p.banner", {}, "That message is no longer stored."),
      messagesView(user, page, read),
    ];
  });
  return region;
}

function goneView() {
  const all = link({ view: "sessions" }, "See all sessions");
  return [heading("Not stored"), empty("This has been erased, or has expired. ", all, ".")];
}

function headView(user, session, { previous, next }) {
  const { id, messages, first, expires } = session;
  const to = (fields, text) => link({ view: "session", session: id, ...fields }, text);
  return el(
    "div.session-head",
    {},
    el("h1", { tabIndex: -1 }, titleView(user, id, session)),
    el(
      "div.foot",
      {},
      el(
        "div.byline",
        {},
        el("span", {}, counted(messages, "message"), first && [" from ", day(first)]),
        expires && el("span", {}, "Expires ", day(expires)),
        (previous || next) && [to({}, "First"), to({ last: "true" }, "Latest")],
        link({ view: "ask", session: id }, "Ask in this session"),
      ),
      el(
        "div.actions",
        {},
        ifWritable(
          button("quiet", "Rename", () => rename(user, session)),
          button("quiet.danger", "Erase session", () => erase(user, session)),
        ),
      ),
    ),
  );
}

function messagesView(user, { messages, previous, next }, read) {
  const itemsOf = (messages) => messages.map((message) => messageView(user, message));
  const element = list("Messages", itemsOf(messages));
  const more = (text, where, cursor, field, onward) =>
    moreButton(text, element, where, cursor, async (from) => {
      const page = await read({ [field]: from });
      return [itemsOf(page.messages), page[onward]];
    });
  return [
    more("Show earlier messages", "prepend", previous, "before", "previous"),
    element,
    more("Show later messages", "append", next, "after", "next"),
  ];
}

function messageView(user, message) {
  function moveToNeighbour() {
    if (!item.isConnected) return;
    amend({ message: (item.nextElementSibling ?? item.previousElementSibling)?.dataset.message });
    remember({ offset: Math.max(item.getBoundingClientRect().top, innerHeight / 3) });
  }
  const item = el(
    `li.card.message.${message.role}`,
    {},
    el("div.foot", {}, byline(message), messageActions(user, message, moveToNeighbour)),
    contentView(message),
  );
  item.dataset.message = message.id;
  if (message.id === here().message) {
    unfold(item);
    // An offset means that the reader had scrolled here, and did not follow a link.
    item.classList.toggle("linked", !("offset" in remembered()));
  }
  return item;
}

function rename(user, { id, title }) {
  const content = [
    field("Title", el("input", { name: "title", value: title ?? "", dir: "auto" })),
    el(
      "p.faint",
      {},
      "Without a title it is listed by its first words. Its id is ",
      exactId(id),
      ".",
    ),
  ];
  editDialog("Rename this session", content, async (fields) => {
    await call("PATCH", sessionPath(user, id), { title: fields.title.trim() || null });
    redraw();
  });
}

function erase(user, session) {
  const content = [
    el("blockquote", {}, titleView(user, session.id, session)),
    el(
      "p",
      {},
      `It goes for good, with its ${counted(session.messages, "message")} and the facts that only they state.`,
    ),
  ];
  eraseDialog("Erase this session?", content, "Erase session", async () => {
    const { deleted } = await call("DELETE", sessionPath(user, session.id));
    notify(`Erased ${counted(deleted, "message")}.`);
    replace({ view: "sessions" });
  });
}
