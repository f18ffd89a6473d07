// Reveals a sensitive value. It is held only in this page's memory, until it is hidden again.

import { announce } from "./focus.js";
import { call, here, isLost, runPath, whyRefused } from "./server.js";

export const revealing = () => ({
  revealed: [],
  revealError: "",
  isRevealing: false,

  /** Finds a value revealed at this revision. An older one may not be what would be sent. */
  revealedAs(field, { revision }) {
    return this.revealed.find((each) => each.field === field && each.revision === revision);
  },

  revealedText(field) {
    return this.revealed.find((each) => each.field === field)?.text;
  },

  async toggleReveal(field, subject) {
    if (this.isRevealing) return;
    const wasShown = this.revealedAs(field, subject);
    this.revealed = this.revealed.filter((each) => each.field !== field);
    this.revealError = "";
    if (wasShown) return announce(`${field} is hidden again.`);
    this.isRevealing = true;
    const { revision } = subject;
    const body = JSON.stringify({ field, step: here.step || undefined });
    const reply = await call("POST", `${runPath(here.run)}/reveals`, body);
    this.isRevealing = false;
    if (reply.status === 200) this.revealed.push({ field, revision, text: reply.json.text });
    else this.revealError = isLost(reply) ? "No reply came. Try again." : whyRefused(reply);
    // The value itself is not announced, since others may be listening.
    announce(this.revealError || `${field} is shown after this button. That has been recorded.`);
    return this.refresh();
  },
});
