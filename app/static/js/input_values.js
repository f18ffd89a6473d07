// Reads a tree of fields: as JSON text, and as labelled values. A number is never parsed.

import { ENCODERS, missing } from "./encoders.js";

export const MASK = "[sensitive]";

export const shownChildren = (field) =>
  (field.masked ? [] : (field.children ?? [])).filter(
    (each) => field.kind !== "variants" || each.variant === field.value,
  );

const keyOf = (field) => (field.kind === "pair" ? field.children[0].value : field.key);

/** Yields each shown field, with its name in the server's errors and the labels that lead to it. */
export function* walk(field, name = "input", above = [], parent = null) {
  yield { field, name, above, parent };
  const trail = field.isBare ? above : [...above, field.label];
  for (const [at, child] of shownChildren(field).entries()) {
    const step = { list: `.${at}`, object: `.${keyOf(child)}` }[field.kind] ?? "";
    yield* walk(child, name + step, trail, field);
  }
}

export const isChanged = (field) =>
  (jsonOf(field) ?? "") !== field.was || [...walk(field)].some((each) => each.field.isLost);

/** Returns the field's JSON, or undefined to leave it out. `refuse` is told what is wrong. */
export function jsonOf(field, refuse = () => {}) {
  const isKept = field.masked && (field.value === MASK || !ENCODERS[field.kind]);
  if (isKept) return JSON.stringify(MASK);
  const json = (WRITERS[field.kind] ?? scalar)(field, refuse);
  if (json !== undefined) return json;
  if (field.blank || !field.required) return field.blank;
  if (field.nullable) return "null";
  if (field.kind === "list" || field.kind === "choices") return "[]";
  refuse(field, missing("", field).error);
  return "?";
}

function scalar(field, refuse) {
  if (field.value === "") return undefined;
  const { json, error } = ENCODERS[field.kind](field.value);
  if (error) refuse(field, error);
  return json ?? `?${field.value}`;
}

function moment({ value, zone }) {
  if (!value) return undefined;
  return JSON.stringify(value.replace(/(^|T)\d\d:\d\d$/, "$&:00") + zone);
}

function object(field, refuse) {
  if (!field.isOpen) return undefined;
  const written = new Map();
  for (const child of field.isCorrection ? field.children.filter(isChanged) : field.children) {
    const json = jsonOf(child, refuse);
    if (json === undefined) continue;
    if (written.has(keyOf(child))) refuse(child, "Another field has this name.");
    written.set(keyOf(child), json);
  }
  if (!written.size && field.optional && !field.canClose) return undefined;
  // The members keep their order, so a value that was not changed is sent exactly as it was.
  const names = new Set([...field.order.filter((name) => written.has(name)), ...written.keys()]);
  return `{${[...names].map((name) => `${JSON.stringify(name)}:${written.get(name)}`)}}`;
}

const listOf = (items) => (items.length ? `[${items}]` : undefined);
const WRITERS = {
  object,
  date: moment,
  time: moment,
  "date-time": moment,
  choice: (field) => field.value || undefined,
  choices: (field) => listOf(field.picked),
  list: (field, refuse) => listOf(field.children.map((each) => jsonOf(each, refuse))),
  variants: (field, refuse) => shownChildren(field).map((each) => jsonOf(each, refuse))[0],
  pair: (field, refuse) => field.children.map((each) => jsonOf(each, refuse))[1],
};

function shownValue(field) {
  const labelOf = (value) => field.options?.find((each) => each.value === value)?.label ?? value;
  if (field.isLost) return "(to be entered again)";
  if (field.masked && !ENCODERS[field.kind]) return MASK;
  if (field.picked) return field.picked.map(labelOf).join(", ");
  if (field.kind === "date-time") return field.value.replace("T", " ");
  return field.value && labelOf(field.value);
}

/** Returns pairs of a full label and the text that a person would see. */
export const rowsOf = (root) =>
  [...walk(root)]
    .filter(({ field }) => field.control !== "fixed")
    .filter(({ field }) => field.masked || field.isLost || field.control !== "group")
    .map(({ field, above }) => [[...above, field.label].join(", "), shownValue(field)]);

export function changesIn(root) {
  const [before, after] = [new Map(root.before), new Map(rowsOf(root))];
  return [...new Set([...after.keys(), ...before.keys()])]
    .map((label) => ({ label, was: before.get(label) ?? "", shown: after.get(label) ?? "" }))
    .filter((each) => each.was !== each.shown);
}
