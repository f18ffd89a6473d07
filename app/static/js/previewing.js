// The worklist's selected step: its preview, its keys, and a retry that the server offers.

import { focus, keepingFocus } from "./focus.js";
import { commands } from "./commands.js";
import { forms } from "./forms.js";
import { patch } from "./patch.js";
import { call, stepPath } from "./server.js";
import * as storage from "./storage.js";

// Each address has its own, so that Back finds the selection that was left there.
const SELECTED = `selected ${location.search}`;
const MOVES = { j: 1, k: -1 };
const pathOf = (id) => stepPath(...id.split("/"));
const isTyping = ({ target }) => target.closest("input, select, textarea");

export function previewing() {
  const commanding = commands("/runs");
  let reading = Promise.resolve();
  let etag;

  return {
    ...forms(),
    ...commanding,
    selected: storage.read(SELECTED),
    previewed: null,
    hasShortcuts: !storage.readPreference("no shortcuts"),

    listenForKeys() {
      addEventListener("keydown", (event) => this.pressed(event));
    },

    pressed(event) {
      if (event.ctrlKey || event.metaKey || event.altKey || isTyping(event)) return;
      if (event.key === "Escape" && !this.form && this.selected) this.closePreview();
      if (!this.hasShortcuts || this.busy) return;
      if (Object.hasOwn(MOVES, event.key)) this.move(MOVES[event.key]);
      // A key that is held down must not confirm what it has only just opened.
      else if (event.key !== "r" || event.repeat) return;
      else if (document.getElementById("dialog").open) this.submit();
      else this.askToRetry();
    },

    toggleShortcuts() {
      this.hasShortcuts = !this.hasShortcuts;
      storage.writePreference("no shortcuts", !this.hasShortcuts);
    },

    async move(by) {
      const ids = this.groups().flatMap((group) => this.rowsIn(group).map((row) => row.id));
      if (!ids.length) return;
      const at = ids.indexOf(this.selected);
      await this.select(ids[at < 0 ? 0 : at + by] ?? this.selected);
      if (!this.form) await focus("preview");
    },

    select(id) {
      this.closeDialog();
      if (id === this.selected) return reading;
      Object.assign(this, { selected: id, previewed: null, notice: null });
      storage.write(SELECTED, id);
      return this.readPreview();
    },

    closePreview() {
      if (document.activeElement.closest("#preview")) focus(`preview ${this.selected}`);
      this.select(null);
    },

    /** Keeps a row selected after the list has been rebuilt. */
    keepSelection() {
      const isGone = this.selected && !this.rows.some((row) => row.id === this.selected);
      if (isGone) this.select(this.rows[0]?.id ?? null);
    },

    /**
     * Reads the preview. Reads run one at a time, so an older answer never replaces a newer one.
     */
    readPreview() {
      reading = reading.catch(reportError).then(async () => {
        const id = this.selected;
        if (!id) return;
        const reply = await call("GET", pathOf(id), null, this.previewed && etag);
        if (reply.status !== 200 || id !== this.selected) return;
        etag = reply.headers.get("ETag");
        await keepingFocus(() => patch(this, "previewed", reply.json), "preview");
      });
      return reading;
    },

    offeredRetry() {
      const offered = this.previewed?.actions.filter((each) => each.available && each.permitted);
      return offered?.find((each) => each.name === "retry");
    },

    async askToRetry() {
      const id = this.selected;
      if (!this.previewed) await reading;
      if (!this.previewed || id !== this.selected || this.form) return;
      const retry = this.offeredRetry();
      if (retry) await this.take(retry, pathOf(id), this.previewed.revision);
      else this.showNotice(`No retry is offered. ${this.previewed.retry_why}`, { path: pathOf(id) });
    },

    revisionOf(path) {
      return this.selected && path === pathOf(this.selected) ? this.previewed?.revision : undefined;
    },

    /** Shows the outcome, and keeps the focus at the selected row. */
    async conclude(outcome) {
      await commanding.conclude.call(this, { ...outcome, takesFocus: false });
      if (outcome.takesFocus) await focus(this.selected ? "preview" : "state");
    },
  };
}
