// Pauses and resumes adapters or workflows. A page supplies `pausable()`, which lists them.

import { announce, focus } from "./focus.js";
import { lines, refill } from "./fields.js";
import { forms } from "./forms.js";
import { call, here, isLost } from "./server.js";
import * as storage from "./storage.js";

const PAUSING =
  "No new write begins until an admin resumes it. Nothing is undone, and lookups go on.";
const RESUMING = "The writes that were held back are sent, if policy still allows them.";

export const pausing = (kind) => ({
  ...forms(),

  async init() {
    await this.startPolling();
    const open = storage
      .names(`pause ${kind} `)
      .map(storage.read)
      .find((draft) => draft.isOpen);
    if (open) await this.openForm(open);
  },

  ask({ name, pause, pause_revision }) {
    const key = `pause ${kind} ${name} ${pause ? "off" : "on"}`;
    const label = `${pause ? "Resume" : "Pause"} ${kind} ${name}`;
    const reason = lines("reason", "Reason", {
      optional: true,
      hint: "Others see it on this page.",
    });
    return this.openForm({
      key,
      name,
      revision: pause_revision,
      resumes: Boolean(pause),
      inDialog: true,
      action: { label, button: label, will: [pause ? RESUMING : PAUSING] },
      fields: pause ? [] : refill([reason], storage.read(key)?.fields),
    });
  },

  isStale() {
    const current = this.pausable()?.find((each) => each.name === this.form?.name);
    if (!current || this.busy || this.trouble) return false;
    // After a lost reply, the change may be this form's own.
    const isAsWanted = this.form.resumes ? !current.pause : current.pause?.paused_by === here.actor;
    return current.pause_revision !== this.form.revision && !isAsWanted;
  },

  async submit() {
    const form = this.form;
    const body = this.busy ? null : this.body({ expected_revision: form.revision });
    if (!body) return;
    this.busy = true;
    const path = `/pauses/${kind}/${form.name}`;
    const reply = await (form.resumes
      ? call("DELETE", `${path}?expected_revision=${form.revision}`)
      : call("PUT", path, body));
    await this.refresh();
    this.busy = false;
    if (isLost(reply)) return this.showTrouble("No reply came. Sending this again does no harm.");
    if (reply.status !== 200) return this.showRefusal(reply);
    form.isDone = true;
    this.saveDraft(form);
    this.closeDialog();
    announce(`The ${kind} ${form.name} is ${form.resumes ? "running again" : "paused"}.`);
    return focus(`${kind}-${form.name}`);
  },
});
