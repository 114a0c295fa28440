// A stored message: how it looks, and how it is corrected and erased.

import { contentView, isText, partsOf, textOf } from "./content.js";
import { editDialog, eraseDialog } from "./dialogs.js";
import { button, counted, el, field, minute, tag } from "./elements.js";
import { handling, notify } from "./feedback.js";
import { redraw } from "./place.js";
import { call, get, ifWritable, path } from "./server.js";

const ROLES = {
  user: "User",
  assistant: "Assistant",
  system: "System",
  developer: "Developer",
  tool: "Tool result",
};
const MARKS = { superseded: "Replaced by an edit", interrupted: "Interrupted" };

export const messagePath = (user, id) => path`users/${user}/messages/${id}`;

export const roleName = (role) => ROLES[role] ?? role;

/** Who said a message or a hit, and when. */
export function byline(message, ...more) {
  const { role, name, timestamp } = message;
  return el(
    "div.byline",
    {},
    el("b", {}, roleName(role), name && [" · ", el("bdi", {}, name)]),
    minute(timestamp),
    Object.entries(MARKS).map(([mark, text]) => message[mark] && tag(text)),
    more,
  );
}

/** Both read the message anew, since a hit may be a small part of it. */
export function messageActions(user, message, onErased) {
  const reading = (act) => handling(async () => act(await get(messagePath(user, message.id))));
  const hasText = message.text || partsOf(message).some(isText);
  return ifWritable(
    el(
      "div.actions",
      {},
      hasText &&
        button(
          "quiet",
          "Correct",
          reading((whole) => correct(user, whole)),
        ),
      button(
        "quiet.danger",
        "Erase",
        reading((whole) => erase(user, whole, message, onErased)),
      ),
    ),
  );
}

function correct(user, message) {
  const parts = partsOf(message);
  const inputs = parts.map(
    (part) => isText(part) && el("textarea", { value: part.text, dir: "auto", rows: 6 }),
  );
  const content = [
    inputs.map((input) => input && field("Text", input)),
    el(
      "p.faint",
      {},
      "The old wording is erased for good. Replies that repeat it stay as they are.",
    ),
  ];
  editDialog("Correct this message", content, async () => {
    const edited = parts.map((part, at) =>
      inputs[at] ? { ...part, text: inputs[at].value } : part,
    );
    if (!textOf({ content: edited }).trim()) {
      throw new Error("The text is empty. To remove the message, cancel and choose Erase.");
    }
    const corrected = Array.isArray(message.content) ? edited : edited[0].text;
    await call("PATCH", messagePath(user, message.id), { content: corrected });
    notify("The message is corrected.");
    redraw();
  });
}

function erase(user, message, { excerpt, text }, onErased) {
  const { length } = textOf(message);
  const size = length ? `, with all its ${counted(length, "character")}` : "";
  const content = [
    el(
      "p",
      {},
      excerpt && `You saw ${counted(text.length, "character")} of it. `,
      `The whole message goes for good${size}, and so does any fact that only it states.`,
    ),
    el("blockquote", {}, byline(message), contentView(message)),
  ];
  eraseDialog("Erase this message?", content, "Erase message", async () => {
    await call("DELETE", messagePath(user, message.id));
    notify("The message is erased.");
    onErased?.();
    redraw();
  });
}
