// Builds an action's form from the fields that the server describes. The server also validates them.

import { field } from "./fields.js";
import { inputTree } from "./input_tree.js";
import { moment, nextSecond } from "./times.js";

// How each kind of field differs from a plain line of text.
const BY_KIND = {
  paragraph: { control: "lines" },
  flag: { type: "json" },
  time: { type: "utc", inputType: "datetime-local", step: 1, offersNow: true },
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
    hint: absentFrom ? `${hint} An absence counts from ${moment(nextSecond(Date.parse(absentFrom)))}.` : hint,
    optional: !required,
    initial,
    finding,
    ...(kind === "new_reference" && form?.warnings?.length ? { warnings: form.warnings } : {}),
  });
}

export const fieldsFor = ({ form, inputs = [] }) => [
  ...(form?.input_form ? [inputTree(form.input_form, true)] : []),
  ...inputs.map((each) => inputField(each, form)),
];
