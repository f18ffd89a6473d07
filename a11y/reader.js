// Runs the virtual screen reader in every page of a tab, and keeps one transcript across them.
// reader.py puts the library ahead of this, as `virtual`.

const KEY = "spoken transcript";
const read = () => JSON.parse(sessionStorage.getItem(KEY) ?? "[]");
const keep = (phrase) => sessionStorage.setItem(KEY, JSON.stringify([...read(), phrase]));

function hear(phrase) {
  if (/^(polite|assertive): *$/.test(phrase)) return; // A region that was emptied says nothing.
  keep(phrase);
}

// The library names every element that changes, and throws on one that has since been removed.
const LIVE = "[aria-live], [role=status], [role=alert], [role=alertdialog], [role=log], output";
const isLive = ({ target }) => (target.closest ? target : target.parentElement)?.closest(LIVE);
// Nor does it know that a native modal dialog makes the rest of the page inert, and so silent.
const isAudible = ({ target }) => document.querySelector("dialog:modal")?.contains(target) ?? true;
class LiveObserver extends MutationObserver {
  constructor(onChange) {
    super((changes) => onChange(changes.filter(isLive).filter(isAudible)));
  }
}

async function start() {
  keep(`page: ${document.title}`);
  await virtual.start({ container: document.body, window: { MutationObserver: LiveObserver } });
  const log = await virtual.spokenPhraseLog();
  log.slice(1).forEach(hear);
  log.push = (phrase) => (hear(phrase), Array.prototype.push.call(log, phrase));
  // `autofocus` may have come before the reader did.
  if (document.activeElement !== document.body) {
    document.activeElement.dispatchEvent(new FocusEvent("focusin", { bubbles: true }));
  }
  window.screenReader = { virtual, read };
}

// Before the page's own modules run, so that nothing they announce is missed.
document.addEventListener("readystatechange", start, { once: true });
