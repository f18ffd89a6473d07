// Updates only the values that changed, so that a poll disturbs no selection or screen reader.

const isObject = (value) => value !== null && typeof value === "object";
const identity = (value) => `${Array.isArray(value)} ${value.id} ${value.name} ${value.step}`;

export function patch(holder, key, fresh) {
  const old = holder[key];
  if (!isObject(old) || !isObject(fresh) || identity(old) !== identity(fresh)) {
    holder[key] = fresh;
    return;
  }
  if (Array.isArray(old)) old.length = Math.min(old.length, fresh.length);
  for (const name of Object.keys(old)) if (!Object.hasOwn(fresh, name)) delete old[name];
  for (const name of Object.keys(fresh)) {
    // A field of someone's input may be called __proto__.
    if (name !== "__proto__") patch(old, name, fresh[name]);
  }
}
