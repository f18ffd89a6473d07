import { commands } from "../commands.js";
import { forms } from "../forms.js";
import { page } from "../page.js";
import { polling } from "../polling.js";
import { here, runPath, stepPath } from "../server.js";
import { runView } from "../run_view.js";
import { signals } from "../signals.js";

const view = runView();

page(polling(), forms(), commands(runPath(here.run)), view, signals(), {
  async init() {
    await view.init.call(this);
    if (location.hash !== "#answer") return;
    history.replaceState(null, "", location.pathname);
    if (this.question() && !this.form) await this.answer();
  },

  /** Returns the action that answers the run's open question, if this user may take it. */
  question() {
    const asked = this.run?.plain.question;
    if (here.readOnly) return null;
    if (!asked?.step) return this.offered().find((each) => each.name === asked?.action) ?? null;
    return {
      name: asked.action,
      label: "Correct the request",
      button: "Send with this correction",
      friction: "form",
      primary: true,
      will: [asked.text, ...asked.will],
      form: asked.form,
    };
  },

  answer() {
    const { step, revision } = this.run.plain.question;
    return this.take(
      this.question(),
      step ? stepPath(here.run, step) : runPath(here.run),
      revision,
    );
  },

  stops() {
    return this.offered().filter((action) => action.name === "stop");
  },
});
