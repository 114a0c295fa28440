// Asks for a key.

import { el, field, fill, form, heading, mainInput } from "../elements.js";
import { failure } from "../feedback.js";
import { key } from "../server.js";
import { prose } from "../text.js";

export function signInView(signIn, firstProblem) {
  const problem = el("div", {});
  const report = (text) => fill(problem, text && failure(prose(text)));
  const input = mainInput("key", key.get(), { type: "password", required: true });
  async function submit(fields) {
    key.set(fields.key.trim());
    report();
    await signIn().catch((error) => {
      report(error.message);
      input.select();
    });
  }
  report(firstProblem);
  return form(
    "card.stack",
    submit,
    heading("See what is remembered", [
      "Paste the key that ",
      el("code", {}, "longrecall key"),
      " prints, or a key for one user. It is kept until you close this tab.",
    ]),
    field("Key", input),
    problem,
    el("button.primary", {}, "Sign in"),
  );
}
