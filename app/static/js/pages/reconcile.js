// The reconcile form. The server reads the file, and decides what it shows.

import { announce, focus } from "../focus.js";
import { forms } from "../forms.js";
import { page } from "../page.js";
import { patch } from "../patch.js";
import { polling } from "../polling.js";
import { call, here, isLost, newId } from "../server.js";
import { choicesOf, queryOf, unanswered } from "../statement_choices.js";
import * as storage from "../storage.js";
import { count } from "../words.js";

const adapter = here.subject;
const DRAFT = `reconcile ${adapter}`;
const UPLOAD_TIMEOUT = 600_000;
const LOST = "No reply came, and no step was changed. Try again, or choose the file again.";
const CONTROLS = { match: "match-field-0", only: "only-column-0", name: "file" };
const input = () => document.getElementById("file");
const asInput = (iso) => iso?.slice(0, 19) ?? "";
// The server's messages name the options of the command line in brackets.
const withoutFlags = (text) => text.replace(/ \(--[^)]*\)/g, "");
const labelOf = (id) => {
  const control = document.getElementById(id);
  return (control?.labels?.[0] ?? control?.querySelector("legend"))?.textContent ?? "The file";
};

let file = null;
let sent = null; // The latest request, so that only the same content is sent under its id.

function upload(resource, query) {
  query.set("name", file.name.slice(-200));
  return call("POST", `/adapters/${adapter}/${resource}?${query}`, file, null, UPLOAD_TIMEOUT);
}

page(polling(), forms(), {
  destinations: null,
  sheet: null,
  choices: null,
  interval: null,
  reason: "",
  isStated: false,
  showsColumns: false,
  keptFile: storage.read(DRAFT)?.name ?? "",

  async init() {
    await this.startPolling();
    if (input()?.files.length && !file) await this.readFile(); // The browser kept it over Back.
  },

  async load() {
    await this.read("/destinations", ({ items }) => {
      const found = items.filter((each) => each.can_reconcile);
      found.sort((one, other) => one.name.localeCompare(other.name));
      patch(this, "destinations", found);
    });
  },

  doubts() {
    return this.destinations?.find((each) => each.name === adapter)?.counts.in_doubt;
  },

  async readFile() {
    const chosen = (file = input().files[0] ?? null);
    sent = null;
    Object.assign(this, { sheet: null, isStated: false, busy: false, keptFile: "" });
    this.clearErrors();
    if (!chosen) return;
    const most = Number(input().dataset.most);
    if (chosen.size > most) return this.refuse({ file: `The limit is ${most / 2 ** 20} MiB.` });
    this.busy = true;
    const age = Math.min(Math.max(0, (Date.now() - chosen.lastModified) / 1000), 1e9);
    const reply = await upload("statement-columns", new URLSearchParams({ age }));
    if (chosen !== file) return;
    this.busy = false;
    if (reply.status !== 200) return this.showFailure(reply);
    this.offer(reply.json);
    announce(`The file has ${count(reply.json.rows, "row")}.`);
  },

  /** Fills the form in. An interval that was typed is kept only for the same file. */
  offer(sheet) {
    const draft = storage.read(DRAFT);
    const isSameFile = draft?.name === file.name && draft.savedAt === file.lastModified;
    const settings = choicesOf(sheet.settings_in_file, sheet.absent_after);
    const isComplete = (choices) => !Object.keys(unanswered(choices, sheet.columns)).length;
    const isBetter = draft && !isComplete(settings) && isComplete(draft.choices);
    const keepsDraft = isSameFile || isBetter;
    this.choices = keepsDraft ? draft.choices : settings;
    this.reason = isSameFile ? draft.reason : "";
    this.interval = (isSameFile && draft.interval) || {
      complete_from: asInput(sheet.suggested_from),
      complete_to: asInput(sheet.suggested_to),
    };
    this.showsColumns = Boolean(keepsDraft) || !isComplete(settings);
    this.sheet = sheet;
  },

  set(holder, name, value) {
    holder[name] = value;
    if (holder === this.interval) this.isStated = false; // What was stated was another interval.
    this.keep();
  },

  keep() {
    const { choices, interval, reason } = this;
    storage.write(DRAFT, { name: file.name, savedAt: file.lastModified, choices, interval, reason });
  },

  setReason(text) {
    this.reason = text;
    this.keep();
  },

  state(isStated) {
    this.isStated = isStated;
  },

  noteColumns(isOpen) {
    this.showsColumns = isOpen;
  },

  setTested(test, column) {
    test.values = [];
    this.set(test, "column", column);
  },

  toggle(test, value) {
    const others = test.values.filter((each) => each !== value);
    this.set(test, "values", test.values.includes(value) ? others : [...others, value]);
  },

  addValue(test, control) {
    const value = control.value.trim();
    if (value && !test.values.includes(value)) this.toggle(test, value);
    control.value = "";
  },

  addPair() {
    focus(`match-field-${this.choices.match.push({ field: "", column: "" }) - 1}`);
  },

  addTest() {
    focus(`only-column-${this.choices.only.push({ column: "", values: [] }) - 1}`);
  },

  remove(list, at) {
    this.set(this.choices, list, this.choices[list].toSpliced(at, 1));
    this.clearErrors();
    focus(CONTROLS[list]);
  },

  column(name) {
    return this.sheet.columns.find((each) => each.name === name);
  },

  example(name) {
    return this.column(name)?.values.find((each) => each.value)?.value ?? "";
  },

  hasMoreValues(name) {
    return this.column(name)?.distinct > this.column(name)?.values.length;
  },

  /** Returns the column's commonest values, and any others that are chosen. */
  valuesOf({ column, values }) {
    const listed = this.column(column)?.values ?? [];
    const others = values.filter((value) => !listed.some((each) => each.value === value));
    return [
      ...listed.map((each) => ({ value: each.value, note: count(each.count, "row") })),
      ...others.map((value) => ({ value, note: this.hasMoreValues(column) ? "" : "no rows" })),
    ];
  },

  // A time that is half typed has no value, so binding the value would wipe it.
  fill: (control, value) => void (control.value = value),
  isChosen: (test, value) => test.values.includes(value),

  columnsInWords() {
    const { pairing, key, match, reference, effects, only } = this.choices;
    const pairs = match.map((each) => `${each.field} with “${each.column}”`).join(" and ");
    const tests = only.map((each) => `“${each.column}” is ${each.values.join(" or ")}`);
    const counted = `A row is an effect if ${tests.join(" and ")}.`;
    return [
      pairing === "key" ? `Keys are in “${key}”.` : `Steps are paired by ${pairs}.`,
      `References are in “${reference}”.`,
      effects === "only" ? counted : "Every row is an effect.",
    ].join(" ");
  },

  errorAt(id) {
    return this.errors.find((each) => each.id === id)?.text ?? "";
  },

  refuse(byId) {
    this.errors = Object.entries(byId).map(([id, text]) => ({
      id,
      text,
      name: id,
      summary: `${labelOf(id).replace(/\.$/, "")}: ${text}`,
    }));
    if (Object.keys(byId).some((id) => document.querySelector(`details #${id}`))) {
      this.showsColumns = true;
    }
    focus("error-summary");
  },

  showFailure(reply) {
    if (isLost(reply)) return this.showTrouble(LOST);
    if ([400, 413].includes(reply.status)) return this.refuse({ file: reply.json.detail });
    if (reply.status !== 422) return this.showRefusal(reply);
    const byId = Object.entries(reply.json.errors).map(([path, said]) => {
      const name = path.split(".")[0];
      const id = name === "complete_from" && !this.isStated ? "stated" : (CONTROLS[name] ?? name);
      return [document.getElementById(id) ? id : "file", withoutFlags(said.join(" "))];
    });
    return this.refuse(Object.fromEntries(byId));
  },

  async submit() {
    if (this.busy) return;
    this.clearErrors();
    if (!this.sheet) return file ? this.readFile() : this.refuse({ file: "Choose a file." });
    const lacking = unanswered(this.choices, this.sheet.columns);
    for (const [name, time] of Object.entries(this.isStated ? this.interval : {})) {
      if (!time) lacking[name] = "Give a date and a time.";
    }
    if (Object.keys(lacking).length) return this.refuse(lacking);
    const query = queryOf(this.choices, this.isStated ? this.interval : null);
    if (this.reason.trim()) query.set("reason", this.reason);
    if (sent?.query !== `${query}`) sent = { query: `${query}`, id: newId("console", 8) };
    const id = sent.id;
    query.set("id", id);
    this.keep();
    this.busy = true;
    announce("Comparing the statement.");
    const reply = await upload("statements", query);
    if (sent?.id !== id) return; // Another file was chosen meanwhile.
    this.busy = false;
    if (reply.status !== 201) return this.showFailure(reply);
    sent = null;
    location.assign(`${here.root}/bulk/reconcile/${id}`);
  },
});
