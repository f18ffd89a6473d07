// Builds a tree of fields from the server's nodes and entries, and changes its shape.

import { isChanged, jsonOf, MASK, rowsOf } from "./input_values.js";
import { capital } from "./words.js";

const MOST_RADIOS = 7;
const MOST_BLANK_ITEMS = 10;
const GROUPS = ["object", "list", "variants"];
const BOXES = ["text", "number", "json", "any"];
const INPUT_TYPES = { date: "date", time: "time", "date-time": "datetime-local" };
const HINTS = {
  json: "A number, or other JSON.",
  any: "Text, a number or other JSON. Put double quotes around digits that are meant as text.",
  choices: "Choose all that apply.",
};
const HIDDEN = `Leave ${MASK} as it is to keep the value, or replace it with a new one.`;
const NAME = { kind: "text", hint: "" };

const randomId = () => `input-${crypto.getRandomValues(new Uint32Array(2)).join("-")}`;

/** Returns the field for a whole input. A correction sends only the members that were changed. */
export function inputTree({ nodes, entry }, isCorrection = false) {
  const tree = { nodes, isCorrection };
  const root = make(
    tree,
    { node: entry.node, label: "Input", required: true },
    entry.members && entry,
  );
  const isBare = root.kind === "object" && root.isOpen && !root.canClose;
  Object.assign(root, tree, { name: "input", isBare });
  return Object.assign(root, { was: jsonOf(root), before: rowsOf(root) });
}

/** Makes the field at `place`. Without an entry it is blank, or holds its default. */
function make(tree, place, given, { above = [], useDefaults = true } = {}) {
  const entry = given ?? (useDefaults ? tree.nodes[place.node]?.default : null) ?? {};
  const index = entry.node ?? place.node;
  const node = tree.nodes[index] ?? NAME;
  const field = {
    id: randomId(),
    key: place.name,
    label: place.label,
    node: index,
    kind: node.kind,
    required: place.required,
    nullable: node.nullable,
    optional: !place.required || node.nullable,
    sensitive: node.sensitive,
    masked: entry.masked,
    blank: entry.blank,
    value: entry.text ?? "",
    hint: node.hint,
  };
  // An absent field would mean its default, which is not what clearing it asks for.
  if (!given && entry.node !== undefined && node.nullable) field.blank ??= "null";
  if (node.sensitive) field.origin = { place, entry: given, useDefaults };
  const inner = { above: [...above, index], useDefaults: useDefaults && entry.node === undefined };
  const build = BUILDERS[node.kind] ?? box;
  Object.assign(field, build(tree, field, node, entry, inner, place));
  field.hint = [field.hint, HINTS[field.kind], field.note].filter(Boolean).join(" ");
  field.was = jsonOf(field) ?? "";
  return field;
}

function box(tree, field, node, entry, _, { autocomplete = "off" }) {
  const value = entry.masked ? MASK : field.value;
  const isLong = node.multiline || /[\r\n]/.test(value) || value.length > 80;
  const mayEmpty = tree.isCorrection && entry.text && node.kind === "text" && !field.optional;
  return {
    value,
    control: isLong || (node.kind === "json" && !value) ? "lines" : "line",
    code: node.kind === "json",
    keyboard: ["tel", "email"].includes(autocomplete) ? autocomplete : node.keyboard,
    autocomplete: node.sensitive ? "off" : autocomplete,
    note: node.sensitive && value.includes(MASK) ? HIDDEN : "",
    ...(mayEmpty ? { blank: '""' } : {}),
  };
}

function moment(_, field, node, entry, __, { autocomplete }) {
  const zone = node.kind === "date" ? "" : (entry.zone ?? "Z");
  const value = field.value.replace(/(\d\d:\d\d):00$/, "$1");
  return {
    control: "line",
    inputType: INPUT_TYPES[node.kind],
    step: /\d\d:\d\d:\d\d$/.test(value) ? 1 : null,
    autocomplete: node.sensitive ? "off" : autocomplete,
    note: zone && `The time is in UTC${zone.replace("Z", "")}.`,
    value,
    zone,
  };
}

function choice(_, field, { options }) {
  // A tag that tells alternatives apart needs no answer. "I agree" does.
  if (options.length === 1 && !field.optional && options[0].value !== "true" && field.key)
    return { control: "fixed", options, value: options[0].value };
  const none = { value: "", label: "No answer" };
  if (options.length <= MOST_RADIOS)
    return { control: "choice", options: field.optional ? [...options, none] : options };
  return {
    control: "select",
    options: [field.optional ? none : { value: "", label: "Choose one" }, ...options],
  };
}

function membersOf(tree, node, entry, inner) {
  const given = new Map(entry.members?.map((each) => [each.name, each]));
  const named = node.members.map((each) => make(tree, each, given.get(each.name), inner));
  node.members.forEach((each) => given.delete(each.name));
  const others = [...given].map(([name, each]) => ({
    ...make(
      tree,
      { name, label: capital(name) || '""', node: node.others, required: true },
      each,
      inner,
    ),
    canRemove: true,
  }));
  return [...named, ...others];
}

function object(tree, field, node, entry, inner) {
  const isPlain = (each) => {
    const member = tree.nodes[each.node];
    return !each.required && !member.default && !GROUPS.includes(member.kind);
  };
  // An optional group is added with a button, unless leaving it empty says the same.
  const isEndless = inner.above.indexOf(field.node) < inner.above.length - 1 && !entry.members;
  const canClose = field.optional ? !node.members.every(isPlain) : isEndless;
  const isOpen = !canClose || Boolean(entry.members);
  return {
    control: "group",
    canClose,
    isOpen,
    takesOthers: node.takes_others,
    order: entry.members?.map((each) => each.name) ?? [],
    children: isOpen ? membersOf(tree, node, entry, inner) : [],
  };
}

function itemOf(tree, node, at, entry, inner) {
  return make(tree, { node: node.first[at] ?? node.item, required: true }, entry, inner);
}

function numbered(tree, node, children) {
  children.forEach((each, at) => {
    const { title } = tree.nodes[each.node];
    const isFixed = at < node.first.length;
    each.label = isFixed && title ? title : `${title || "Item"} ${at + 1}`;
    each.canRemove = !isFixed || at === children.length - 1;
  });
  return children;
}

function list(tree, field, node, entry, inner) {
  const isNew = !field.optional && inner.useDefaults && !inner.above.includes(node.item);
  const length = isNew ? Math.min(node.least || node.first.length, MOST_BLANK_ITEMS) : 0;
  const items = (entry.entries ?? Array.from({ length })).map((each, at) =>
    itemOf(tree, node, at, each, inner),
  );
  const isHiding = items.some((each) => each.was.includes(MASK));
  const note = isHiding ? "If you change this list, enter its sensitive values again." : "";
  return { control: "group", note, most: node.most, children: numbered(tree, node, items) };
}

function variantOf(tree, field, at, entry, inner) {
  const place = { ...tree.nodes[field.node].variants[at], required: true };
  const made = make(tree, place, entry, inner);
  return { ...made, variant: String(at), isBare: made.kind === "object" && !made.canClose };
}

function variants(tree, field, node, entry, inner) {
  const options = node.variants.map(({ label }, at) => ({ value: String(at), label }));
  return {
    control: "choice",
    options: field.optional ? [...options, { value: "", label: "No answer" }] : options,
    value: String(entry.chosen ?? ""),
    children: entry.entries ? [variantOf(tree, field, entry.chosen, entry.entries[0], inner)] : [],
  };
}

const BUILDERS = {
  ...Object.fromEntries(Object.keys(INPUT_TYPES).map((kind) => [kind, moment])),
  choices: (_, __, { options }, { picked = [] }) => ({ control: "choices", options, picked }),
  choice,
  list,
  object,
  variants,
};

/** Whether the value is hidden, and its control could not show the mask. */
export const isConcealed = (field) => Boolean(field.masked) && !BOXES.includes(field.kind);

export function canAdd(field) {
  if (field.kind === "list") return field.children.length < (field.most ?? Infinity);
  return field.kind === "object" && (!field.isOpen || field.takesOthers);
}

/** Adds an item to a list or a named value to an object, or opens a group. Returns what is new. */
export function add(tree, field) {
  const node = tree.nodes[field.node];
  if (field.kind === "list") {
    field.children.push(itemOf(tree, node, field.children.length));
    return numbered(tree, node, field.children).at(-1);
  }
  if (!field.isOpen) {
    const children = membersOf(tree, node, {}, { above: [field.node] });
    return Object.assign(field, { isOpen: true, children });
  }
  const children = [
    make(tree, { label: "Name", required: true }),
    make(tree, { label: "Value", node: node.others, required: true }),
  ];
  const taken = field.children.map((each) => each.number ?? 0);
  const number = Math.max(0, ...taken) + 1;
  const pair = { id: randomId(), kind: "pair", control: "group", canRemove: true, required: true };
  field.children.push({ ...pair, label: `Field ${number}`, number, children });
  return field.children.at(-1);
}

export function remove(tree, field, parent) {
  if (!field.canRemove) return Object.assign(field, { isOpen: false, children: [] });
  parent.children = parent.children.filter((each) => each.id !== field.id);
  return parent.kind === "list" && numbered(tree, tree.nodes[parent.node], parent.children);
}

/** Shows another variant. The members that both have keep what was typed. */
export function choose(tree, field, value) {
  const variant = (wanted) => field.children.find((each) => each.variant === wanted);
  if (value && !variant(value)) field.children.push(variantOf(tree, field, Number(value)));
  const [from, to] = [variant(field.value), variant(value)].map((each) =>
    each?.kind === "object" ? each.children : [],
  );
  to.forEach((own, at) => {
    const same = from.findIndex((each) => each.key === own.key && each.node === own.node);
    if (same >= 0 && own.key && from[same].required === own.required)
      [to[at], from[same]] = [from[same], own];
  });
}

/** Returns a copy that is safe to store: a sensitive field is as it was before anything was typed. */
export function withoutSecrets(tree, field) {
  if (!field.sensitive)
    return { ...field, children: field.children?.map((each) => withoutSecrets(tree, each)) };
  const { place, entry, useDefaults } = field.origin;
  const { value, picked, children, masked, isOpen } = make(tree, place, entry, { useDefaults });
  return { ...field, value, picked, children, masked, isOpen, isLost: isChanged(field) };
}

/** Copies what was changed in an earlier tree. The rest stays as the server now has it. */
export function carry(from, to, hasSameNodes) {
  if (!isChanged(from)) return;
  if (
    from.kind === "object" &&
    to.kind === "object" &&
    from.isOpen &&
    to.isOpen &&
    !from.sensitive
  ) {
    for (const earlier of from.children) {
      const same = to.children.find((each) => each.key === earlier.key && each.kind !== "pair");
      if (same) carry(earlier, same, hasSameNodes);
      else if (hasSameNodes && earlier.kind === "pair") to.children.push(earlier);
    }
    const isRemoved = (each) =>
      from.order.includes(each.key) && !from.children.some(({ key }) => key === each.key);
    to.children = to.children.filter((each) => !(each.canRemove && isRemoved(each)));
  } else if (hasSameNodes && from.node === to.node) {
    const { value, picked, children, masked, isOpen, isLost, zone, hint } = from;
    Object.assign(to, { value, picked, children, masked, isOpen, isLost, zone, hint });
  } else if (from.kind === to.kind && !to.children && !to.picked) {
    const isOffered = to.options?.some((each) => each.value === from.value) ?? true;
    if (isOffered) Object.assign(to, { value: from.value, isLost: from.isLost });
  }
}
