// What a kept draft carries into a new form, and on which page its dialog opens again.

import { isTyped, refill } from "./fields.js";
import * as storage from "./storage.js";

export const draftKey = (path, action) => `action ${path}/actions/${action.name}`;

/** Returns the drafts of a step, or of a run and all its steps. */
export const draftsUnder = (path) => storage.names(`action ${path}/`).map(storage.read);

/**
 * Fills new fields from a draft. Its preselected values are kept too, since the server may now
 * preselect another target, for which the draft's reason was not written.
 */
export function fromDraft(fields, draft) {
  if (!draft?.fields.some(isTyped)) return fields;
  refill(fields, draft.fields);
  for (const field of fields.filter((each) => !each.nodes)) {
    const earlier = draft.fields.find((each) => each.name === field.name);
    if (!earlier) continue;
    if (field.options) keepChoice(field, earlier);
    else if (earlier.value) field.value = earlier.value;
  }
  return fields;
}

function keepChoice(field, earlier) {
  const optionIn = ({ options }) => options?.find((each) => each.value === earlier.value);
  if (optionIn(field)) {
    field.value = earlier.value;
    return;
  }
  const gone = optionIn(earlier);
  const text = `Your draft was for “${gone?.label}”, which can no longer be chosen.`;
  const warnings = gone ? [{ value: "", text }] : earlier.warnings;
  Object.assign(field, { value: "", initial: "", warnings });
}

/** A dialog opens again after a reload or a new sign-in, but not after a visit to another page. */
export function closeDialogsOfOtherPages() {
  if (storage.read("page") === location.pathname) return;
  storage.write("page", location.pathname);
  for (const name of storage.names()) {
    const draft = storage.read(name);
    if (draft?.isOpen) storage.write(name, { ...draft, isOpen: false });
  }
}
