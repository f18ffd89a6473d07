// The worklist's causes. Like its rows, they are updated in place until the reader asks for more.

import { focus } from "./focus.js";
import { patch } from "./patch.js";
import { filters } from "./rows.js";
import { here } from "./server.js";

// The summary ignores the category, so its causes would not be those of the rows below them.
const causesIn = (summary) =>
  filters().has("category") ? [] : JSON.parse(JSON.stringify(summary.causes));

export const causes = () => ({
  causes: [],
  showsAllCauses: false,

  arrangeCauses() {
    this.causes = causesIn(this.summary);
  },

  /** Updates the causes that are shown. Returns whether any has come or gone. */
  updateCauses() {
    const fresh = new Map(causesIn(this.summary).map((cause) => [cause.filters, cause]));
    for (const [at, old] of this.causes.entries()) {
      if (fresh.has(old.filters)) patch(this.causes, at, fresh.get(old.filters));
      else old.isGone = true;
      fresh.delete(old.filters);
    }
    return fresh.size > 0 || this.causes.some((cause) => cause.isGone);
  },

  toggleCauses() {
    const links = [...document.querySelectorAll(".causes .what a")];
    const firstHidden = links.find((link) => !link.offsetParent);
    this.showsAllCauses = !this.showsAllCauses;
    if (firstHidden) focus(firstHidden.id);
  },

  actionsOf: (cause) => (cause.isGone ? [] : cause.actions.filter((each) => each.permitted)),

  actionUrl(cause, { name }) {
    if (name === "reconcile") return `${here.root}/reconcile/${cause.adapter}`;
    return `${here.root}/bulk/${name}?${cause.filters}`;
  },
});
