import { page } from "../page.js";
import { polling } from "../polling.js";
import { listed, rows } from "../rows.js";

const batches = rows({ noun: "batch", plural: "batches", idOf: (batch) => batch.name });

page(polling(), batches, listed("/batches", 25));
