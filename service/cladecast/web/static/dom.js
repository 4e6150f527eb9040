// Building elements, and bringing the page up to date in place. Strings only ever become text nodes or attributes.

// An element. An attribute named `on...` is a handler, and `draw` is called with the element once it is on the page.
export function h(tag, attributes = {}, ...children) {
  const element = document.createElement(tag);
  element.hooks = {};
  for (const [name, value] of Object.entries(attributes)) {
    if (name === "style") Object.assign(element.style, value);
    else if (name === "draw" || name.startsWith("on")) element[name] = element.hooks[name] = value;
    else if (value !== false && value != null) element.setAttribute(name, value === true ? "" : value);
  }
  element.append(...shown(children));
  return element;
}

// Make `parent` hold `children`, reusing its elements, so that focus, scrolling, typed text and charts survive.
export function patch(parent, ...children) {
  const focused = document.activeElement.id;
  const wanted = document.createDocumentFragment();
  wanted.append(...shown(children));
  patchChildren(parent, wanted);
  // Rows change places as counts grow, and the focus follows its row.
  if (focused && document.activeElement.id !== focused) document.getElementById(focused)?.focus({ preventScroll: true });
  for (const chart of parent.querySelectorAll(".chart")) chart.draw(chart);
}

function shown(children) {
  return children.flat(Infinity).filter((child) => child !== false && child != null);
}

function patchChildren(parent, wanted) {
  const [olds, news] = [[...parent.childNodes], [...wanted.childNodes]];
  news.forEach((node, place) => {
    const old = olds[place];
    if (!old) parent.append(node);
    else if (old.nodeName !== node.nodeName || isChart(old) !== isChart(node)) old.replaceWith(node);
    else if (node.nodeType === Node.ELEMENT_NODE) patchElement(old, node);
    else if (old.data !== node.data) old.data = node.data;
  });
  for (const old of olds.slice(news.length)) old.remove();
}

function isChart(node) {
  return Boolean(node.draw) && node.id;
}

function patchElement(old, node) {
  for (const name of Object.keys({ ...old.hooks, ...node.hooks })) old[name] = node.hooks[name];
  old.hooks = node.hooks;
  if (node.draw) return;
  // The content security policy refuses styles that are set as attributes.
  if (old.style.cssText !== node.style.cssText) old.style.cssText = node.style.cssText;
  for (const name of new Set([...old.getAttributeNames(), ...node.getAttributeNames()])) {
    const value = node.getAttribute(name);
    if (name === "style" || name === "open" || value === old.getAttribute(name)) continue;
    if (value === null) old.removeAttribute(name);
    else old.setAttribute(name, value);
  }
  const value = node.value;
  patchChildren(old, node);
  if (old.matches("input, select") && old.value !== value) old.value = value;
}
