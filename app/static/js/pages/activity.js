import { page } from "../page.js";
import { polling } from "../polling.js";
import { filters, rows } from "../rows.js";

const distinct = (items) => [...new Set(items.filter(Boolean))];

page(polling(), rows({ noun: "run", idOf: (run) => run.id }), {
  init() {
    this.startPolling();
  },

  async load() {
    const wanted = filters();
    if (!wanted.has("limit")) wanted.set("limit", 25);
    await this.read(`/runs?${wanted}`, (found) => this.receive(found));
  },

  modes: (run) => distinct(run.steps.map((step) => step.mode)).join(", "),
  codes: (run) => distinct(run.steps.map((step) => step.error)),
  referenced: (run) => run.steps.filter((step) => step.references.length),
  withResults: (run) => run.steps.filter((step) => step.result_text),
});
