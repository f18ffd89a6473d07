// Turns form fields into JSON text. A number is never parsed, so it keeps every digit.

function isJson(text) {
  try {
    JSON.parse(text);
    return true;
  } catch {
    return false;
  }
}

const NUMBER = /^-?(0|[1-9]\d*)(\.\d+)?([eE][+-]?\d+)?$/;
const asText = (typed) => ({ json: JSON.stringify(typed) });
const asNumber = (typed) =>
  NUMBER.test(typed.trim())
    ? { json: typed }
    : { error: "Write a number in digits, such as 1250, with no commas or units." };
const missing = (_, field) => ({ error: field.options ? "Choose one." : "This cannot be empty." });
const ENCODERS = {
  string: asText,
  integer: asNumber,
  number: asNumber,
  any: (typed) => (isJson(typed) ? { json: typed } : asText(typed)),
  json: (typed) =>
    isJson(typed) ? { json: typed } : { error: "This is not JSON. Text needs double quotes." },
};

function write(tree) {
  if (typeof tree === "string") return tree;
  return `{${[...tree].map(([name, inner]) => `${JSON.stringify(name)}:${write(inner)}`)}}`;
}

function place(tree, [name, ...deeper], json) {
  if (!deeper.length) return tree.set(name, json);
  if (!(tree.get(name) instanceof Map)) tree.set(name, new Map());
  return place(tree.get(name), deeper, json);
}

/** Returns the body's text, or errors for the fields that cannot be written as JSON. */
export function bodyOf(fields, fixed = {}) {
  const tree = new Map(Object.entries(fixed).map(([name, each]) => [name, JSON.stringify(each)]));
  const errors = {};
  for (const field of fields) {
    if (field.value === field.was || (field.value === "" && field.optional)) continue;
    // Only a revised field may be emptied on purpose.
    const isMissing = field.value === "" && field.was === undefined;
    const { json, error } = (isMissing ? missing : ENCODERS[field.type])(field.value, field);
    if (error) errors[field.name] = [error];
    else place(tree, field.path, json);
  }
  return Object.keys(errors).length ? { errors } : { text: write(tree) };
}
