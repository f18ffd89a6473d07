import { focus } from "../focus.js";
import { choice, lines, refill } from "../fields.js";
import { forms } from "../forms.js";
import { inputTree } from "../input_tree.js";
import { page } from "../page.js";
import { polling } from "../polling.js";
import { call, here, isLost, newId, runPath } from "../server.js";
import * as storage from "../storage.js";

const asJson = new URLSearchParams(location.search).has("json");
const key = `start ${here.subject} ${asJson}`;
const ALREADY = "This request had been received before, and was not started again.";
const LOST =
  "No reply came, so it is not known whether this was started. " +
  "Send it again: it keeps its id, and cannot be started twice.";

const hasFields = ({ nodes, entry }) => !["any", "json"].includes(nodes[entry.node].kind);

function fieldsOf({ input_form: described, sensitive }) {
  const whole = lines("input", "Input", {
    hint: `As JSON.${sensitive.length ? " It has sensitive fields, so no draft is kept." : ""}`,
    sensitive: sensitive.length > 0,
    type: "json",
    initial: "{}",
    code: true,
  });
  const test = choice(
    "test",
    "Is this a test?",
    [
      ["false", "No"],
      ["true", "Yes, label it as a test"],
    ],
    {
      hint: "A test is carried out like any other request.",
      type: "json",
      initial: "false",
    },
  );
  return [hasFields(described) && !asJson ? inputTree(described) : whole, test];
}

// A form gets its id when it is first sent, so a copied tab shares none. It keeps that id until it
// is known what became of it. `isEdited` says that the id may belong to other content.
page(polling(), forms(), {
  alike: [],
  isEarlier: false,
  hasFields: false,
  makesIds: false,

  async init() {
    await this.startPolling();
    if (this.form?.id) await this.findEarlier();
  },

  async load() {
    if (this.form) return;
    await this.read("/workflows", ({ items }) => {
      const workflow = items.find((each) => each.name === here.subject);
      if (!workflow) return location.reload(); // The page itself then says that it is gone.
      const { id, sent, isEdited, fields } = storage.read(key) ?? {};
      this.hasFields = hasFields(workflow.input_form);
      this.makesIds = workflow.makes_ids;
      const earlier = sent ? { id, sent, isEdited } : {};
      return this.openForm({ key, ...earlier, fields: refill(fieldsOf(workflow), fields) });
    });
  },

  afterEdit() {
    this.form.isEdited = this.form.sent;
    this.alike = [];
  },

  forgetId() {
    Object.assign(this.form, { id: undefined, sent: false, isEdited: false });
    this.isEarlier = false;
  },

  async submit(isMeantAgain) {
    if (this.busy) return;
    if (isMeantAgain && this.isEarlier) this.forgetId();
    const id = this.makesIds ? undefined : (this.form.id ?? newId(here.subject.slice(0, 40), 6));
    const body = this.body({ ...(id ? { id } : {}), workflow: here.subject, input: {} });
    if (!body) return;
    this.busy = true;
    this.alike = [];
    try {
      if (isMeantAgain || (await this.isNew(body))) await this.start(id, body);
    } finally {
      this.busy = false;
    }
  },

  async isNew(body) {
    const reply = await call("POST", "/run-previews", body);
    if (isLost(reply)) {
      this.showTrouble(
        this.form.sent ? LOST : "Counterfoil cannot be reached. Nothing was started.",
      );
    } else if (reply.status !== 200) this.showRefusal(reply);
    else if (!reply.json.alike.length) return true;
    else this.warn(reply.json.alike, false);
    return false;
  },

  warn(runs, isEarlier) {
    Object.assign(this, { alike: runs, isEarlier });
    focus("alike");
  },

  async start(id, body) {
    const wasSent = this.form.sent;
    Object.assign(this.form, { id, sent: true });
    this.saveDraft();
    const reply = await call("POST", "/runs", body);
    const isTaken = id && reply.json.code === "id_in_use";
    if (reply.status === 200 && !id) this.arrive(reply.json.id, ALREADY);
    else if (reply.status === 200 || reply.status === 201) this.arrive(reply.json.id);
    else if (isTaken || isLost(reply)) {
      this.form.isEdited ||= isTaken;
      if (!id || !(await this.findEarlier())) this.showTrouble(LOST);
    } else {
      if (!wasSent) this.forgetId();
      this.saveDraft();
      this.showRefusal(reply);
    }
  },

  /** Looks for the run with this form's id, and tells whether there is one. */
  async findEarlier() {
    const { status, json } = await call("GET", `${runPath(this.form.id)}?brief=true`);
    if (status !== 200) return false;
    if (this.form.isEdited) this.warn([json], true);
    else this.arrive(json.id);
    return true;
  },

  arrive(id, caution) {
    const message = caution ?? "Your request was received.";
    const outcome = { message, isAccepted: !caution, operation: {}, takesFocus: true };
    storage.write(`outcome ${runPath(id)}`, outcome);
    storage.remove(key);
    location.replace(this.requestUrl(id));
  },
});
