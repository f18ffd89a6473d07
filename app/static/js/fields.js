// The fields that parts/form.html draws. Every value is text.
// A field with `nodes` is a tree of fields, made from an input schema by input_tree.js.

import { carry, withoutSecrets } from "./input_tree.js";
import { changesIn, isChanged } from "./input_values.js";

export function field(name, label, more = {}) {
  const { initial = "", ...rest } = more;
  const plain = { control: "line", type: "string", hint: "", optional: false };
  return { name, label, initial, value: initial, ...plain, ...rest };
}

export const lines = (name, label, more) => field(name, label, { control: "lines", ...more });

/** `options` are pairs of a value and its label. */
export const choice = (name, label, options, more) =>
  field(name, label, {
    control: "choice",
    options: options.map(([value, text]) => ({ value, label: text })),
    ...more,
  });

export const isTyped = (each) => (each.nodes ? isChanged(each) : each.value !== each.initial);

const shown = (each) =>
  each.options?.find((option) => option.value === each.value)?.label ?? each.value;

/** Returns the label of each field that was changed, and the text that a person would see. */
export const typedIn = (fields) =>
  fields
    .filter(isTyped)
    .flatMap((each) => (each.nodes ? changesIn(each) : { label: each.label, shown: shown(each) }));

/** Returns the fields as they may be stored, without any sensitive value. */
export const storable = (fields) =>
  fields.map((each) => {
    if (each.nodes) return withoutSecrets(each, each);
    return each.sensitive ? { ...each, value: each.initial } : each;
  });

/** Copies what was typed into an earlier set of fields into these. */
export function refill(fields, earlier = []) {
  for (const typed of earlier.filter(isTyped)) {
    const same = fields.find((each) => each.name === typed.name && !each.nodes === !typed.nodes);
    if (same?.nodes) carry(typed, same, JSON.stringify(typed.nodes) === JSON.stringify(same.nodes));
    else if (same && (same.options?.some((option) => option.value === typed.value) ?? true))
      same.value = typed.value;
  }
  return fields;
}
