import { access, given, roleField } from "../access.js";
import { field } from "../fields.js";
import { page } from "../page.js";
import { polling } from "../polling.js";
import { rows } from "../rows.js";
import { here } from "../server.js";

const WAYS_IN = { password: "With a password", provider: "By single sign-on" };
const REQUESTS = {
  role: ["PUT", "role"],
  invite: ["POST", "invitation"],
  cancel_invitation: ["DELETE", "invitation"],
  disable: ["PUT", "disabled"],
  enable: ["DELETE", "disabled"],
};
const RESULTS = {
  create: ({ name }) => `The account ${name} was created.`,
  role: ({ name, role }) => `${name} now has the role ${role}.`,
  invite: ({ name }) => `A link was made for ${name}.`,
  cancel_invitation: ({ name }) => `The link of ${name} no longer works.`,
  disable: ({ name }) => `${name} is disabled.`,
  enable: ({ name }) => `${name} is enabled.`,
};

page(polling(), rows({ noun: "account", idOf: (each) => each.name }), access("/accounts"), {
  itemsOf: (json) => json.items,
  isOwn: (account) => account.name === here.actor,
  wayIn: ({ sign_in, role }) => WAYS_IN[sign_in] ?? (role ? "No password yet" : "Tokens only"),

  askToCreate() {
    const hint = "They sign in with it, and it is recorded with all that they do. It cannot be changed.";
    return this.askFor({
      name: "create",
      change: "create",
      heading: "Invite someone",
      button: "Create the invitation",
      will: [`You get a link to send them, with which they choose a password. ${given.linkWorks}`],
      fields: [field("name", "Name", { hint }), roleField()],
      request: ["POST", "/accounts"],
      ifLost: "No reply came. If the account is now in the list, make a new invitation for it there.",
    });
  },

  ask(account, { name, label, heading, will }) {
    const [method, part] = REQUESTS[name];
    const own = this.isOwn(account) ? ["This is your own account."] : [];
    return this.askFor({
      name: `${name} ${account.name}`,
      change: name,
      heading,
      button: name === "invite" ? "Make the link" : label,
      will: [...own, ...will],
      fields: name === "role" ? [roleField({ initial: account.role })] : [],
      request: [method, `/accounts/${encodeURIComponent(account.name)}/${part}`],
    });
  },

  bodyFor: (_, typed) => (typed.name ? { ...typed, name: typed.name.trim() } : typed),

  finish(form, account) {
    // A link that is on the page must not outlive the change that ended it.
    if (this.secret?.of === account.name && !account.invited_until) this.secret = null;
    const secret = account.link && {
      of: account.name,
      text: account.link,
      heading: `Send this link to ${account.name}`,
      advice: `Copy it now, because it is not shown again. ${given.linkWorks} Whoever has it can sign in as them.`,
    };
    return { said: RESULTS[form.change](account), row: account.name, secret };
  },
});
