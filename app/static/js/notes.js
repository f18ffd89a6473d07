// Adds a note to a step. As with an action, an operation id belongs to one text.

import { announce, focus } from "./focus.js";
import { call, isLost, newId, whyRefused } from "./server.js";
import * as storage from "./storage.js";

const ADDED = "Your note was added.";
const EARLIER_ADDED = "The earlier version of your note was added. Your changes are still here.";
const LOST = "No reply came. You can send it again: it cannot be added twice.";
const EARLIER_UNSETTLED =
  "Your changes were not sent, because it is not known whether the earlier version arrived.";

export const notes = (path) => ({
  note: storage.read(`note ${path}`) ?? "",
  // The bodies that were sent, and whose outcome is not known.
  sentNotes: storage.read(`sent notes ${path}`) ?? [],
  noteError: "",
  noteNews: "",
  isNoting: false,

  enterNote(text) {
    this.note = text;
    storage.write(`note ${path}`, text);
  },

  keepSentNotes(bodies) {
    this.sentNotes = bodies;
    storage.write(`sent notes ${path}`, bodies);
  },

  notesLeftOut() {
    return this.step.notes_left_out.earlier + this.step.notes_left_out.later;
  },

  async addNote() {
    if (this.isNoting) return;
    this.isNoting = true;
    this.noteNews = "";
    const text = this.note.trim();
    const same = this.sentNotes.find((each) => each.text === text);
    if (same || (await this.earlierNoteIsAbsent())) {
      await this.sendNote(same ?? { operation_id: newId("console"), text });
    }
    this.isNoting = false;
    if (this.noteError) await focus("note-summary");
  },

  async earlierNoteIsAbsent() {
    if (!this.sentNotes.length) return true;
    await this.refresh();
    if (this.connection !== "live") this.noteError = EARLIER_UNSETTLED;
    return this.connection === "live" && this.sentNotes.length > 0;
  },

  async sendNote(body) {
    const unanswered = this.sentNotes;
    if (!unanswered.includes(body)) this.keepSentNotes([...unanswered, body]);
    const reply = await call("POST", `${path}/notes`, JSON.stringify(body));
    const isUnanswered = this.sentNotes.some((each) => each.operation_id === body.operation_id);
    if (!isUnanswered) return; // A poll has found it.
    if (reply.status === 201) this.noteArrived(body);
    else if (!isLost(reply)) this.keepSentNotes(unanswered);
    await this.refresh();
    if (isLost(reply)) this.noteError = this.sentNotes.length ? LOST : "";
    else if (reply.status !== 201) this.noteError = reply.json.errors?.text?.[0] ?? whyRefused(reply);
  },

  /** Runs after each poll, and looks in the step's notes for one whose reply was lost. */
  settleNotes() {
    const ids = this.step.notes.map((each) => each.operation_id);
    const arrived = this.sentNotes.findLast((each) => ids.includes(each.operation_id));
    if (arrived) this.noteArrived(arrived);
  },

  noteArrived({ text }) {
    const isChanged = this.note.trim() !== text;
    if (!isChanged) this.enterNote("");
    this.keepSentNotes([]);
    this.noteError = "";
    this.noteNews = isChanged && this.note ? EARLIER_ADDED : "";
    announce(this.noteNews || ADDED);
  },
});
