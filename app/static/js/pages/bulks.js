import { page } from "../page.js";
import { polling } from "../polling.js";
import { listed, rows } from "../rows.js";

page(polling(), rows({ noun: "bulk action", idOf: (bulk) => bulk.id }), listed("/bulk-actions", 20));
