import { announce, focus } from "../focus.js";
import { commands } from "../commands.js";
import { forms } from "../forms.js";
import { notes } from "../notes.js";
import { page } from "../page.js";
import { patch } from "../patch.js";
import { polling } from "../polling.js";
import { revealing } from "../revealing.js";
import { here, stepPath } from "../server.js";
import { presence } from "../presence.js";

const path = stepPath(here.run, here.step);
const before = new URLSearchParams(location.search).get("before");
const pageQuery = before ? `?${new URLSearchParams({ before })}` : "";
const LATEST = 4;

page(polling(), forms(), commands(path), notes(path), presence(path), revealing(), {
  step: null,
  spoken: null,
  // How many entries of each list are collapsed. It never grows, so none vanishes while being read.
  collapsed: { requests: 0, observations: 0, timeline: 0 },

  async init() {
    await this.startPolling();
    await this.resumeDrafts();
    if (location.hash.startsWith("#event-")) await this.showEvent(location.hash.slice(7));
    if (location.hash === "#timeline") await this.expand("timeline");
  },

  async load() {
    const isFirst = this.step === null;
    if (!(await this.read(path + pageQuery, (step) => this.show(step)))) return;
    this.reportPresence();
    this.settleNotes();
    if (!isFirst) await this.followUp();
  },

  show(step) {
    if (this.step === null && !before) this.collapse(step);
    // Attempts do not change the revision, and so are never announced.
    const isSettled = step.state !== "running" && step.state !== "ready";
    const claim = `${step.headline} ${step.references}`;
    if (isSettled && step.revision !== this.spoken?.revision) {
      if (this.step && claim !== this.spoken?.claim) announce(`${step.headline}. ${step.claim}`);
      this.spoken = { revision: step.revision, claim };
    }
    patch(this, "step", step);
  },

  collapse({ evidence, timeline }) {
    const beyond = (list, most) => (list.length > most + 2 ? list.length - most : 0);
    this.collapsed = {
      requests: beyond(evidence.requests, LATEST),
      observations: beyond(evidence.observations, LATEST),
      timeline: beyond(timeline, 30),
    };
  },

  async expand(name) {
    this.collapsed[name] = 0;
    await focus(name);
  },

  async showEvent(id) {
    this.collapsed.timeline = 0;
    await focus(`event-${id}`);
  },

  leftOut() {
    return this.step.left_out.earlier + this.step.left_out.later;
  },

  justification() {
    return this.step.timeline.find((entry) => entry.id === this.step.justified_by) ?? null;
  },

  /**
   * Returns the available actions that do, or do not, have a review page, in the server's order.
   */
  offered(onReviewPage) {
    return this.step.actions.filter(
      (action) => action.available && (action.friction === "review") === onReviewPage,
    );
  },

  withheld() {
    return this.step.actions.filter((action) => !action.available && action.looked_for);
  },

  /** Returns why an action is withheld, unless an action above it already says the same. */
  whyWithheld(action) {
    const listed = [...this.offered(false), ...this.offered(true), ...this.withheld()];
    const first = listed.find((each) => each.why === action.why);
    return !first || first.name === action.name ? action.why : `See “${first.label}” above.`;
  },

  /** Returns the outlook without the sentences that stand beside an action. */
  outlook() {
    const listed = this.step.actions.filter((each) => each.available || each.looked_for);
    return listed.reduce((text, { why }) => text.replace(why, ""), this.step.outlook ?? "").trim();
  },

  /** Whether the claim or the notice already says what the justifying event says. */
  repeatsEvidence() {
    const isInClaim = ["unknown", "rejected"].includes(this.step.state);
    return isInClaim || Boolean(this.notice?.text.includes(this.justification()?.text));
  },

  act(action) {
    return this.take(action, path, this.step.revision);
  },

  reviewUrl: (action) => `${here.root}${path}/review/${action.name}`,

  revisionOf() {
    return this.step?.revision;
  },

  headerLines: (headers) =>
    Object.entries(headers)
      .map((pair) => pair.join(": "))
      .join("\n"),
});
