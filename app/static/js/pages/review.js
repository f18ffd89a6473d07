import { announce } from "../focus.js";
import { commands } from "../commands.js";
import { forms } from "../forms.js";
import { page } from "../page.js";
import { patch } from "../patch.js";
import { polling } from "../polling.js";
import { here, runPath, stepPath } from "../server.js";
import * as storage from "../storage.js";
import { presence } from "../presence.js";

const path = stepPath(here.run, here.step);

page(polling(), forms(), commands(path), presence(path), {
  step: null,
  reviewed: null,

  async init() {
    await this.startPolling();
    if (this.form) await this.settle(this.form, true);
  },

  async load() {
    const isFirst = this.step === null;
    if (!(await this.read(path, (step) => this.show(step)))) return;
    this.reportPresence();
    if (!isFirst && this.form && !this.busy) await this.settle(this.form, false);
  },

  show(step) {
    if (this.step && step.revision !== this.step.revision && !this.busy && !this.form?.sent) {
      announce(`The step has changed. ${step.claim}`);
    }
    if (this.step === null) {
      // Show the review as first loaded, so polling cannot change what the person agrees to.
      const action = step.actions.find((each) => each.name === here.subject);
      const form = this.formFor(action, path, step.revision);
      this.reviewed = form.action;
      if (form.sent || (action.available && action.permitted)) this.openForm(form);
    }
    patch(this, "step", step);
  },

  revisionOf() {
    return this.step.revision;
  },

  /** Go to the step's page, which shows the outcome next to the step's new state. */
  conclude(outcome) {
    storage.write(`outcome ${runPath(here.run)}`, { ...outcome, takesFocus: true });
    location.replace(here.root + path);
    return new Promise(() => {});
  },
});
