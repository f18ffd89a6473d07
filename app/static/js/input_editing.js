// What a person can do to a tree of fields: add, remove, tick and replace.

import Alpine from "../vendor/alpine-csp.js";
import { announce } from "./focus.js";
import { add, canAdd, isConcealed, remove } from "./input_tree.js";
import { shownChildren, walk } from "./input_values.js";

// Alpine has no recursive templates, so each field is drawn from a copy of the same one.
Alpine.directive("field", (element) => {
  const copy = element.closest(".fields").firstElementChild.content.cloneNode(true);
  Alpine.mutateDom(() => {
    element.append(copy);
    [...element.children].forEach((each) => Alpine.initTree(each));
  });
});

export const inputEditing = () => ({
  listNews: "",
  canAdd,
  isConcealed,
  childrenOf: (field) => shownChildren(field).filter((each) => each.control !== "fixed"),
  canRemove: (field) => field.canRemove || (field.canClose && field.isOpen),
  fieldLabel: (field) => field.label + (field.optional ? " (optional)" : ""),

  inputRoot() {
    return this.form.fields.find((each) => each.nodes);
  },

  placeOf(field) {
    return [...walk(this.inputRoot())].find((each) => each.field.id === field.id);
  },

  /** Returns a button's visible words, and the rest of its name for a screen reader. */
  addWords(field) {
    if (field.kind === "object" && !field.isOpen) return [`Add ${field.label}`, ""];
    const what = field.kind === "list" ? "item" : "field";
    const isFirst = !field.children.length;
    const words = `Add ${isFirst ? { item: "an", field: "a" }[what] : "another"} ${what}`;
    return [words, ` to ${field.label}`];
  },

  async addTo(field) {
    const added = add(this.inputRoot(), field);
    this.fieldEdited(field);
    this.sayOfList(`${added.label} was added.`);
    await this.goToNew(added);
  },

  async removeField(field) {
    const { parent } = this.placeOf(field);
    const holder = field.canRemove ? parent : field;
    remove(this.inputRoot(), field, parent);
    this.fieldEdited(holder);
    const left =
      holder.kind === "list"
        ? ` The list now has ${this.count(holder.children.length, "item")}.`
        : "";
    this.sayOfList(`${field.label} was removed.${left}`);
    await Alpine.nextTick();
    const button = document.getElementById(`${holder.id}-add`);
    if (button) button.focus();
    else this.goToField(holder.id);
  },

  async replaceHidden(field) {
    field.masked = false;
    if (field.kind === "object" && !field.isOpen) add(this.inputRoot(), field);
    this.fieldEdited(field);
    await this.goToNew(field);
  },

  toggleOption(field, value, isOn) {
    const others = field.picked.filter((each) => each !== value);
    field.picked = isOn ? [...others, value] : others;
    this.fieldEdited(field);
  },

  async goToNew(field) {
    await Alpine.nextTick();
    this.goToField(field.id);
  },

  sayOfList(sentence) {
    // The page's status region is inert behind a modal dialog.
    if (this.form.inDialog) this.listNews = sentence;
    else announce(sentence);
  },
});
