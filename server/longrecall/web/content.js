// Shows what a message holds, whichever provider's parts it is made of.

import { el } from "./elements.js";
import { code, folded } from "./text.js";

const INLINE_REASONING = /^\s*<(think|thinking|reasoning|thought)>(.*?)<\/\1>\s*/s;
const MEDIA = {
  image_url: "A picture",
  image: "A picture",
  input_image: "A picture",
  input_audio: "A recording",
  file: "A file",
  input_file: "A file",
  document: "A document",
  redacted_thinking: "Hidden reasoning",
};

export function partsOf({ content }) {
  return Array.isArray(content) ? content : content ? [{ type: "text", text: content }] : [];
}

export const isText = (part) => typeof part.text === "string";

export function textOf(message) {
  return partsOf(message)
    .filter(isText)
    .map((part) => part.text)
    .join("\n");
}

export function contentView(message) {
  const { role, refusal, tool_calls: calls, function_call: oldCall, audio } = message;
  const reasoning = message.reasoning_content ?? message.reasoning;
  const views = [
    reasoning && aside("Reasoning", reasoning),
    ...partsOf(message).map((part) => partView(part, role)),
    refusal && labelled("Refused", folded(asText(refusal))),
    audio && labelled("A recording", audio.transcript && folded(asText(audio.transcript))),
    ...(calls ?? []).map((call) => callView(call[call.type ?? "function"] ?? call)),
    oldCall && callView(oldCall),
  ].filter(Boolean);
  return views.length ? views : [el("p.faint", {}, "This message is empty.")];
}

function partView(part, role) {
  const { type } = part;
  if (isText(part) && role === "tool") return folded(part.text, code);
  if (isText(part)) {
    const [whole = "", , reasoning] =
      (role === "assistant" && INLINE_REASONING.exec(part.text)) || [];
    return [
      reasoning && aside("Reasoning", reasoning.trim()),
      folded(part.text.slice(whole.length)),
    ];
  }
  if (type === "call_mark") return null;
  if (type === "item") return aside(`A step of the type “${part.item?.type}”`, part.item);
  if (type === "refusal") return labelled("Refused", folded(asText(part.refusal)));
  if (type === "thinking") return aside("Reasoning", part.thinking);
  if (type.endsWith("tool_use")) return callView(part);
  if (!Object.hasOwn(MEDIA, type)) return aside(`A part of the type “${type}”`, part);
  const name = part.file?.filename ?? part.filename ?? part.title;
  const text = part.source?.type === "text" && folded(asText(part.source.data));
  return labelled([MEDIA[type], name && [": ", el("bdi", {}, asText(name))]], text);
}

function callView(call) {
  const name = el("code", {}, asText(call.name ?? call.type ?? "a tool"));
  const input = call.arguments ?? call.input ?? (call.name ? "" : call);
  return labelled(["Calls ", name], input && folded(asText(input), code));
}

const labelled = (label, content) => el("div.part", {}, el("p.faint", {}, label), content);

function aside(label, value) {
  const content = typeof value === "string" ? folded(value) : folded(asText(value), code);
  return el("details.part", {}, el("summary", {}, label), content);
}

const asText = (value) =>
  typeof value === "string" ? value : JSON.stringify(value ?? null, null, 2);
