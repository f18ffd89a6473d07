// Builds an action's form from the fields that the server describes. The server also validates them.

import { field } from "./fields.js";
import { moment } from "./times.js";
import { capital } from "./words.js";

// How each kind of field differs from a plain line of text.
const BY_KIND = {
  paragraph: { control: "lines" },
  flag: { type: "json" },
  time: { offersNow: true },
  digest: { code: true },
  input_digest: { code: true },
  known_reference: { code: true },
  new_reference: { code: true },
  json: { control: "lines", type: "json", code: true },
};

function inputField({ name, kind, label, hint, required, initial, options, finding }, form) {
  const absentFrom = kind === "time" && form?.absent_from;
  return field(name, label, {
    ...BY_KIND[kind],
    ...(options.length ? { control: "choice", options } : {}),
    hint: absentFrom ? `${hint} An absence counts from ${moment(absentFrom)}.` : hint,
    optional: !required,
    initial,
    finding,
    ...(kind === "new_reference" && form?.warnings?.length ? { warnings: form.warnings } : {}),
  });
}

const HIDDEN = "Leave [sensitive] as it is to keep the value, or replace it with a new one.";
const revisable = ({ name, is_text: isText, text, sensitive }) =>
  field(`input.${name}`, capital(name), {
    path: ["input", name],
    type: isText ? "string" : "json",
    hint: `${isText ? "" : "A number, or other JSON."} ${sensitive ? HIDDEN : ""}`.trim(),
    control: /[\r\n]/.test(text) || text.length > 80 ? "lines" : "line",
    initial: text,
    was: text,
  });

export const fieldsFor = ({ form, inputs = [] }) => [
  ...(form?.fields ?? []).map(revisable),
  ...inputs.map((each) => inputField(each, form)),
];
