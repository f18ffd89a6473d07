// What axe cannot judge: reflow, enlarged text and forced colours. Each check lists its faults.

() => {
  const style = (element) => getComputedStyle(element);
  const named = (fault) => (element) => `${fault}: ${element.outerHTML.replace(/\s+/g, " ").slice(0, 160)}`;
  const hasOwnText = (element) =>
    [...element.childNodes].some((node) => node.nodeType === Node.TEXT_NODE && node.data.trim());

  /** Leaves out what is clipped on purpose, to be read only by a screen reader. */
  function shown() {
    const scope = document.querySelector("dialog:modal") ?? document.body;
    const clipped = [...scope.querySelectorAll("*")].filter((each) => style(each).clipPath !== "none");
    return [scope, ...scope.querySelectorAll("*")].filter(
      (each) => each.checkVisibility() && !clipped.some((outer) => outer.contains(each)),
    );
  }

  function overflows() {
    const width = document.documentElement.clientWidth;
    const sticksOut = (each) => {
      const { left, right } = each.getBoundingClientRect();
      return left < -1 || right > width + 1;
    };
    const isInside = (each, test) => !each.matches("dialog, body") && test(each.parentElement);
    const isCut = (each) =>
      (style(each).overflowX !== "visible" && each.scrollWidth > each.clientWidth + 1) ||
      (/hidden|clip/.test(style(each).overflowY) && each.scrollHeight > each.clientHeight + 1);
    // Text that is taller or wider than its box runs over its neighbours.
    const spills = (each) =>
      each.textContent.trim() &&
      style(each).overflowY === "visible" &&
      each.clientWidth > 0 &&
      ((hasOwnText(each) && each.scrollWidth > each.clientWidth + 1) ||
        each.scrollHeight > each.clientHeight + parseFloat(style(each).fontSize) / 2);
    const boxes = shown().filter((each) => !each.matches("input, select, textarea, option, svg *"));
    return [
      ...(document.documentElement.scrollWidth > width ? ["the page scrolls sideways"] : []),
      ...shown().filter((each) => sticksOut(each) && !isInside(each, sticksOut)).map(named("beyond the window")),
      ...boxes.filter((each) => isCut(each) || spills(each)).map(named("does not fit its box")),
    ];
  }

  let sizes;
  const sizeOf = (element) => parseFloat(style(element).fontSize);
  const noteTextSizes = () => {
    sizes = shown().filter(hasOwnText).map((each) => [each, sizeOf(each)]);
  };
  // A large heading may grow by less, so long as it is still twice the usual body text.
  const unenlarged = () =>
    sizes
      .filter(([each, before]) => each.isConnected && sizeOf(each) < 2 * Math.min(before, 16) - 0.1)
      .map(([each]) => named("did not double")(each));

  const channels = (colour) => colour.match(/[\d.]+/g).map(Number);
  const isPainted = (colour) => channels(colour)[3] !== 0;
  function luminance(colour) {
    const linear = (part) => (part <= 0.04045 ? part / 12.92 : ((part + 0.055) / 1.055) ** 2.4);
    const [red, green, blue] = channels(colour).map((part) => linear(part / 255));
    return 0.2126 * red + 0.7152 * green + 0.0722 * blue;
  }
  /** Measures the contrast against the nearest background, from `behind` outwards. */
  function contrast(colour, behind) {
    while (behind !== document.body && !isPainted(style(behind).backgroundColor)) behind = behind.parentElement;
    const [one, other] = [colour, style(behind).backgroundColor].map((each) => luminance(each) + 0.05);
    return Math.max(one / other, other / one);
  }
  const standsOut = (colour, element) => isPainted(colour) && contrast(colour, element.parentElement) >= 3;
  const faintText = () =>
    shown()
      .filter((each) => hasOwnText(each) && contrast(style(each).color, each) < 4.5)
      .map(named("contrast below 4.5:1"));
  const hasEdge = (element) =>
    (style(element).outlineStyle !== "none" && element !== document.activeElement) ||
    ["Top", "Right", "Bottom", "Left"].some(
      (side) =>
        parseFloat(style(element)[`border${side}Width`]) > 0 &&
        standsOut(style(element)[`border${side}Color`], element),
    );

  let filled;
  /** Controls and bare shapes whose fill is what shows where they are. */
  const noteFills = () => {
    filled = shown().filter(
      (each) =>
        isPainted(style(each).backgroundColor) &&
        each.offsetHeight > 0 &&
        (each.matches("a:not(.skip), button, input, select, textarea, dialog") || !each.textContent.trim()),
    );
  };

  function lostWithColour() {
    if (!matchMedia("(forced-colors: active)").matches) return ["forced colours are not on"];
    const isLost = (each) => each.isConnected && !hasEdge(each) && !standsOut(style(each).backgroundColor, each);
    const isUnmarked = (each) => !hasEdge(each) && style(each).fontWeight < 600;
    const isFaint = (each) => !standsOut(style(each).color, each);
    const isWordless = (each) => !each.parentElement.textContent.trim();
    const all = (selector) => shown().filter((each) => each.matches(selector));
    return [
      ...filled.filter(isLost).map(named("has only its fill")),
      ...all("[aria-current]").filter(isUnmarked).map(named("is current by colour alone")),
      ...all("svg").filter(isFaint).map(named("is too faint")),
      ...all("[data-style]").filter(isWordless).map(named("is a state without a word")),
    ];
  }

  window.layoutChecks = { faintText, overflows, noteTextSizes, unenlarged, noteFills, lostWithColour };
}
