// What the pages of accounts and of tokens share: a list, dialogs, and a secret that is shown once.
// A page supplies `itemsOf(json)`, `bodyFor(form, typed)` and `finish(form, json)`.

import { choice, refill } from "./fields.js";
import { announce, focus } from "./focus.js";
import { forms } from "./forms.js";
import { call, isLost } from "./server.js";
import * as storage from "./storage.js";

export const given = document.getElementById("access").dataset;

export const roleField = (more) => choice("role", "Role", JSON.parse(given.roles), more);

const REPEAT = "No reply came. Sending this again does no harm.";

export const access = (path) => ({
  ...forms(),
  // It is kept only here: never in a form, since forms are stored as drafts.
  secret: null,

  async init() {
    // Otherwise Back could bring the page, and the secret, out of the browser's cache.
    addEventListener("pagehide", () => (this.secret = null));
    await this.startPolling();
    const drafts = storage.names(`${path} `).map(storage.read);
    const open = drafts.find((draft) => draft.isOpen);
    if (open) await this.openForm(open);
  },

  async load() {
    await this.read(path, (json) => {
      const items = this.itemsOf(json);
      this.receive({ items, offset: 0, count: items.length, total: items.length });
    });
  },

  /** Opens a dialog for `request`, which is a method and a path. */
  askFor({ name, heading, button, will, fields = [], ...rest }) {
    const key = `${path} ${name}`;
    const action = { label: heading, button, will };
    const kept = refill(fields, storage.read(key)?.fields);
    return this.openForm({ key, inDialog: true, action, fields: kept, ...rest });
  },

  isStale: () => false,

  async submit() {
    const form = this.form;
    const typed = this.busy ? null : this.body();
    if (!typed) return;
    this.busy = true;
    const body = this.bodyFor(form, JSON.parse(typed));
    const reply = await call(...form.request, JSON.stringify(body));
    await this.refresh();
    this.arrange();
    this.busy = false;
    if (isLost(reply)) return this.showTrouble(form.ifLost ?? REPEAT);
    if (reply.status >= 300) return this.showRefusal(reply);
    form.isDone = true;
    this.saveDraft(form);
    this.closeDialog();
    const { said, row, secret } = this.finish(form, reply.json);
    announce(said);
    if (secret) this.secret = secret;
    return focus(secret ? "secret" : `row-${row}`);
  },

  hideSecret() {
    this.secret = null;
    focus("state");
  },
});
