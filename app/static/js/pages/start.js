import { focus } from "../focus.js";
import { choice, field, lines, refill } from "../fields.js";
import { forms } from "../forms.js";
import { page } from "../page.js";
import { polling } from "../polling.js";
import { call, here, isLost, newId, runPath } from "../server.js";
import * as storage from "../storage.js";

const asJson = new URLSearchParams(location.search).has("json");
const key = `start ${here.subject} ${asJson}`;
const HINTS = {
  integer: "A whole number.",
  number: "A number.",
  json: "As JSON.",
  any: "Text, a number or other JSON. Put double quotes around digits that are meant as text.",
};
const KNOWN = "This request had been received before, and was not started again.";
const LOST =
  "No reply came, so it is not known whether this was started. " +
  "Send it again: it keeps its id, and cannot be started twice.";

function fieldOf({ path, label, hint, required, kind, choices, text }) {
  const name = ["input", ...path].join(".");
  const more = { path: ["input", ...path], optional: !required, initial: text };
  more.hint = [hint, HINTS[kind]].filter(Boolean).join(" ");
  if (kind !== "choice")
    return (kind === "json" ? lines : field)(name, label, { ...more, type: kind });
  const options = choices.map((each) => [each.text, each.label]);
  return choice(name, label, required ? options : [...options, ["", "No answer"]], {
    ...more,
    type: "json",
  });
}

function fieldsOf({ input_fields: described }) {
  const whole = lines("input", "Input", {
    hint: HINTS.json,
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
  return [...(described.length && !asJson ? described.map(fieldOf) : [whole]), test];
}

page(polling(), forms(), {
  alike: [],
  hasFields: false,
  makesIds: false,

  async init() {
    await this.startPolling();
    // An id that the workflow made may belong to an earlier request, so only sending again tells.
    if (this.makesIds) return;
    if (this.form?.sent && (await call("GET", runPath(this.form.id))).status === 200) this.arrive();
  },

  async load() {
    if (this.form) return;
    await this.read("/workflows", ({ items }) => {
      const workflow = items.find((each) => each.name === here.subject);
      if (!workflow) return location.reload(); // The page itself then says that it is gone.
      const earlier = storage.read(key);
      const id = earlier?.id ?? newId(here.subject.slice(0, 40), 6);
      this.makesIds = workflow.makes_ids;
      this.hasFields = workflow.input_fields.length > 0;
      const fields = refill(fieldsOf(workflow), earlier?.fields);
      return this.openForm({ key, id, sent: earlier?.sent, fields });
    });
  },

  async submit(isMeantAgain) {
    if (this.busy) return;
    const named = this.makesIds ? {} : { id: this.form.id };
    const body = this.body({ ...named, workflow: here.subject, input: {} });
    if (!body) return;
    this.busy = true;
    this.alike = [];
    try {
      if (isMeantAgain || (await this.isNew(body))) await this.start(body);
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
    else {
      this.alike = reply.json.alike;
      focus("alike");
    }
    return false;
  },

  async start(body) {
    this.form.sent = true;
    this.saveDraft();
    const reply = await call("POST", "/runs", body);
    this.form.id = reply.json.id ?? this.form.id;
    if (reply.status === 200 && this.makesIds) this.arrive(KNOWN);
    else if (reply.status === 200 || reply.status === 201) this.arrive();
    else if (this.makesIds && isLost(reply)) this.showTrouble(LOST);
    else if (this.makesIds) this.showRefusal(reply);
    else if (!isLost(reply) && reply.json.code !== "id_in_use") this.showRefusal(reply);
    else if ((await call("GET", runPath(this.form.id))).status !== 200) this.showTrouble(LOST);
    else if (isLost(reply)) this.arrive();
    else
      this.arrive(
        "Your first submission had arrived. The changes you made since were not applied.",
      );
  },

  arrive(caution) {
    const message = caution ?? "Your request was received.";
    const outcome = { message, isAccepted: !caution, operation: {}, takesFocus: true };
    storage.write(`outcome ${runPath(this.form.id)}`, outcome);
    storage.remove(key);
    location.replace(this.requestUrl(this.form.id));
  },
});
