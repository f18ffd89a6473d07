// The open form: its fields, its error summary, and the draft that outlives the page.

import Alpine from "../vendor/alpine-csp.js";
import { focus } from "./focus.js";
import { bodyOf } from "./bodies.js";
import { isTyped, typedIn } from "./fields.js";
import { call, lastServerTime, whyRefused } from "./server.js";
import * as storage from "./storage.js";

const dialog = () => document.getElementById("dialog");
const leadOf = (label) => (label.endsWith("?") ? label : `${label}:`);

export const forms = () => ({
  form: null,
  errors: [],
  trouble: "",
  isSignedOut: false,
  busy: false,

  /** Opens a form. `form.key` is the name under which its draft is stored. */
  async openForm(form) {
    this.form = form;
    this.clearErrors();
    if (!form.inDialog) return;
    this.form.isOpen = true;
    this.saveDraft();
    await Alpine.nextTick();
    if (!dialog().open) dialog().showModal();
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
    if (isWorthKeeping && !form.isDone) storage.write(form.key, form);
    else storage.remove(form.key);
  },

  shownFields(form = this.form) {
    const finding = form.fields.find((each) => each.name === "finding")?.value;
    return form.fields.filter((each) => !each.finding || each.finding === finding);
  },

  fieldId(field) {
    return `field-${this.form.fields.findIndex((each) => each.name === field.name)}`;
  },

  enter(field, value) {
    field.value = value;
    this.saveDraft();
  },

  async enterNow(field) {
    await call("GET", "/workflows"); // Fetch the server's time, since this machine's may be wrong.
    this.enter(field, new Date(lastServerTime()).toISOString());
  },

  changes() {
    return this.form.fields.filter((each) => each.was !== undefined && isTyped(each));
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
    if (errors) this.showErrors(errors);
    return text ?? null;
  },

  clearErrors() {
    this.errors = [];
    this.trouble = "";
    this.isSignedOut = false;
  },

  showErrors(byName) {
    const fields = this.shownFields();
    const found = Object.entries(byName).map(([name, said]) => {
      const own =
        fields.find((each) => each.name === name) ??
        fields.find((each) => name.startsWith(`${each.name}.`));
      const near = own ?? fields.find((each) => each.name.startsWith(name)) ?? fields[0];
      const text = said.join(" ");
      const label = own?.name === name ? own.label : name;
      const lead = name === "input" && !own ? "" : leadOf(label);
      const id = near ? this.fieldId(near) : "problem";
      return { name, text, id, summary: `${lead} ${text}`, at: fields.indexOf(near), isOwn: !!own };
    });
    this.errors = found.sort((one, other) => one.at - other.at);
    focus("error-summary");
  },

  errorOf(field) {
    const own = this.errors.filter((each) => each.isOwn && each.id === this.fieldId(field));
    return own.map((each) => each.text).join(" ");
  },

  warningOf: (field) => field.warnings.find((each) => each.value === field.value.trim())?.text ?? "",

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
    target.closest(".field")?.scrollIntoView({ block: "center" });
    (target.querySelector("input:checked") ?? target.querySelector("input") ?? target).focus();
  },
});
