// The choices of the reconcile form, and the query that they stand for.

const split = (pair) => pair.split(/=(.*)/s, 2);
const COLUMN = "Choose a column.";

/** Returns the choices that an adapter's `statement` settings make. */
export function choicesOf(settings, absentAfter) {
  const only = [];
  for (const [column, value] of settings.only.map(split)) {
    const test = only.find((each) => each.column === column);
    if (test) test.values.push(value);
    else only.push({ column, values: [value] });
  }
  const match = settings.match.map(split).map(([field, column]) => ({ field, column }));
  return {
    pairing: match.length ? "match" : "key",
    key: settings.key ?? "",
    match: match.length ? match : [{ field: "", column: "" }],
    reference: settings.reference ?? "",
    effects: settings.every_row ? "every_row" : "only",
    only: only.length ? only : [{ column: "", values: [] }],
    settles_within: settings.settles_within ?? "",
    absent_after: absentAfter,
  };
}

/**
 * Returns a message for each control of the columns that has no answer, by its id. The server would
 * take an unanswered choice from the adapter's settings, which the form no longer shows.
 */
export function unanswered(choices, columns) {
  const found = {};
  const needs = (id, column) => {
    if (!columns.some((each) => each.name === column)) found[id] = COLUMN;
  };
  const pairs = choices.pairing === "match" ? choices.match : [];
  if (choices.pairing === "key") needs("key", choices.key);
  for (const [at, { field, column }] of pairs.entries()) {
    if (!field.trim()) found[`match-field-${at}`] = "Name a value of the step.";
    needs(`match-column-${at}`, column);
  }
  needs("reference", choices.reference);
  for (const [at, { column, values }] of choices.effects === "only" ? choices.only.entries() : []) {
    if (!values.length && column) found[`only-values-${at}`] = "Choose at least one value.";
    needs(`only-column-${at}`, column);
  }
  return found;
}

/** `interval` is null unless the person has stated it. Its times are in UTC. */
export function queryOf(choices, interval) {
  const query = new URLSearchParams({ reference: choices.reference });
  if (choices.pairing === "key") query.set("key", choices.key);
  else for (const { field, column } of choices.match) query.append("match", `${field}=${column}`);
  if (choices.effects === "every_row") query.set("every_row", "true");
  for (const { column, values } of choices.effects === "only" ? choices.only : []) {
    for (const value of values) query.append("only", `${column}=${value}`);
  }
  for (const [name, time] of Object.entries(interval ?? {})) query.set(name, `${time}Z`);
  const settles = choices.settles_within.trim();
  if (interval && settles) query.set("settles_within", settles);
  return query;
}
