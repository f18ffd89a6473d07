import { page } from "../page.js";
import { patch } from "../patch.js";
import { pausing } from "../pausing.js";
import { polling } from "../polling.js";

page(polling(), pausing("workflow"), {
  defined: null,

  async load() {
    await this.read("/definitions", (found) => patch(this, "defined", found));
  },

  pausable() {
    return this.defined?.workflows;
  },

  /** Returns the workers in an order that a heartbeat does not change. */
  workers() {
    return this.defined.workers.toSorted((one, other) =>
      one.started_at.localeCompare(other.started_at),
    );
  },
});
