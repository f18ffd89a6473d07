// Loads and shows one run, for the run page, the recovery plan and the initiator's page.

import { announce } from "./focus.js";
import { patch } from "./patch.js";
import { here, runPath, stepPath } from "./server.js";

/** The server wrote the outcome into the heading and the title, and a correction can change it. */
function showOutcome(before, after) {
  for (const each of document.querySelectorAll("h1 bdi, .context bdi, title")) {
    each.textContent = each.textContent.replace(before, () => after);
  }
}

export const runView = (paging = {}) => ({
  run: null,
  spoken: null,

  async init() {
    await this.startPolling();
    await this.resumeDrafts();
  },

  async load() {
    const isFirst = this.run === null;
    const query = new URLSearchParams({ brief: true, ...paging });
    const isRead = await this.read(`${runPath(here.run)}?${query}`, (run) => this.show(run));
    if (isRead && !isFirst) await this.followUp();
    return isRead;
  },

  show(run) {
    const { heading, text } = run.plain;
    // An attempt changes the sentence for a moment, and does not move the revision.
    const isNews = run.revision !== this.run?.revision || heading !== this.run.plain.heading;
    if (isNews && this.spoken && this.spoken !== heading + text) announce(`${heading}. ${text}`);
    if (isNews) this.spoken = heading + text;
    if (this.run && run.outcome !== this.run.outcome) showOutcome(this.run.outcome, run.outcome);
    patch(this, "run", run);
  },

  offered() {
    return this.run.actions.filter((action) => action.available && action.permitted);
  },

  act(action) {
    return this.take(action, runPath(here.run), this.run.revision);
  },

  revisionOf(path) {
    if (path === runPath(here.run)) return this.run?.revision;
    const question = this.run?.plain.question;
    const step = this.run?.steps.find((each) => stepPath(here.run, each.name) === path);
    return step?.revision ?? (question?.step === step?.name ? question?.revision : undefined);
  },
});
