// The dialogs in which something is changed or erased.

import { button, el, fill, form } from "./elements.js";
import { failure, hush, notify } from "./feedback.js";

/** `submit` gets the named fields. If it fails, the dialog stays, and so does what was typed. */
export function editDialog(title, content, submit) {
  const dialog = open(title, content, el("button.primary", {}, "Save"), submit);
  dialog.querySelector("input, textarea").focus();
}

/** The focus starts on Cancel, so that no keystroke erases by accident. */
export function eraseDialog(title, content, verb, submit) {
  const dialog = open(title, content, el("button.destroy", {}, verb), submit);
  dialog.querySelector("footer button").focus();
}

export function closeDialog() {
  document.querySelector("dialog")?.close();
  document.querySelector("dialog")?.remove();
}

function open(title, content, confirm, submit) {
  const problem = el("div", {});
  async function run(fields) {
    if (dialog.ariaBusy) return;
    dialog.ariaBusy = "true";
    fill(problem);
    try {
      await submit(fields);
      dialog.close();
    } catch (error) {
      if (dialog.open) fill(problem, failure(error.message));
      else notify(error.message, "failed");
    }
    dialog.ariaBusy = null;
  }
  const dialog = el(
    "dialog",
    { ariaLabel: title, onclose: () => dialog.remove() },
    form(
      "stack",
      run,
      el("h2", {}, title),
      el("div.stack.content", {}, content),
      problem,
      el("footer", {}, button("plain", "Cancel", closeDialog), confirm),
    ),
  );
  hush();
  closeDialog();
  document.body.append(dialog);
  dialog.showModal();
  return dialog;
}
