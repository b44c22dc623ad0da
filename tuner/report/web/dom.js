// Builds elements. Strings only ever become text nodes or attribute values, never markup.

const byId = (id) => document.getElementById(id);

function filled(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === 'function') element.addEventListener(name, value);
    else element.setAttribute(name, value);
  }
  for (const child of children.flat()) if (child) element.append(child);
  return element;
}

/** An attribute that is a function listens to the event of its name. Falsy children are skipped. */
function html(tag, attributes, ...children) {
  return filled(document.createElement(tag), attributes, children);
}

function svg(tag, attributes, ...children) {
  return filled(document.createElementNS('http://www.w3.org/2000/svg', tag), attributes, children);
}

/** Replaces what the element holds. */
function show(id, ...children) {
  byId(id).replaceChildren();
  filled(byId(id), {}, children);
}

/** Fills a <select>. `choose` is called with an index. */
function offer(id, labels, chosen, choose) {
  show(id, labels.map((label) => html('option', {}, label)));
  byId(id).selectedIndex = chosen;
  byId(id).onchange = () => choose(byId(id).selectedIndex);
}

const seriesStyle = (index) => `color: var(--series-${index % 9})`;

const legend = (names) => names.map((name, i) => html('span', {style: seriesStyle(i)}, name));

/** A bar between two places, each from 0 to 1, that grows from `origin`. */
function bar(origin, end, tone = '') {
  const style = `left: ${100 * Math.min(origin, end)}%; width: ${100 * Math.abs(end - origin)}%`;
  return html('span', {class: `track ${tone}`, style: `--origin: ${100 * origin}%`},
              html('i', {style}));
}
