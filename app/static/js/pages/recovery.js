import { commands } from "../commands.js";
import { forms } from "../forms.js";
import { page } from "../page.js";
import { patch } from "../patch.js";
import { polling } from "../polling.js";
import { here, runPath, stepPath } from "../server.js";
import { runView } from "../run_view.js";

const view = runView();

page(polling(), forms(), commands(`${runPath(here.run)}/steps`), view, {
  // The plan disappears when the run closes. Its effects stay on the page, with their outcomes.
  planned: [],

  async load() {
    if (!(await view.load.call(this))) return;
    for (const { step: name } of this.run?.recovery_plan?.effects ?? []) {
      if (!this.planned.some((each) => each.name === name)) this.planned.push({ name, step: null });
    }
    for (const each of this.planned) {
      await this.read(stepPath(here.run, each.name), (step) => patch(each, "step", step));
    }
  },

  effects() {
    return this.planned.map((each) => each.step).filter(Boolean);
  },

  limitsOf(step) {
    return this.run.recovery_plan?.effects.find((each) => each.step === step.name)?.text ?? "";
  },

  available(step, name) {
    return step.actions.filter((action) => action.name === name && action.available);
  },

  permitted(step, name) {
    return this.available(step, name).filter((action) => action.permitted);
  },

  withdraw(step, action) {
    return this.take(action, stepPath(here.run, step.name), step.revision);
  },
});
