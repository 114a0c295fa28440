// What a recall and a stored message look like.

import { counted, el, number, textOf, time } from "./elements.js";

const KINDS = {
  system: "System prompt",
  facts: "Facts",
  recalled: "Recalled",
  turns: "Recent turns",
};
const REASONS = 3;

export function recallView({ recall, shares }, erase) {
  const passages = recall.recalled.map((hit) => passageView(hit, erase));
  const what = recall.facts.length ? "No passage" : "Nothing that is remembered";
  const none = el("p.empty", {}, `${what} bears on this, or fits the budget.`);
  const prompt = recall.messages.map((message, n) => promptMessageView(message, shares[n]));
  return [
    budgetView(recall, shares),
    el(
      "div.columns",
      {},
      el("section", { id: "prompt" }, el("h3", {}, "The prompt"), ...prompt),
      el(
        "section",
        { id: "passages" },
        el("h3", {}, "Why each passage was recalled"),
        ...(passages.length ? passages : [none]),
      ),
    ),
  ];
}

export function messageView(message, erase) {
  const marks = ["superseded", "interrupted"].filter((mark) => message[mark]);
  return el(
    `li.card.message.${message.role}`,
    {},
    headingView(message, erase, ...marks.map((mark) => el("span.tag", {}, mark))),
    el("p.said", { dir: "auto" }, textOf(message)),
  );
}

function headingView(message, erase, ...more) {
  const onclick = erase(message.id);
  return el(
    "div.heading",
    {},
    el("b", {}, el("bdi", {}, message.name ?? message.role)),
    time(message.timestamp, "short"),
    ...more,
    el("button.quiet.danger", { onclick, ariaLabel: "Erase this message" }, "Erase"),
  );
}

function budgetView(recall, shares) {
  const spent = (kind) => shares.reduce((sum, s) => sum + (s.kind === kind ? s.tokens : 0), 0);
  // One message can hold facts, passages and the user's own text.
  const moved = { system: 0, facts: 0, recalled: 0, turns: 0 };
  for (const { kind, facts = 0, beside = 0 } of shares) {
    moved[kind] -= facts + beside;
    moved.facts += facts;
    moved.turns += beside;
  }
  const parts = Object.keys(KINDS).map((kind) => [kind, KINDS[kind], spent(kind) + moved[kind]]);
  const framing = recall.tokens - parts.reduce((sum, part) => sum + part[2], 0);
  parts.push(["framing", "Other", framing], ["unused", "Unused", recall.budget - recall.tokens]);
  const shown = parts.filter((part) => part[2] > 0);
  const bar = shown.map(([kind, , tokens]) => {
    const segment = el(`span.${kind}`, {});
    segment.style.flexGrow = tokens;
    return segment;
  });
  const legend = shown.map(([kind, name, tokens]) =>
    el("li", {}, el(`i.${kind}`, {}), `${name} `, el("b", {}, number(tokens))),
  );
  const counts = [
    recall.facts.length && counted(recall.facts.length, "fact"),
    counted(recall.recalled.length, "passage"),
    `confidence ${Math.round(recall.confidence * 100)}%`,
    recall.pending && `${counted(recall.pending, "message")} found by words only so far`,
  ];
  return el(
    "div.card",
    { id: "spending" },
    el(
      "div.heading",
      {},
      el("h3", {}, `${number(recall.tokens)} of ${number(recall.budget)} tokens`),
      el("span", {}, counts.filter(Boolean).join(" · ")),
    ),
    el("div.bar", { ariaHidden: "true" }, ...bar),
    el("ul.legend", {}, ...legend),
  );
}

function promptMessageView(message, { kind, tokens }) {
  return el(
    "div.card.message",
    {},
    el(
      "div.heading",
      {},
      el(`i.${kind}`, {}),
      el("b", {}, message.role),
      el("span", {}, counted(tokens, "token")),
    ),
    el("pre", {}, textOf(message)),
  );
}

function passageView(hit, erase) {
  const shares = Object.entries(hit.explain ?? {}).sort((a, b) => b[1] - a[1]);
  const reasons = shares.slice(0, REASONS).filter(([, share]) => share > 0);
  const tags = reasons.map(([signal, share]) =>
    el("li.tag", {}, `${signal.replaceAll("_", " ")} `, el("b", {}, `+${share.toFixed(1)}`)),
  );
  const title = shares.map(([signal, share]) => `${signal}: ${share.toFixed(2)}`).join("\n");
  return el(
    "article.card.message",
    {},
    headingView(hit, erase),
    el("p.said", { dir: "auto" }, hit.text),
    el("ul.reasons", {}, el("li.faint", { title }, `Score ${hit.score.toFixed(1)}`), ...tags),
  );
}
