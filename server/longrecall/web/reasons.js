// Says in plain words why a passage was found. The keys are those of a hit's `explain`.

import { el } from "./elements.js";

const MAIN_REASONS = 2;

export const REASONS = {
  meaning: "Close in meaning",
  closest: "Among the closest in meaning",
  meaning_before: "Follows a message on the subject",
  meaning_nearby: "Next to a message on the subject",
  meaning_of_session: "In a session on the subject",
  answers: "Answers a similar question",
  asked_before: "Answered this very question before",
  words: "Has your words",
  fresh_words: "Is the first to bring up your words",
  phrase: "Has your words in a row",
  words_nearby: "Has your words close by",
  words_of_session: "Your words are in its session",
  identifier: "Has the exact number or name",
  key_words: "Has your key words",
  named_speaker: "Said by the person you named",
  users_words: "Said by the user",
  assistants_words: "Said by the assistant",
  kind_of_answer: "Has the date, amount or name asked for",
  lasting: "States a lasting preference",
  states_fact: "States a fact that bears on this",
  replies_to_fact: "Replies to a fact that bears on this",
  subject_of_task: "Is on the subject of the request",
  lasts_for_task: "Says something lasting about the user",
  user_for_task: "Is in the user's own words",
  said_in_period: "Said at the time you asked about",
  speaks_of_period: "Mentions the time you asked about",
  sure_of_period: "Belongs to the time you asked about",
  left_off: "Is where the last session stopped",
  correction: "Corrects an earlier passage",
  bystander: "Shares nothing with the question",
  only_asks: "Only asks a question",
  words_of_task: "Only repeats the words of the request",
  same_subject: "Adds little to the passage before it",
  later_passage: "Is one part of a long message",
  repeat: "Was said more than once",
};

const inWords = (signal) => REASONS[signal] ?? `Another signal: ${signal.replaceAll("_", " ")}`;

/** The main reasons, which open to all of them with their shares of the score. */
export function reasonsView({ explain, score }) {
  const shares = Object.entries(explain ?? {})
    .filter(([, share]) => Math.abs(share) >= 0.05)
    .sort(([, a], [, b]) => b - a);
  const main = shares.filter(([, share]) => share > 0).slice(0, MAIN_REASONS);
  const summary = main.map(([signal]) => inWords(signal)).join(" · ") || "A weak match";
  const row = (kind, text, figure) => el(kind, {}, el("dt", {}, text), el("dd", {}, figure));
  const signed = (share) => `${share < 0 ? "−" : "+"}${Math.abs(share).toFixed(1)}`;
  return el(
    "details.reasons",
    {},
    el("summary", {}, summary),
    el(
      "dl",
      {},
      shares.map(([signal, share]) => row("div", inWords(signal), signed(share))),
      row("div.strong", "Score", score.toFixed(1)),
    ),
  );
}
