import { announce, focus } from "../focus.js";
import { lines, refill } from "../fields.js";
import { forms } from "../forms.js";
import { page } from "../page.js";
import { patch } from "../patch.js";
import { polling } from "../polling.js";
import { call, isLost } from "../server.js";
import * as storage from "../storage.js";

const PAUSING =
  "No new write begins until an admin resumes it. Nothing is undone, and lookups go on.";
const RESUMING = "The writes that were held back are sent, if policy still allows them.";

page(polling(), forms(), {
  defined: null,

  async init() {
    await this.startPolling();
    const open = storage
      .names("pause ")
      .map(storage.read)
      .find((draft) => draft.isOpen);
    if (open) await this.openForm(open);
  },

  async load() {
    await this.read("/definitions", (found) => patch(this, "defined", found));
  },

  /** Returns the workers in an order that a heartbeat does not change. */
  workers() {
    return this.defined.workers.toSorted((one, other) =>
      one.started_at.localeCompare(other.started_at),
    );
  },

  ask(kind, { name, pause }) {
    const key = `pause ${kind} ${name}`;
    const label = `${pause ? "Resume" : "Pause"} ${kind} ${name}`;
    const reason = lines("reason", "Reason", {
      optional: true,
      hint: "Others see it on this page.",
    });
    return this.openForm({
      key,
      kind,
      name,
      resumes: Boolean(pause),
      inDialog: true,
      action: { label, button: label, will: [pause ? RESUMING : PAUSING] },
      fields: pause ? [] : refill([reason], storage.read(key)?.fields),
    });
  },

  isStale: () => false,

  async submit() {
    const form = this.form;
    const body = this.busy ? null : this.body();
    if (!body) return;
    this.busy = true;
    const path = `/pauses/${form.kind}/${form.name}`;
    const reply = await (form.resumes ? call("DELETE", path) : call("PUT", path, body));
    await this.refresh();
    this.busy = false;
    if (isLost(reply)) return this.showTrouble("No reply came. Sending this again does no harm.");
    if (reply.status !== 200) return this.showRefusal(reply);
    form.isDone = true;
    this.saveDraft(form);
    this.closeDialog();
    announce(`The ${form.kind} ${form.name} is ${form.resumes ? "running again" : "paused"}.`);
    return focus(`${form.kind}-${form.name}`);
  },
});
