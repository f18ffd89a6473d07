import { commands } from "../commands.js";
import { forms } from "../forms.js";
import { page } from "../page.js";
import { polling } from "../polling.js";
import { revealing } from "../revealing.js";
import { here, runPath } from "../server.js";
import { runView } from "../run_view.js";

page(polling(), forms(), commands(`${runPath(here.run)}/actions`), runView(), revealing());
