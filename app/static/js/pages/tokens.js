import { access, roleField } from "../access.js";
import { choice, field } from "../fields.js";
import { page } from "../page.js";
import { polling } from "../polling.js";
import { rows } from "../rows.js";

const LIFETIMES = [
  ["1d", "After a day"],
  ["30d", "After 30 days"],
  ["365d", "After a year"],
  ["never", "Never"],
];

page(polling(), rows({ noun: "token", idOf: (each) => each.id }), access("/tokens"), {
  itemsOf: (json) => [...json.items].reverse(),
  canBeRevoked: ({ state }) => state !== "revoked" && state !== "expired",
  scopeOf: ({ workflows }) => (workflows ? `Only ${workflows.join(", ")}` : "All workflows"),

  endOf({ state, revoked_at, expires_at }) {
    if (revoked_at) return { text: "Since", at: revoked_at };
    if (!expires_at) return { text: "Never expires", at: null };
    return { text: state === "expired" ? "Since" : "Expires", at: expires_at };
  },

  askToCreate() {
    return this.askFor({
      name: "create",
      heading: "Create a token",
      button: "Create the token",
      will: ["The token is shown once. Counterfoil does not keep it."],
      fields: [
        field("name", "Account", {
          hint: "Such as the program’s name. To replace a token, use the same name, since runs belong to it.",
        }),
        roleField(),
        choice("expires_in", "Expires", LIFETIMES),
        field("workflows", "Limit to workflows", {
          optional: true,
          hint: "Only for an initiator. Separate the names with commas.",
        }),
      ],
      request: ["POST", "/tokens"],
      ifLost: "No reply came. If a new token is now in the list, revoke it, since nobody has it.",
    });
  },

  askToRevoke({ id, account }) {
    return this.askFor({
      name: `revoke ${id}`,
      id,
      heading: `Revoke token ${id} of ${account}`,
      button: "Revoke",
      will: [
        "Every call with this token is refused from now on. This cannot be undone.",
        "The runs that it started go on. A bulk action that it confirmed stops.",
      ],
      request: ["POST", "/token-revocations"],
    });
  },

  bodyFor(form, { name, role, expires_in, workflows }) {
    if (form.id) return { name_or_id: form.id };
    return {
      name: name.trim(),
      role,
      expires_in: expires_in === "never" ? null : expires_in,
      workflows: workflows?.split(/[\s,]+/).filter(Boolean) ?? null,
    };
  },

  finish(form, { id, account, token }) {
    if (form.id) {
      if (this.secret?.of === form.id) this.secret = null;
      return { said: `Token ${form.id} is revoked.`, row: form.id };
    }
    const advice = "Copy it now, because it is not shown again. If you lose it, revoke it and create another.";
    const secret = { of: id, text: token, heading: `The new token of ${account}`, advice };
    return { said: `A token was created for ${account}.`, secret };
  },
});
