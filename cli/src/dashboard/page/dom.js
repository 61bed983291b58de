// @ts-check
// Building and updating elements. Strings only ever become text, never markup.

/** @typedef {Record<string, string | number>} Attributes */
/** @typedef {Node | string | null | false} Child A missing child keeps its place, so that those after it keep theirs. */

/** @type {(tag: string, attributes?: Attributes, ...children: Child[]) => Element} */
export const html = (tag, attributes = {}, ...children) => filled(document.createElement(tag), attributes, children);

/** @type {typeof html} */
export const svg = (tag, attributes = {}, ...children) =>
  filled(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

/** @type {(element: Element, attributes: Attributes, children: Child[]) => Element} */
function filled(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, String(value));
  element.append(...children.map((child) => child || ""));
  return element;
}

/**
 * Gives `element` these children. It changes only what differs, so focus and selected text survive.
 * @type {(element: Element, ...children: Child[]) => void}
 */
export function show(element, ...children) {
  updateChildren(element, html("div", {}, ...children));
}

/** @type {(shown: Element, wanted: Element) => void} */
function updateChildren(shown, wanted) {
  const [old, fresh] = [[...shown.childNodes], [...wanted.childNodes]];
  for (const [place, child] of fresh.entries()) {
    const existing = old[place];
    if (!existing) shown.append(child);
    else if (existing.nodeName !== child.nodeName) existing.replaceWith(child);
    else if (existing instanceof Element && child instanceof Element) update(existing, child);
    else if (existing.nodeValue !== child.nodeValue) existing.nodeValue = child.nodeValue;
  }
  for (const extra of old.slice(fresh.length)) extra.remove();
}

/** @type {(shown: Element, wanted: Element) => void} */
function update(shown, wanted) {
  for (const name of shown.getAttributeNames()) if (!wanted.hasAttribute(name)) shown.removeAttribute(name);
  for (const { name, value } of wanted.attributes) if (shown.getAttribute(name) !== value) shown.setAttribute(name, value);
  updateChildren(shown, wanted);
}
