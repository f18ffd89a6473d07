// Sends a signal that the run waits for. The server ignores a repeat, so sending again is safe.

import { bodyOf } from "./bodies.js";
import { lines } from "./fields.js";
import { focus } from "./focus.js";
import { call, here, isLost, newId, runPath, whyRefused } from "./server.js";
import * as storage from "./storage.js";

const LOST = "No reply came, so the signal may not have arrived. Sending it again is safe.";
const pathOf = (name) => `${runPath(here.run)}/signals/${name}`;
const keyOf = (name) => `signal ${pathOf(name)}`;

export const signals = () => ({
  refusedSignal: null,
  isSignalling: false,

  /** Returns the waits that the state's own sentence does not cover, or that offer a form. */
  waits() {
    return this.run.waits.filter((wait) => wait.may_signal || wait.text !== this.run.plain.text);
  },

  maySignal() {
    return this.run.waits.some((wait) => wait.may_signal);
  },

  restoreSignal(name, input) {
    input.value = storage.read(keyOf(name)) ?? "";
    if (input.value) input.closest("details").open = true;
  },

  keepSignal: (name, input) => storage.write(keyOf(name), input.value),

  async sendSignal(name, form) {
    if (this.isSignalling) return undefined;
    const initial = form.elements.data.value.trim();
    const data = lines("data", "Data", { type: "json", optional: true, initial });
    const { text, errors } = bodyOf([data], { id: newId("console") });
    if (errors) return this.refuseSignal(name, errors[0][1]);
    this.isSignalling = true;
    const reply = await call("POST", pathOf(name), text);
    this.isSignalling = false;
    if (reply.status !== 200 && reply.status !== 409) {
      return this.refuseSignal(name, isLost(reply) ? LOST : whyRefused(reply));
    }
    // After a conflict the form goes away too, so the page itself says what happened.
    const isSent = reply.status === 200;
    if (isSent) storage.remove(keyOf(name));
    await this.refresh();
    this.showNotice(isSent ? `The signal “${name}” was received.` : whyRefused(reply), isSent);
    return focus("state");
  },

  refuseSignal(name, text) {
    this.refusedSignal = { name, text };
    return focus(`signal-${name}-error`);
  },

  signalError(name) {
    return this.refusedSignal?.name === name ? this.refusedSignal.text : "";
  },
});
