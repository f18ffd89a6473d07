// The bulk action page. The server stores the preview and its progress, so a reload resumes it.

import { announce, focus } from "../focus.js";
import { page } from "../page.js";
import { patch } from "../patch.js";
import { polling } from "../polling.js";
import { filters } from "../rows.js";
import { call, here, isLost, newId, whyRefused } from "../server.js";

const base = `${here.root}/bulk/${here.subject}`;
const given = location.pathname.slice(base.length + 1);
const id = given || newId("console", 8);
const path = `/bulk-actions/${id}`;
const LOST = "No reply came. It is safe to go on: no step can be acted on twice.";

page(polling(), {
  bulk: null,
  refused: [],
  trouble: "",
  isRunning: false,
  isHalted: false,

  init() {
    this.startPolling();
  },

  async load() {
    if (this.isRunning) return;
    if (!given && !this.bulk) return this.preview();
    await this.read(path, (found) => this.isRunning || patch(this, "bulk", found));
    if (!this.bulk?.refused) return;
    const outcomes = this.bulk.refusals.map((each) => `outcome=${each.outcome}`).join("&");
    await this.read(`${path}/steps?${outcomes}&limit=50`, ({ items }) => (this.refused = items));
  },

  async preview() {
    const body = JSON.stringify({ id, action: here.subject });
    const reply = await call("POST", `/bulk-actions?${filters()}`, body);
    if (!this.heard(reply)) return;
    history.replaceState(null, "", `${base}/${id}`);
    this.bulk = reply.json;
  },

  async carryOut() {
    if (this.isRunning) return;
    Object.assign(this, { isRunning: true, isHalted: false, trouble: "" });
    await focus("state");
    while (this.bulk.pending && !this.isHalted && !this.trouble) {
      const reply = await call("POST", `${path}/advance`);
      if (reply.status === 200) patch(this, "bulk", reply.json);
      else this.trouble = isLost(reply) ? LOST : whyRefused(reply);
    }
    this.isRunning = false;
    await this.refresh();
    if (!this.bulk.pending) this.trouble = "";
    announce(this.trouble || this.bulk.message);
    await focus("state");
  },

  groups(included) {
    return this.bulk.groups.filter((group) => group.included === included);
  },

  refusedFor({ outcome }) {
    const found = this.refused.filter((each) => each.outcome === outcome);
    return found.map((each) => `${each.run}/${each.step}`);
  },

  scope() {
    const wanted = new URLSearchParams(this.bulk.filters);
    const names = [...new Set(wanted.keys())];
    const said = names.map((name) => `${name}: ${wanted.getAll(name).join(", ")}`);
    return said.join("; ") || "All steps";
  },

  urlOf(name) {
    return this.stepUrl(...name.split("/"));
  },
});
