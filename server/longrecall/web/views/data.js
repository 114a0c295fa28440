// A user's whole memory: importing into it, exporting it, and erasing it.

import { eraseDialog } from "../dialogs.js";
import { button, counted, el, exactId, heading } from "../elements.js";
import { handling, notify } from "../feedback.js";
import { closeImportsOf, importFiles } from "../imports.js";
import { replace } from "../place.js";
import { progressOf } from "../progress.js";
import { account, call, ifWritable, path, send } from "../server.js";

const DOWNLOAD_MILLISECONDS = 60_000;

export function dataView({ user }) {
  const chooser = el("input", { type: "file", multiple: true, hidden: true });
  chooser.onchange = () => {
    importFiles(user, [...chooser.files]);
    chooser.value = "";
  };
  const card = (title, text, ...controls) =>
    el(
      "section.card.task",
      {},
      el("div", {}, el("h2", {}, title), el("p.faint", {}, text)),
      controls,
    );
  return [
    heading("Data", "Bring a history in, take it out, or erase it."),
    ifWritable(
      card(
        "Import a chat history",
        "Such as the zip that ChatGPT or Claude exports. What is stored already is not stored twice.",
        chooser,
        button("primary", "Choose files", () => chooser.click()),
      ),
    ),
    card(
      "Export everything",
      "All messages and added facts, as one JSON Lines file that can be imported again.",
      button(
        "plain",
        "Export",
        handling(() => exportUser(user)),
      ),
    ),
    ifWritable(
      card(
        "Erase everything",
        "All of this user's messages, facts and keys.",
        button(
          "plain.danger",
          "Erase user",
          handling(() => eraseUser(user)),
        ),
      ),
    ),
  ];
}

async function exportUser(user) {
  const response = await send("GET", path`users/${user}/export`);
  const file = await response.blob().catch(() => {
    throw new Error("The export was cut short, so no file was saved. Try again.");
  });
  const href = URL.createObjectURL(file);
  el("a", { href, download: `${user}.jsonl` }).click();
  setTimeout(() => URL.revokeObjectURL(href), DOWNLOAD_MILLISECONDS);
}

async function eraseUser(user) {
  const { messages } = await progressOf(user);
  const content = el(
    "p",
    {},
    [
      "All that is stored for “",
      exactId(user),
      `” goes for good: ${counted(messages, "message")}, `,
    ],
    `every fact, and their keys${account.admin ? "" : ", this one too"}.`,
  );
  eraseDialog("Erase this user?", content, "Erase everything", async () => {
    const { deleted } = await call("DELETE", path`users/${user}`);
    closeImportsOf(user);
    notify(`Erased the user, with ${counted(deleted, "message")}.`);
    replace({ view: "users", user: null });
  });
}
