// The open form: its fields, its error summary, and the draft that outlives the page.

import Alpine from "../vendor/alpine-csp.js";
import { focus } from "./focus.js";
import { bodyOf } from "./bodies.js";
import { isTyped, storable, typedIn } from "./fields.js";
import { inputEditing } from "./input_editing.js";
import { choose } from "./input_tree.js";
import { changesIn, walk } from "./input_values.js";
import { call, lastServerTime, whyRefused } from "./server.js";
import * as storage from "./storage.js";
import { nextSecond } from "./times.js";

const dialog = () => document.getElementById("dialog");
const leadOf = (label) => (label.endsWith("?") ? label : `${label}:`);

export const forms = () => ({
  ...inputEditing(),
  form: null,
  errors: [],
  trouble: "",
  isSignedOut: false,
  busy: false,

  /** Opens a form. `form.key` is the name under which its draft is stored. */
  async openForm(form) {
    this.form = form;
    this.listNews = "";
    this.clearErrors();
    if (!form.inDialog) return;
    this.form.isOpen = true;
    this.saveDraft();
    await Alpine.nextTick();
    if (dialog().open) return;
    dialog().showModal();
    dialog().focus(); // Orca reads a dialog's name and description only if it has the focus itself.
  },

  closeDialog() {
    dialog()?.close();
    this.dialogClosed();
  },

  dialogClosed() {
    if (!this.form?.inDialog || dialog().open) return;
    const form = this.form;
    this.form = null;
    form.isOpen = false;
    this.saveDraft(form);
    this.listDrafts?.();
    // The browser gives focus back to the opener, but there may be none any more.
    if (document.activeElement === document.body || dialog().contains(document.activeElement)) {
      focus(document.getElementById("state") ? "state" : "main");
    }
  },

  saveDraft(form = this.form) {
    const isWorthKeeping = form.isOpen || form.sent || form.fields.some(isTyped);
    if (!isWorthKeeping || form.isDone) storage.remove(form.key);
    else storage.write(form.key, { ...form, fields: storable(form.fields) });
  },

  shownFields(form = this.form) {
    const finding = form.fields.find((each) => each.name === "finding")?.value;
    return form.fields.filter((each) => !each.finding || each.finding === finding);
  },

  fieldId(field) {
    return field.id ?? `field-${this.form.fields.findIndex((each) => each.name === field.name)}`;
  },

  /** Returns every field that can show an error, with its name in the server's errors. */
  errorPlaces() {
    return this.shownFields()
      .flatMap((field) => (field.nodes ? [...walk(field)] : { field, name: field.name, above: [] }))
      .filter(({ field }) => !field.isBare && field.control !== "fixed");
  },

  enter(field, value) {
    if (field.kind === "variants") choose(this.inputRoot(), field, value);
    field.value = value;
    this.fieldEdited(field);
  },

  fieldEdited(field) {
    field.isLost = false;
    if (this.errors.length) {
      const shown = new Set(this.errorPlaces().map((each) => this.fieldId(each.field)));
      this.errors = this.errors.filter((each) => !each.isOwn || shown.has(each.id));
    }
    this.afterEdit?.();
    this.saveDraft();
  },

  async enterNow(field) {
    await call("GET", "/workflows"); // Fetch the server's time, since this machine's may be wrong.
    this.enter(field, nextSecond(lastServerTime()).slice(0, 19));
  },

  changes() {
    return this.form.fields.filter((each) => each.isCorrection).flatMap(changesIn);
  },

  typedText(fields) {
    return typedIn(fields)
      .map((each) => `${leadOf(each.label)} ${each.shown}`)
      .join("\n");
  },

  /** Returns the body's text, or shows the errors and returns null. */
  body(fixed) {
    this.clearErrors();
    const { text, errors } = bodyOf(this.shownFields(), fixed);
    const places = errors && this.errorPlaces();
    const placeOf = (field) => places.find((each) => each.field === field);
    if (errors) this.listErrors(errors.map(([field, text]) => ({ own: placeOf(field), text })));
    return text ?? null;
  },

  clearErrors() {
    this.errors = [];
    this.trouble = "";
    this.isSignedOut = false;
  },

  showErrors(byName) {
    const places = this.errorPlaces();
    this.listErrors(
      Object.entries(byName).map(([name, said]) => ({
        name,
        text: said.join(" "),
        own:
          places.findLast((each) => each.name === name) ??
          places.findLast((each) => name.startsWith(`${each.name}.`)),
      })),
    );
  },

  listErrors(errors) {
    const ids = this.errorPlaces().map((each) => this.fieldId(each.field));
    const found = errors.map(({ name = "input", text, own }, key) => {
      const id = own ? this.fieldId(own.field) : (ids[0] ?? "problem");
      const isNamed = own ? text.startsWith(`${own.field.label} `) : name === "input";
      const labels = [...(own?.above ?? []), ...(isNamed ? [] : [own?.field.label ?? name])];
      const summary = labels.length ? `${leadOf(labels.join(", "))} ${text}` : text;
      return { key, text, id, summary, isOwn: !!own };
    });
    this.errors = found.sort((one, other) => ids.indexOf(one.id) - ids.indexOf(other.id));
    focus("error-summary");
  },

  errorOf(field) {
    const own = this.errors.filter((each) => each.isOwn && each.id === this.fieldId(field));
    return own.map((each) => each.text).join(" ");
  },

  warningOf: (field) =>
    field.warnings.find((each) => each.value === field.value.trim())?.text ?? "",

  showTrouble(sentence) {
    this.trouble = sentence;
    focus("error-summary");
  },

  /** Shows a reply which says that nothing was done. */
  showRefusal(reply) {
    this.isSignedOut = reply.status === 401;
    if (reply.status === 422) this.showErrors(reply.json.errors);
    else this.showTrouble(whyRefused(reply));
  },

  goToField(id) {
    const target = document.getElementById(id);
    target.closest(".field")?.scrollIntoView({ block: "nearest" });
    const first = target.querySelector("input, select, textarea, button") ?? target;
    (target.querySelector(`input[name="${first.name}"]:checked`) ?? first).focus();
  },
});
