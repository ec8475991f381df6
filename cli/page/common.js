/** @typedef {{title?: string, cells: string[][]}} Table */

/** @type {(id: string) => HTMLElement} */
const byId = id => document.getElementById(id);
const data = JSON.parse(byId('data').textContent);

/** Names only ever enter the page through here, as text.
 *  @type {(parent: Element, tag: string, text?: string, style?: Object) => HTMLElement} */
function add(parent, tag, text = '', style = {}) {
  const [name, className] = tag.split('.');
  const element = parent.appendChild(document.createElement(name));
  if (className) element.className = className;
  element.textContent = text;
  Object.assign(element.style, style);
  return element;
}

/** Of lines that start with "# ". @type {(text: string) => string} */
const plain = text => text.replace(/^# /gm, '').trim();

/** @type {(ns: number) => string} */
function duration(ns) {
  const step = Math.max(0, Math.min(3, Math.floor(Math.log10(ns) / 3)));
  return `${+(ns / 1000 ** step).toPrecision(3)} ${['ns', 'us', 'ms', 's'][step]}`;
}

/** @type {(value: number, unit: string) => string} */
const amount = (value, unit) => unit === 'ns' ? duration(value) : `${value < 100 ? +value.toPrecision(3) : Math.round(value)} ${unit}`;

/** @type {(parent: Element, entries: [string, string][]) => void} */
function drawKey(parent, entries) {
  for (const [name, background] of entries) {
    const entry = add(parent, 'span');
    add(entry, 'i', '', {background});
    entry.append(name);
  }
}

/** @type {(parent: Element, table: Table) => void} */
function drawTable(parent, {title, cells}) {
  const holder = add(parent, 'div');
  if (title) add(holder, 'h3', title);
  if (cells.length === 1) return void add(holder, 'p', 'There are none.');
  const table = add(holder, 'table');
  const numeric = cells[0].map((_, column) => cells.slice(1).every(row => /^(-|[-+]?[\d.]+( [\w/]+|%)?)?$/.test(row[column] ?? '')));
  for (const row of cells) {
    const line = add(table, 'tr');
    row.forEach((text, column) => {
      const cell = add(line, row === cells[0] ? 'th' : 'td', text);
      cell.classList.toggle('number', numeric[column]);
      cell.classList.toggle('long', text.length > 40);
    });
  }
}

/** What the reader has chosen lives in the URL, so that it lasts through a reload, Back and sharing. */
const view = {
  /** @type {(name: string) => string} */
  get: name => new URLSearchParams(location.hash.slice(1)).get(name) ?? '',
  /** @type {() => void} */
  onchange: () => {},
  /** @type {(changes: Object<string, string>, isNewStep?: boolean) => void} */
  set(changes, isNewStep = true) {
    const values = new URLSearchParams(location.hash.slice(1));
    for (const [name, value] of Object.entries(changes)) {
      if (value) values.set(name, value);
      else values.delete(name);
    }
    if (`${values}` !== location.hash.slice(1)) history[isNewStep ? 'pushState' : 'replaceState'](null, '', `#${values}`);
    view.onchange();
  },
};

/** Fills a menu, and gives the place of what the URL has chosen in it.
 *  @type {(id: string, names: string[]) => number} */
function choose(id, names) {
  const menu = byId(id);
  if (names.join('\n') !== [...menu.options].map(option => option.value).join('\n'))
    menu.replaceChildren(...names.map(name => new Option(name, name)));
  menu.selectedIndex = Math.max(0, names.indexOf(view.get(id)));
  return menu.selectedIndex;
}
