// Makes stored text readable: code, tables, emphasis and writing direction. Links, pictures and
// markup stay the characters that they are.

import { button, el, fill, number } from "./elements.js";

const FOLDED_CHARACTERS = 1500;
const FENCE = /^\s*(```|~~~)[^`]*$/;
const TABLE_RULE = /^(?=.*\|)(?=.*-)[\s|:-]+$/;
const HEADING = /^#{1,6} /;
const SPAN = /(`[^`\n]{1,500}`|\*\*[^*\n]{1,500}\*\*)/;
const RIGHT_TO_LEFT = /[\p{sc=Hebrew}\p{sc=Arabic}\p{sc=Syriac}\p{sc=Thaana}\p{sc=Nko}]/u;
// Latin words with the signs that belong to them, as in "C++", "print(x)" and "--force".
const LATIN =
  /((?:(?<!\S)[-/.$@]{1,2})?[A-Za-z](?:[\w+#/À-ÿ]|[ .,:=@'-]{1,3}(?=\w)|\([ -'*-~]{0,80}\)){0,500})/;

/** `draw` turns the text into elements. A long text gets only its start, and a button. */
export function folded(text, draw = prose) {
  const element = el("div.text", {});
  if (text.length < FOLDED_CHARACTERS * 1.2) return fill(element, draw(text));
  const start = text.slice(0, FOLDED_CHARACTERS).replace(/\n.{0,400}$|\s\S{0,40}$|\p{Cs}$/u, "");
  const toggle = button("quiet", "", () => show(toggle.ariaExpanded !== "true"));
  function show(whole) {
    toggle.ariaExpanded = String(whole);
    toggle.textContent = whole ? "Show less" : `Show all ${number(text.length)} characters`;
    fill(element, draw(whole ? text : `${start} …`));
  }
  show(false);
  return el("div.folded", {}, element, toggle);
}

export function unfold(element) {
  for (const toggle of element.querySelectorAll(".folded > [aria-expanded=false]")) toggle.click();
}

export const code = (text) => el("pre", { dir: "ltr" }, text);

export function prose(text) {
  const [lines, blocks] = [text.split(/\r?\n/), []];
  const endOf = (from, belongs) => {
    while (from < lines.length && belongs(lines[from])) from++;
    return from;
  };
  for (let at = 0, end; at < lines.length; at = end) {
    if (FENCE.test(lines[at])) {
      end = endOf(at + 1, (line) => !FENCE.test(line)) + 1;
      blocks.push(
        code(
          lines
            .slice(at + 1, end - 1)
            .join("\n")
            .trimEnd(),
        ),
      );
    } else if (lines[at].includes("|") && TABLE_RULE.test(lines[at + 1] ?? "")) {
      end = endOf(at + 2, (line) => line.includes("|"));
      blocks.push(table(lines[at], lines.slice(at + 2, end)));
    } else {
      end = at + 1;
      const kind = HEADING.test(lines[at]) ? "p.strong" : "p";
      blocks.push(directed(kind, lines[at].replace(HEADING, "")));
    }
  }
  return blocks;
}

function table(head, body) {
  const cellsOf = (line) =>
    line
      .trim()
      .replace(/^\||\|$/g, "")
      .split(/(?<!\\)\|/);
  const row = (kind, line) =>
    el(
      "tr",
      {},
      cellsOf(line).map((cell) => directed(kind, cell.trim().replaceAll("\\|", "|"))),
    );
  const rows = [row("th", head), body.map((line) => row("td", line))];
  return el("div.scrolls", { dir: directionOf(head) }, el("table", {}, rows));
}

/** An element for one line, in the direction of most of its words. */
export function directed(kind, line) {
  const dir = directionOf(line);
  const plain = (text) =>
    dir === "ltr" ? text : alternating(text, LATIN, String, (words) => el("bdi", {}, words));
  const span = (text) =>
    text[0] === "`"
      ? el("code", { dir: "ltr" }, text.slice(1, -1))
      : el("strong", {}, plain(text.slice(2, -2)));
  return el(kind, { dir }, alternating(line, SPAN, plain, span));
}

function alternating(text, pattern, between, matched) {
  return text.split(pattern).map((piece, at) => (at % 2 ? matched(piece) : between(piece)));
}

/** The browser's "auto" goes by the first letter, which is often that of a Latin name. */
function directionOf(line) {
  if (!RIGHT_TO_LEFT.test(line)) return "ltr";
  const words = line.replace(/`[^`]{0,500}`/g, " ").match(/[\p{L}\p{M}]+/gu) ?? [];
  const share = words.filter((word) => RIGHT_TO_LEFT.test(word)).length / words.length;
  return share >= (RIGHT_TO_LEFT.test(words[0] ?? "") ? 0.2 : 0.5) ? "rtl" : "ltr";
}
