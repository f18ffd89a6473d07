// The fields that parts/form.html draws. Every value is text.

export function field(name, label, more = {}) {
  const { initial = "", ...rest } = more;
  const plain = { control: "line", type: "string", hint: "", optional: false, path: [name] };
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

export const isTyped = (each) => each.value !== each.initial;

/** Returns the fields that were changed, each with the text that a person would see. */
export const typedIn = (fields) =>
  fields.filter(isTyped).map((each) => ({
    name: each.name,
    label: each.label,
    value: each.value,
    shown: each.options?.find((option) => option.value === each.value)?.label ?? each.value,
  }));

/** Copies what was typed into an earlier set of fields into these. */
export function refill(fields, earlier = []) {
  for (const { name, value } of typedIn(earlier)) {
    const same = fields.find((each) => each.name === name);
    const isOffered = same?.options?.some((option) => option.value === value) ?? true;
    if (same && isOffered) same.value = value;
  }
  return fields;
}
