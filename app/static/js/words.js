// Names and numbers as they read on a page.

export const capital = (name) => name[0].toUpperCase() + name.slice(1).replaceAll("_", " ");

export const count = (number, noun, plural = `${noun}s`) =>
  `${number.toLocaleString("en-GB")} ${number === 1 ? noun : plural}`;
