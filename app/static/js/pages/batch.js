import { announce } from "../focus.js";
import { page } from "../page.js";
import { polling } from "../polling.js";

const isFinished = (batch) => batch.finished === batch.total;

page(polling(), {
  batch: null,
  number: (count) => count.toLocaleString("en-GB"),

  init() {
    this.startPolling();
  },

  async load() {
    await this.read(`/batches/${location.pathname.split("/").pop()}`, (found) => {
      if (this.batch && !isFinished(this.batch) && isFinished(found)) announce(`${found.text}.`);
      this.batch = found;
    });
  },
});
