// Turns what was typed in one box into JSON text. A number is never parsed, so it keeps every digit.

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

export const missing = (_, field) => ({
  error: field.options ? "Choose one." : "This cannot be empty.",
});

export const ENCODERS = {
  string: asText,
  text: asText,
  number: (typed) =>
    NUMBER.test(typed.trim())
      ? { json: typed.trim() }
      : { error: "Write a number in digits, such as 1250, with no commas or units." },
  any: (typed) => (isJson(typed) ? { json: typed } : asText(typed)),
  json: (typed) =>
    isJson(typed) ? { json: typed } : { error: "This is not JSON. Text needs double quotes." },
};
