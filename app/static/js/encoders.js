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
const INCOMPLETE = { error: "Enter a full date and time." };

export function missing(_, field) {
  if (field.type === "utc") return INCOMPLETE;
  return { error: field.options ? "Choose one." : "This cannot be empty." };
}

export const ENCODERS = {
  string: asText,
  text: asText,
  utc: (typed) => (/^\d{4}-/.test(typed) ? asText(`${typed}Z`) : { error: "Check the year." }),
  number: (typed) =>
    NUMBER.test(typed.trim())
      ? { json: typed.trim() }
      : { error: "Write a number in digits, such as 1250, with no commas or units." },
  any: (typed) => (isJson(typed) ? { json: typed } : asText(typed)),
  json: (typed) =>
    isJson(typed) ? { json: typed } : { error: "This is not JSON. Text needs double quotes." },
};
