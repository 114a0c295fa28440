// Says above every view if the open user has no messages, or some that are not yet embedded.

import { byId, counted, el, exactId, fill, number } from "./elements.js";
import { here, link } from "./place.js";
import { account, get, ifWritable, key, path } from "./server.js";

const POLL_MILLISECONDS = 1500;

let timer;
let shownUser;

export const progressOf = async (user) => get(path`users/${user}/progress`);

export async function watchProgress() {
  const { user } = here();
  clearTimeout(timer);
  if (user !== shownUser) fill(byId("progress"));
  if (!(shownUser = user) || !key.get()) return;
  // The view reports a failure, since its own call meets it too.
  const progress = await progressOf(user).catch(() => null);
  if (user !== here().user) return;
  fill(byId("progress"), progress && progressView(user, progress));
  clearTimeout(timer);
  if (progress?.pending) timer = setTimeout(watchProgress, POLL_MILLISECONDS);
}

function progressView(user, { messages, pending }) {
  if (!messages) return el("div.banner", {}, noMessages(user));
  if (!pending) return null;
  const done = Math.max(messages - pending, 0);
  const text = `${number(done)} of ${counted(messages, "message")} are read for meaning and facts.`;
  return el(
    "div.banner",
    {},
    el(
      "div.stack",
      {},
      el("p", {}, text, " Until then, only their words find the others."),
      el("progress", { ariaLabel: "Messages read", max: messages, value: done }),
    ),
  );
}

function noMessages(user) {
  const { view } = here();
  const trimmed = user.trim();
  const advice =
    account.admin && trimmed && trimmed !== user
      ? [
          "This id has a space at one end. Did you mean ",
          link({ view, user: trimmed }, trimmed),
          "?",
        ]
      : view !== "data" && ifWritable(link({ view: "data" }, "Import a chat history"), ".");
  return el("p", {}, "No messages are stored for “", exactId(user), "”. ", advice);
}
