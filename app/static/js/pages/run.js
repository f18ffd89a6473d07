import { commands } from "../commands.js";
import { forms } from "../forms.js";
import { page } from "../page.js";
import { polling } from "../polling.js";
import { revealing } from "../revealing.js";
import { here, runPath } from "../server.js";
import { runView } from "../run_view.js";
import { signals } from "../signals.js";

const address = new URLSearchParams(location.search);
const number = /^[1-9]\d{0,2}$/.test(address.get("page")) ? address.get("page") : 1;
const paging = address.has("list") ? { list: address.get("list"), page: number } : {};

const items = {
  stepsNamed(names) {
    const byName = new Map(this.run.steps.map((step) => [step.name, step]));
    return names.map((name) => byName.get(name)).filter(Boolean);
  },

  pageUrl: (group, to) => `?${new URLSearchParams({ list: group.name, page: to })}`,

  openIfPaged(group, details) {
    if (group.name !== paging.list) return;
    details.open = true;
    this.$nextTick(() => details.querySelector("summary").focus());
  },
};

const actions = commands(`${runPath(here.run)}/actions`);

page(polling(), forms(), actions, runView(paging), revealing(), signals(), items);
