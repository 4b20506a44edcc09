// Builds elements. Strings only ever become text nodes, so event data cannot become markup.

const HANDLERS = ["onclick", "oninput", "onchange", "onsubmit"];

function fill(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes ?? {})) {
    if (value === null || value === undefined || value === false) continue;
    if (HANDLERS.includes(name)) element[name] = value;
    else element.setAttribute(name, value === true ? "" : value);
  }
  element.append(...present(children));
  return element;
}

function present(children) {
  return children.flat(Infinity).filter((each) => each || each === 0);
}

/** `h("a.row.big", {href}, "text", child)` */
export function h(selector, attributes, ...children) {
  const [tag, ...classes] = selector.split(".");
  const element = document.createElement(tag || "div");
  if (classes.length) element.className = classes.filter(Boolean).join(" ");
  return fill(element, attributes, children);
}

export function s(tag, attributes, ...children) {
  return fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
}

/** Gives `parent` these children with the fewest changes, so that focus and selection survive. */
export function patch(parent, ...children) {
  const wanted = present(children).map((each) => (each instanceof Node ? each : new Text(each)));
  const old = [...parent.childNodes];
  wanted.forEach((node, at) => (old[at] ? morph(old[at], node) : parent.append(node)));
  old.slice(wanted.length).forEach((node) => node.remove());
}

function morph(old, node) {
  if (old.nodeName !== node.nodeName) return old.replaceWith(node);
  if (old.nodeType === Node.TEXT_NODE) {
    if (old.data !== node.data) old.data = node.data;
    return;
  }
  for (const name of old.getAttributeNames()) {
    if (!node.hasAttribute(name)) old.removeAttribute(name);
  }
  for (const { name, value } of node.attributes) {
    if (old.getAttribute(name) !== value) old.setAttribute(name, value);
  }
  for (const name of HANDLERS) old[name] = node[name];
  patch(old, ...node.childNodes);
}

/** A link only if it leads to a web page: `javascript:` would run. */
export function outsideLink(url, text) {
  const isWeb = /^https?:\/\//i.test(url);
  return isWeb ? h("a", { href: url, rel: "noreferrer", target: "_blank" }, text) : url;
}
