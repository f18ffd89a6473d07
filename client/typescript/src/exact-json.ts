/** Reads and writes JSON without rounding any number. */

export type Json = null | boolean | number | bigint | Decimal | string | Json[] | JsonObject;
export type JsonObject = { [name: string]: Json };

const NUMBER = /^(-?)(0|[1-9]\d*)(?:\.(\d+))?(?:[eE]([+-]?\d{1,9}))?$/;
const STRING_OR_NUMBER = /"[^"\\]*(?:\\.[^"\\]*)*"|-?\d[\d.eE+-]*/g;
// The server cannot parse a body past these, so it would lose a report's reference with its result.
const LONGEST_NUMBER = 4300;
const DEEPEST = 100;

/** A JSON number that a JavaScript `number` would round. `String(decimal)` gives its digits. */
export class Decimal {
  readonly text: string;

  constructor(text: string) {
    if (typeof text !== "string" || !NUMBER.test(text)) {
      throw new TypeError('A Decimal is made from the text of a JSON number, such as "19.90".');
    }
    this.text = text;
    Object.freeze(this);
  }

  toString(): string {
    return this.text;
  }

  /** Throws, since arithmetic would round the number. */
  valueOf(): never {
    throw new TypeError("A Decimal would be rounded as a number. Calculate with its `text`.");
  }

  /** Throws, as a `bigint` does, since `JSON.stringify` could only write it as a string. */
  toJSON(): never {
    throw new TypeError("JSON.stringify cannot write a Decimal. Use stringifyJson.");
  }
}

/** @internal A value that was written when it was given, so later changes to it are not sent. */
export class Written {
  readonly text: string;

  constructor(value: unknown, name: string) {
    this.text = write(value, name, 0);
  }
}

/** Parses JSON. A number that `number` would round becomes a `bigint` or a `Decimal`. */
export function parseJson(text: string): Json {
  const rounded = JSON.parse(text) as Json;
  // Node 20 does not show a reviver the source of a number. So each one that would be rounded is
  // turned into a string with a random prefix, which the reviver recognises.
  let mark: string | undefined;
  const marked = text.replace(STRING_OR_NUMBER, (token) => {
    if (token.startsWith('"') || fitsNumber(token)) return token;
    mark ??= crypto.randomUUID();
    return `"${mark}${token}"`;
  });
  if (mark === undefined) return rounded;
  const prefix = mark;
  return JSON.parse(marked, (_, value: unknown) => {
    if (typeof value !== "string" || !value.startsWith(prefix)) return value;
    const digits = value.slice(prefix.length);
    return /^-?\d+$/.test(digits) ? BigInt(digits) : new Decimal(digits);
  }) as Json;
}

/**
 * Writes JSON, with every digit of a `bigint` or a `Decimal`.
 *
 * It throws a `TypeError` where `JSON.stringify` would write `null` or `{}` in a value's place.
 */
export function stringifyJson(value: unknown): string {
  return write(value, "value", 0);
}

/** Tells whether the nearest `number` is safe, and prints as the same value as this token. */
function fitsNumber(token: string): boolean {
  if (token.length <= 15 && !/[eE]/.test(token)) return true;
  const near = Number(token);
  return Math.abs(near) <= Number.MAX_SAFE_INTEGER && normal(String(near)) === normal(token);
}

/** Returns one spelling for all spellings of a number. */
function normal(token: string): string {
  const parts = NUMBER.exec(token);
  if (!parts) return token;
  const [, sign, whole = "", fraction = "", exponent = "0"] = parts;
  const digits = (whole + fraction).replace(/^0+/, "");
  let end = digits.length;
  while (digits[end - 1] === "0") end--;
  const point = digits.length - fraction.length + Number(exponent);
  return digits ? `${sign}0.${digits.slice(0, end)}e${point}` : "0";
}

function write(given: unknown, path: string, depth: number): string {
  if (given instanceof Written) return given.text;
  if (typeof given === "bigint" || given instanceof Decimal) {
    const digits = String(given);
    if (digits.length > LONGEST_NUMBER) refuse(path, "is a number of over 4,300 characters");
    return digits;
  }
  const value = convertedToJson(given, path);
  if (typeof value === "number") {
    if (!Number.isFinite(value)) refuse(path, `is ${value}, which is not a JSON number`);
    if (Math.abs(value) > Number.MAX_SAFE_INTEGER) {
      refuse(path, "is 2^53 or more, so it may have been rounded. Give a bigint or a Decimal");
    }
    return String(value);
  }
  if (value === null || typeof value === "string" || typeof value === "boolean") {
    return JSON.stringify(value);
  }
  if (typeof value !== "object") refuse(path, `is of type ${typeof value}, which is not JSON`);
  if (depth >= DEEPEST) refuse(path.slice(0, 60), "is nested too deeply, or contains itself");
  if (Array.isArray(value)) {
    // Unlike `map`, `from` visits the holes of a sparse array.
    return `[${Array.from(value, (item, i) => write(item, `${path}.${i}`, depth + 1)).join()}]`;
  }
  if (hidesItsData(value)) refuse(path, `is a ${typeName(value)}, which is not JSON`);
  const fields = Object.entries(value)
    .filter(([, item]) => item !== undefined)
    .map(([name, item]) => `${JSON.stringify(name)}:${write(item, `${path}.${name}`, depth + 1)}`);
  return `{${fields.join()}}`;
}

function convertedToJson(value: unknown, path: string): unknown {
  if (typeof value !== "object" || value === null) return value;
  if (!("toJSON" in value) || typeof value.toJSON !== "function") return value;
  const converted: unknown = value.toJSON();
  if (converted === null && isDate(value)) refuse(path, "is an invalid Date");
  return converted;
}

/** Tells whether an object keeps its data outside its own fields, as a Map or a Promise does. */
function hidesItsData(value: object): boolean {
  const prototype: unknown = Object.getPrototypeOf(value);
  // Another realm, such as a test runner's, has an `Object.prototype` of its own.
  const isPlain = prototype === null || Object.getPrototypeOf(prototype) === null;
  return tagOf(value) !== "Object" || (!isPlain && Object.keys(value).length === 0);
}

/** @internal Unlike `instanceof`, this also knows a Date from another realm. */
export function isDate(value: unknown): value is Date {
  return tagOf(value) === "Date";
}

function tagOf(value: unknown): string {
  return Object.prototype.toString.call(value).slice("[object ".length, -1);
}

/** @internal Returns the name of a value's class or type, and nothing of its content. */
export function typeName(value: unknown): string {
  const name: unknown = typeof value === "object" && value?.constructor?.name;
  return typeof name === "string" && name ? name : typeof value;
}

function refuse(path: string, why: string): never {
  throw new TypeError(`${path} ${why}.`);
}
