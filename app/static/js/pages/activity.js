import { page } from "../page.js";
import { polling } from "../polling.js";
import { listed, rows } from "../rows.js";

const distinct = (items) => [...new Set(items.filter(Boolean))];

const runs = listed("/runs", 25, (run) => ({ run: run.id }));

page(polling(), rows({ noun: "run", idOf: (run) => run.id }), runs, {
  modes: (run) => distinct(run.steps.map((step) => step.mode)).join(", "),
  codes: (run) => distinct(run.steps.map((step) => step.error)),
  referenced: (run) => run.steps.filter((step) => step.references.length),
  withResults: (run) => run.steps.filter((step) => step.result_text),
});
