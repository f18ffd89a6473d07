// Adds a note to a step. A note is not evidence, so it has no revision and no operation.

import { announce, focus } from "./focus.js";
import { call, here, isLost, whyRefused } from "./server.js";
import * as storage from "./storage.js";

export const notes = (path) => ({
  note: storage.read(`note ${path}`) ?? "",
  noteError: "",
  isNoting: false,

  enterNote(text) {
    this.note = text;
    storage.write(`note ${path}`, text);
  },

  notesLeftOut() {
    return this.step.notes_left_out.earlier + this.step.notes_left_out.later;
  },

  async addNote() {
    if (this.isNoting) return;
    this.isNoting = true;
    const [text, latest] = [this.note.trim(), this.step.notes.at(-1)?.id ?? 0];
    const reply = await call("POST", `${path}/notes`, JSON.stringify({ text }));
    await this.refresh();
    this.isNoting = false;
    const added = this.step.notes.filter((note) => note.id > latest);
    if (reply.status === 201 || added.some((n) => n.author === here.actor && n.text === text)) {
      this.noteError = "";
      this.enterNote("");
      return announce("Your note was added.");
    }
    this.noteError = isLost(reply)
      ? "No reply came, and the note is not in the list. Look again before you resend it."
      : (reply.json.errors?.text?.[0] ?? whyRefused(reply));
    return focus("note-summary");
  },
});
