/** @typedef {{start: number, end: number, seconds: number}} Column */

const UNMEASURED = 'repeating-linear-gradient(135deg, #fff 0 2px, #afb8c1 2px 3px)';

/** In the zone that the page was made in. @type {(time: number, from?: number, to?: number) => string} */
const clock = (time, from = 11, to = 19) => new Date(time + 1000 * data.offset).toISOString().replace('T', ' ').slice(from, to);

/** @type {(column: Column) => string} */
function describeTime({start, end}) {
  const to = end - start < 990 ? 21 : 19;
  const round = to > 19 ? 50 : 500;
  return `${clock(start + round, 0, to)} to ${clock(end + round, 11, to)} ${data.zone}`;
}

/** Columns against time, and a cursor that the mouse or the arrow keys move. */
class Plot {
  /** @param {Element} parent @param {string} name @param {Column[]} columns @param {number} height */
  constructor(parent, name, columns, height) {
    this.columns = columns;
    this.first = columns[0].start;
    this.length = Math.max(columns.at(-1).end - this.first, 1);
    this.area = add(parent, 'div.plot', '', {height: `${height}px`});
    this.area.tabIndex = 0;
    this.area.setAttribute('role', 'img');
    this.area.setAttribute('aria-label', `${name}. The arrow keys move a cursor.`);
    for (const column of columns) add(this.area, 'div.measured', '', this.across(column));
    this.drawTicks();
  }

  /** @param {Column} column @returns {Object} */
  across({start, end}) {
    return {left: `${100 * (start - this.first) / this.length}%`, width: `calc(${100 * (end - start) / this.length}% + .5px)`};
  }

  /** @returns {void} */
  drawTicks() {
    const most = Math.max(2, this.area.clientWidth / 90);
    const seconds = [0.1, 0.2, 0.5, 1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 900, 1800, 3600, 7200, 21600, 43200, 86400, 604800];
    const step = 1000 * (seconds.find(one => this.length / one / 1000 <= most) ?? 2592000);
    const [from, to] = this.length > 864e5 ? [5, 16] : [11, step < 1000 ? 21 : 19];
    const local = 1000 * data.offset;
    for (let time = Math.ceil((this.first + local) / step) * step - local; time <= this.first + this.length; time += step)
      add(this.area, 'div.tick', clock(time, from, to), {left: `${100 * (time - this.first) / this.length}%`});
  }

  /** @param {string} text @param {number} share of the height @returns {void} */
  label(text, share) {
    add(this.area, 'div.level', text, {bottom: `${100 * share}%`});
  }

  /** @param {number} rows @param {[number, number]} start @param {(column: number, row: number) => string} describe
   *  @returns {void} */
  follow(rows, start, describe) {
    const readout = add(this.area.parentElement, 'p.readout', 'Click, or use the arrow keys, for the figures of a time.');
    readout.setAttribute('role', 'status');
    const cursor = add(this.area, 'div.cursor', '', {display: 'none', height: `${100 / rows}%`});
    let [column, row] = start;
    /** @type {(across: number, up: number) => void} */
    const move = (across, up) => {
      column = Math.max(0, Math.min(this.columns.length - 1, across));
      row = Math.max(0, Math.min(rows - 1, up));
      Object.assign(cursor.style, this.across(this.columns[column]), {display: '', bottom: `${100 * row / rows}%`});
      readout.textContent = `${describeTime(this.columns[column])}: ${describe(column, row)}`;
    };
    this.area.onfocus = () => move(column, row);
    this.area.onclick = event => {
      const box = this.area.getBoundingClientRect();
      const time = this.first + this.length * (event.clientX - box.left) / box.width;
      move(this.columns.findLastIndex(one => one.start <= time), Math.floor(rows * (box.bottom - event.clientY) / box.height));
    };
    this.area.onkeydown = event => {
      const steps = {ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, 1], ArrowDown: [0, -1], Home: [-Infinity, 0], End: [Infinity, 0]};
      if (!steps[event.key] || event.altKey) return;
      event.preventDefault();
      move(column + steps[event.key][0], row + steps[event.key][1]);
    };
  }
}

/** @type {(parent: Element, chart: {event: string, unit: string, key: string, columns: (Column & {values: [string, number][]})[]}) => void} */
function drawTimeline(parent, {event, unit, key, columns}) {
  const COLOURS = ['#0072b2', '#d55e00', '#009e73', '#cc79a7', '#e69f00', '#56b4e9', '#7f3c8d', '#b8a900'];
  const OTHERS = '#8c959f';
  const ofThreads = event === 'wall';
  /** @type {(rate: number) => string} */
  const show = rate => ofThreads ? `${+(rate / 1e9).toPrecision(3)}` : `${amount(rate, unit)}/s`;
  const rates = columns.map(column => new Map(column.values.map(([name, sum]) => [name, sum / Math.max(column.seconds, 1e-3)])));
  const totals = new Map();
  for (const column of columns) for (const [name, sum] of column.values) totals.set(name, (totals.get(name) ?? 0) + sum);
  const names = [...totals.keys()].sort((a, b) => totals.get(b) - totals.get(a));
  const heights = rates.map(column => [...column.values()].reduce((sum, rate) => sum + rate, 0));
  const tallest = Math.max(...heights);
  const title = ofThreads ? 'Threads, on average, by what they do or wait for; idle ones are left out' : `${event}, a second, by ${key}`;
  add(parent, 'h3', title);
  if (!tallest) return void add(parent, 'p', 'Nothing matches in that time.');

  const entries = names.slice(0, COLOURS.length).map((name, i) => [name || '-', COLOURS[i]]);
  drawKey(add(parent, 'div.key'), [...entries, ...(names.length > COLOURS.length ? [['others', OTHERS]] : []), ['not measured', UNMEASURED]]);
  const decade = 10 ** Math.floor(Math.log10(tallest / 4));
  const step = decade * [1, 2, 5, 10].find(factor => 4 * factor * decade >= tallest);
  const top = Math.ceil(tallest / step) * step;
  const plot = new Plot(parent, title, columns, 150);
  for (let level = 0; level <= top * 1.001; level += step) plot.label(show(level), level / top);
  columns.forEach((column, i) => {
    let below = 0;
    names.forEach((name, rank) => {
      const share = 100 * (rates[i].get(name) ?? 0) / top;
      if (share > 0.05) add(plot.area, 'div', '', {...plot.across(column), bottom: `${below}%`, height: `${share}%`, background: COLOURS[rank] ?? OTHERS});
      below += share;
    });
  });
  plot.follow(1, [heights.indexOf(tallest), 0], i =>
    [...rates[i]].sort((a, b) => b[1] - a[1]).slice(0, 6).map(([name, rate]) => `${name || '-'} ${show(rate)}`).join(', ') || 'nothing');
}

/** @type {(parent: Element, map: {name: string, columns: (Column & {counts: [number, number][], stuck: boolean})[]}) => void} */
function drawHeat(parent, {name, columns}) {
  const STUCK = '#cf222e';
  const cells = columns.flatMap((column, place) => column.counts.map(([octave, count]) =>
    ({column, place, octave, count, rate: count / Math.max(column.seconds, 1e-3)})));
  const hasStuck = columns.some(column => column.stuck);
  if (!cells.length && !hasStuck) return void add(parent, 'p', 'No operation ended in that time.');
  const lowest = cells.reduce((octave, cell) => Math.min(octave, cell.octave), cells.length ? 64 : 20);
  const rows = cells.reduce((octave, cell) => Math.max(octave, cell.octave), lowest) - lowest + 1;
  const most = cells.reduce((rate, cell) => Math.max(rate, cell.rate), 0);
  const least = cells.reduce((rate, cell) => Math.min(rate, cell.rate), most);
  // By decades, so that one slow request shows beside a million.
  const decades = Math.max(1, Math.ceil(Math.log10(most / least)) || 0);
  /** @type {(rate: number) => string} */
  const shade = rate => `hsl(215 80% ${82 - 58 * (1 + Math.log10(rate / most) / decades)}%)`;
  const shown = Array.from({length: cells.length && decades + 1}, (_, i) => most / 10 ** i).reverse();
  const key = add(parent, 'div.key');
  add(key, 'span', 'Operations a second, by how long they took:');
  drawKey(key, [...shown.map(rate => [`${+rate.toPrecision(2)}`, shade(rate)]), ...(hasStuck ? [['a request is stuck', STUCK]] : []), ['not measured', UNMEASURED]]);

  const plot = new Plot(parent, `Latency of ${name}`, columns, rows * 14);
  for (let row = 0; row <= rows; row++) plot.label(duration(2 ** (lowest + row)), row / rows);
  /** @type {(place: number, row: number) => string} */
  const describe = (place, row) => {
    const {counts, stuck} = columns[place];
    const count = counts.find(([octave]) => octave === lowest + row)?.[1] ?? 0;
    const all = counts.reduce((sum, [, one]) => sum + one, 0);
    return `${count} of ${all} took from ${duration(2 ** (lowest + row))} to ${duration(2 ** (lowest + row + 1))}${stuck ? ', and a request was stuck' : ''}`;
  };
  for (const {column, place, octave, rate} of cells) {
    const style = {...plot.across(column), bottom: `${100 * (octave - lowest) / rows}%`, height: `${100 / rows}%`, background: shade(rate)};
    add(plot.area, 'div.cell', '', style).title = `${describe(place, octave - lowest)}, ${describeTime(column)}`;
  }
  for (const column of columns)
    if (column.stuck) add(plot.area, 'div.stuck', '', {...plot.across(column), bottom: '100%', height: '6px', background: STUCK});
  const slowest = cells.find(cell => cell.octave === lowest + rows - 1);
  plot.follow(rows, [slowest?.place ?? 0, rows - 1], describe);
}
