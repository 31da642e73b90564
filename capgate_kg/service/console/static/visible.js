// Text that somebody else wrote, shown so that a reader sees every character of it.

const HIDDEN = String.raw`(?! )[\p{C}\p{Z}\p{Default_Ignorable_Code_Point}\u2800\ufffc\u{1d159}]`;
// A tall pile of accents paints over the lines around it.
const PILED = String.raw`\p{M}(?<=\p{M}{4})`;
const FOREIGN = String.raw`[\p{sc=Cyrillic}\p{sc=Greek}]`;
const LOOK_ALIKE = String.raw`(?<=\p{sc=Latin})${FOREIGN}|${FOREIGN}(?=\p{sc=Latin})`;
const MARKED = `${HIDDEN}|${PILED}|${LOOK_ALIKE}`;
// The blocks that Unicode keeps for right-to-left scripts.
const RTL_BLOCKS = String.raw`\u0590-\u08ff\ufb1d-\ufdff\ufe70-\ufefc\u{10800}-\u{10fff}\u{1e800}-\u{1efff}`;
const RTL = `(?:(?!${MARKED})[${RTL_BLOCKS}])`;

const ANY_MARKED = new RegExp(MARKED, "gu");
const SPECIAL = new RegExp(`(${MARKED})|${RTL}(?: ?${RTL}){0,1000}`, "gu");
const ESCAPES = { "\n": "\\n", "\r": "\\r", "\t": "\\t" };

function nameOf(character) {
  const digits = character.codePointAt(0).toString(16).toUpperCase().padStart(4, "0");
  return ESCAPES[character] ?? `U+${digits}`;
}

function holding(tag, className, text) {
  return Object.assign(document.createElement(tag), { className, textContent: text });
}

/** Nodes for `text`. A marked character becomes a chip, which no typed text can imitate. */
export function visible(text) {
  const nodes = document.createDocumentFragment();
  let done = 0;
  for (const { 0: found, 1: marked, index } of text.matchAll(SPECIAL)) {
    nodes.append(text.slice(done, index));
    // Isolated, a right-to-left word cannot reorder the digits and signs around it.
    nodes.append(marked ? holding("span", "character", nameOf(marked)) : holding("bdi", "", found));
    if (marked === "\n") nodes.append(document.createElement("br"));
    done = index + found.length;
  }
  nodes.append(text.slice(done));
  return nodes;
}

/** The same for a place that takes no elements, such as an attribute. */
export function plain(text) {
  return text.replace(ANY_MARKED, (character) => `‹${nameOf(character)}›`);
}
