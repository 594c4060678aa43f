// Builds elements. Strings only ever become text nodes, so no title can turn into markup.

const FOCUSABLE = "a[href], button, input, summary";

export const byId = (id) => document.getElementById(id);

/** `on…` adds a listener, `--…` sets a CSS variable, and null leaves an attribute or a child out. */
export function html(tag, attributes, ...children) {
  return fill(document.createElement(tag), attributes, children);
}

export function svg(tag, attributes, ...children) {
  return fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
}

export function icon(name) {
  return svg("svg", { class: "icon", "aria-hidden": true }, svg("use", { href: `#icon-${name}` }));
}

export function iconButton(name, label, attributes) {
  return html(
    "button",
    { class: "icon-button", "aria-label": label, title: label, ...attributes },
    icon(name),
  );
}

/** Replaces the children. If one had the focus, whatever now stands in its place gets it. */
export function redraw(parent, ...children) {
  const place = [...parent.querySelectorAll(FOCUSABLE)].indexOf(document.activeElement);
  parent.replaceChildren(...present(children));
  if (place < 0) return;
  const focusable = [...parent.querySelectorAll(FOCUSABLE)];
  (focusable[place] ?? focusable.at(-1) ?? byId("main")).focus({ preventScroll: true });
}

/** Tells a screen reader of a change that moved no focus. */
export function announce(text) {
  byId("announcer").textContent = text;
}

function fill(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (value == null) continue;
    if (name.startsWith("on")) element.addEventListener(name.slice(2), value);
    else if (name.startsWith("--")) element.style.setProperty(name, value);
    else element.setAttribute(name, value);
  }
  element.append(...present(children));
  return element;
}

const present = (children) => children.flat(Infinity).filter((child) => child != null && child !== false);
