// Turns form fields into a request's JSON text.

import { ENCODERS, missing } from "./encoders.js";
import { jsonOf, walk } from "./input_values.js";

const LOST = "Enter this again. It is sensitive, so it was not kept with your draft.";
const INCOMPLETE = "Complete this with a date or time that exists, or clear it.";

function treeJson(root, refuse) {
  const refused = new Set();
  const once = (field, error) => refused.has(field) || (refused.add(field), refuse(field, error));
  for (const { field } of walk(root)) {
    // The browser gives a half-typed date as an empty one, which would be left out in silence.
    if (document.getElementById(field.id)?.validity?.badInput) once(field, INCOMPLETE);
    if (field.isLost) once(field, LOST);
    field.isLost = false;
  }
  return jsonOf(root, once);
}

function plainJson(field, refuse) {
  if (field.value === "" && field.optional) return undefined;
  const { json, error } = (field.value ? ENCODERS[field.type] : missing)(field.value, field);
  if (error) refuse(field, error);
  return json;
}

/** Returns the body's text, or pairs of a field and why it cannot be written as JSON. */
export function bodyOf(fields, fixed = {}) {
  const members = new Map(
    Object.entries(fixed).map(([name, each]) => [name, JSON.stringify(each)]),
  );
  const errors = [];
  for (const field of fields) {
    const json = (field.nodes ? treeJson : plainJson)(field, (...wrong) => errors.push(wrong));
    if (json !== undefined) members.set(field.name, json);
  }
  if (errors.length) return { errors };
  return { text: `{${[...members].map(([name, json]) => `${JSON.stringify(name)}:${json}`)}}` };
}
