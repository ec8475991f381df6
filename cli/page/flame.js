/** It is drawn under `holder`, which is its `parent` unless it has gone since the baseline.
 *  @typedef {{id: number, name: string, layer: string, parent: ?Frame, holder: ?Frame, value: number, before: number,
 *             width: number, depth: number, children: Frame[]}} Frame
 *  @typedef {{unit: string, seconds: number, about: string}} Side */

const ROW = 18;
const LAYERS = {
  process: '#d8dee4', application: '#b7e3a8', syscall: '#e9dfb0', 'AIO/io_uring': '#a5e0d8', VFS: '#ffe08a', filesystem: '#ffc078',
  'page cache': '#f7c6e0', block: '#9ecbff', driver: '#c9b8f5', scheduler: '#c5d3c0', locking: '#ff9c94', 'other kernel': '#efe6dc',
};
const UNCHANGED = '#e6e6e6';
const GONE = 'repeating-linear-gradient(135deg, #a9cbf7 0 4px, #fff 4px 7px)';
const [BY_LAYER, BY_SHARE, BY_AMOUNT] = ['Colour by layer', 'Colour by change of share', 'Colour by change of amount'];

/** @type {(number: number) => string} */
const signed = number => `${number < 0 ? '' : '+'}${number.toFixed(2)}`;

class FlameGraph {
  /** @param {Side & {event: string, baseline: ?Side, nodes: Array[], tables: Table[]}} graph */
  constructor(graph) {
    this.graph = graph;
    /** @type {Frame[]} */
    this.frames = [];
    for (const [name, layer, above, value, before] of graph.nodes)
      this.frames.push({id: this.frames.length, name, layer, parent: this.frames[above] ?? null, value, before, children: []});
    this.root = this.frames[0];
    this.arrange();
    this.isTimed = graph.seconds > 0 && graph.baseline?.seconds > 0;
    /** @type {Map<Frame, HTMLElement>} */
    this.boxes = new Map();
  }

  /** What has gone stands apart at the right, so that it widens nothing that is left. @returns {void} */
  arrange() {
    this.gone = {id: this.frames.length, name: '[gone since the baseline]', layer: 'process', holder: this.root, value: 0, before: 0, depth: 1, children: []};
    for (const frame of this.frames) {
      const isOutermostGone = !frame.value && frame.parent && (frame.parent.value > 0 || frame.parent === this.root);
      frame.holder = isOutermostGone ? this.gone : frame.parent;
      frame.holder?.children.push(frame);
      frame.depth = frame.holder ? frame.holder.depth + 1 : 0;
      frame.width = frame.value ? this.share(frame) : this.shareBefore(frame);
      if (isOutermostGone) this.gone.before += frame.before;
    }
    for (const frame of [...this.frames, this.gone]) frame.children.sort((a, b) => b.width - a.width);
    this.gone.width = this.shareBefore(this.gone);
    this.root.width = this.share(this.root) + this.gone.width;
    if (this.gone.before) this.root.children.push(this.gone);
  }

  /** A pasted report's percentages stand as printed, though it may be partial.
   *  @param {{value: number}} frame @returns {number} */
  share(frame) { return this.graph.unit === 'percent' ? frame.value : 100 * frame.value / (this.root.value || 1); }
  /** @param {{before: number}} frame @returns {number} */
  shareBefore(frame) { return this.graph.baseline?.unit === 'percent' ? frame.before : 100 * frame.before / (this.root.before || 1); }

  /** Amounts come first where both sides' times are known: when one cost goes, all other shares grow.
   *  @returns {string[]} */
  colourings() {
    if (!this.graph.baseline) return [BY_LAYER];
    if (this.graph.unit !== this.graph.baseline.unit || this.graph.unit === 'percent') return [BY_SHARE, BY_LAYER];
    return this.isTimed ? [BY_AMOUNT, BY_SHARE, BY_LAYER] : [BY_SHARE, BY_AMOUNT, BY_LAYER];
  }

  /** In points of the whole. @param {{value: number, before: number}} frame @returns {number} */
  change(frame) {
    if (this.colouring !== BY_AMOUNT) return this.share(frame) - this.shareBefore(frame);
    const scale = this.isTimed ? this.graph.seconds / this.graph.baseline.seconds : 1;
    return 100 * (frame.value - scale * frame.before) / (Math.max(this.root.value, scale * this.root.before) || 1);
  }

  /** @param {Frame} frame @returns {string} */
  colour(frame) {
    if (!frame.value && frame.before) return GONE;
    if (this.colouring === BY_LAYER) return LAYERS[frame.layer];
    const change = this.change(frame);
    if (Math.abs(change) < Math.max(0.1, this.share(frame) / 50)) return UNCHANGED;
    return `hsl(${change > 0 ? 0 : 215} 85% ${92 - 28 * Math.sqrt(Math.abs(change) / this.largestChange)}%)`;
  }

  /** @param {number} value @param {Side} side @returns {string} */
  amount(value, side) {
    if (side.unit === 'percent') return `${value.toFixed(2)}%`;
    return this.isTimed ? `${amount(value / side.seconds, side.unit)}/s` : amount(value, side.unit);
  }

  /** @param {Frame} frame @returns {string} */
  describe(frame) {
    /** @type {(share: number, value: number, side: Side) => string} */
    const size = (share, value, side) => `${share.toFixed(2)}%${side.unit === 'percent' ? '' : `, ${this.amount(value, side)}`}`;
    const now = `${frame.name}: ${size(this.share(frame), frame.value, this.graph)}`;
    if (!this.graph.baseline) return now;
    const before = size(this.shareBefore(frame), frame.before, this.graph.baseline);
    if (!frame.value) return `${frame.name}: gone; in the baseline it had ${before}${frame.holder === this.gone ? `, under ${frame.parent.name}` : ''}`;
    return `${now}, ${signed(this.share(frame) - this.shareBefore(frame))} points on the baseline, which had ${before}`;
  }

  /** A name as it is printed comes first, since many, as [unknown], would mean something else as a pattern.
   *  @param {string} text @returns {{test: (frame: Frame) => boolean, hint: string, isBad?: boolean}} */
  matcher(text) {
    const lower = text.toLowerCase();
    /** @type {(frame: Frame) => boolean} */
    const test = frame => text !== '' && frame !== this.root && frame.name.toLowerCase().includes(lower);
    if (text === '' || /^(\[[^\]]*\]|[\w :/-]*)$/.test(text) || this.frames.some(test)) return {test, hint: ''};
    try {
      const pattern = new RegExp(text, 'i');
      return {test: frame => frame !== this.root && pattern.test(frame.name), hint: 'as a regular expression'};
    } catch (mistake) {
      return {test, hint: `No name has that text, and it is no regular expression: ${mistake.message.split(': ').at(-1)}`, isBad: true};
    }
  }

  /** A match under another counts once. @param {(frame: Frame) => boolean} test @returns {{value: number, before: number}} */
  sumOf(test) {
    const covered = new Set();
    const sum = {value: 0, before: 0};
    for (const frame of this.frames) {
      if (!covered.has(frame.parent) && !test(frame)) continue;
      covered.add(frame);
      if (covered.has(frame.parent)) continue;
      sum.value += frame.value;
      sum.before += frame.before;
    }
    return sum;
  }

  /** Of each function, wherever it was called from; recursion counts once. @returns {Table} */
  changes() {
    const functions = new Map();
    for (const frame of this.frames.slice(1)) {
      const own = functions.get(frame.name) ?? {name: frame.name, value: 0, before: 0};
      functions.set(frame.name, own);
      let above = frame.parent;
      while (above && above.name !== frame.name) above = above.parent;
      if (above) continue;
      own.value += frame.value;
      own.before += frame.before;
    }
    const rows = [...functions.values()].filter(one => Math.abs(this.change(one)) >= 0.1)
      .sort((a, b) => Math.abs(this.change(b)) - Math.abs(this.change(a))).slice(0, 25)
      .map(one => [`${this.shareBefore(one).toFixed(2)}%`, `${this.share(one).toFixed(2)}%`, this.amount(one.before, this.graph.baseline),
                   this.amount(one.value, this.graph), one.name + (!one.value ? ' (gone)' : !one.before ? ' (new)' : '')]);
    return {title: 'Largest changes, with callees', cells: [['Share before', 'Now', 'Amount before', 'Now', 'Function'], ...rows]};
  }

  /** @param {Frame} frame @returns {void} */
  zoom(frame) {
    view.set({zoom: frame.id ? `${frame.id}` : ''});
    this.boxes.get(frame).focus({preventScroll: true});
  }

  /** @param {Frame} frame @param {KeyboardEvent} event @returns {void} */
  press(frame, event) {
    const row = [...this.boxes.keys()].filter(one => one.depth === frame.depth);
    const targets = {
      ArrowUp: frame.holder, ArrowDown: frame.children.find(child => this.boxes.has(child)),
      ArrowLeft: row[row.indexOf(frame) - 1], ArrowRight: row[row.indexOf(frame) + 1], Enter: frame, Escape: this.root,
    };
    if (!(event.key in targets) || event.altKey) return;
    event.preventDefault();
    if (event.key.startsWith('Arrow')) this.boxes.get(targets[event.key])?.focus();
    else this.zoom(targets[event.key]);
  }

  /** @param {Frame} frame @param {number} left @param {number} width @param {boolean} isNamed @returns {HTMLElement} */
  drawBox(frame, left, width, isNamed) {
    const box = add(byId('flame'), 'div', isNamed ? frame.name : '',
                    {left: `${100 * left}%`, width: `${100 * width}%`, top: `${frame.depth * ROW}px`, background: this.colour(frame)});
    this.boxes.set(frame, box);
    box.tabIndex = -1;
    box.title = this.describe(frame);
    box.onclick = () => this.zoom(frame);
    box.onkeydown = event => this.press(frame, event);
    box.onmouseenter = () => { byId('details').textContent = box.title; };
    // The graph is one stop for Tab.
    box.onfocus = () => {
      byId('flame').querySelector('[tabindex="0"]').tabIndex = -1;
      box.tabIndex = 0;
      byId('details').textContent = box.title;
    };
    return box;
  }

  /** Each row from the left. @param {Frame} zoomed @returns {void} */
  drawFrames(zoomed) {
    const flame = byId('flame');
    const narrowest = 0.5 / flame.clientWidth;
    flame.replaceChildren();
    this.boxes.clear();
    for (let frame = zoomed.holder; frame; frame = frame.holder) this.drawBox(frame, 0, 1, true).classList.add('ancestor');
    const waiting = [[zoomed, 0, 1]];
    for (let [frame, left, width] of waiting) {
      this.drawBox(frame, left, width, width > 30 * narrowest);
      for (const child of frame.children) {
        const part = child.width / zoomed.width;
        if (part >= narrowest) waiting.push([child, left, part]);
        left += part;
      }
    }
    this.boxes.get(zoomed).tabIndex = 0;
    flame.style.height = `${(waiting.at(-1)[0].depth + 1) * ROW}px`;
  }

  /** @returns {void} */
  drawSearch() {
    const text = view.get('search');
    const {test, hint, isBad = false} = this.matcher(text);
    for (const [frame, box] of this.boxes) box.classList.toggle('match', test(frame));
    const sum = this.sumOf(test);
    const before = this.graph.baseline ? `, and ${this.shareBefore(sum).toFixed(2)}% of the baseline` : '';
    if (byId('search').value !== text) byId('search').value = text;
    byId('search').setAttribute('aria-invalid', `${isBad}`);
    byId('matched').textContent = isBad ? hint : text && `Matched ${this.share(sum).toFixed(2)}%${before}`;
    byId('hint').textContent = isBad ? '' : hint;
  }

  /** @returns {void} */
  drawNotes() {
    const {baseline, about, tables} = this.graph;
    const totals = baseline ? `In all it is ${this.amount(this.root.value, this.graph)}, and was ${this.amount(this.root.before, baseline)}` : '';
    byId('accuracy').textContent = [data.stacks && `Only: ${data.stacks}`, plain(about), totals].filter(Boolean).join('\n');
    const used = new Set(this.frames.map(frame => frame.layer));
    byId('legend').replaceChildren();
    drawKey(byId('legend'), this.colouring === BY_LAYER ? Object.entries(LAYERS).filter(([layer]) => used.has(layer))
      : [['less than in the baseline', '#8ab8f5'], ['about the same', UNCHANGED], ['more', '#f58a8a']]);
    if (baseline) drawKey(byId('legend'), [['gone, and as wide as it was', GONE]]);
    byId('tables').replaceChildren();
    for (const table of baseline ? [this.changes(), ...tables] : tables) drawTable(byId('tables'), table);
  }

  /** @returns {void} */
  draw() {
    const colourings = this.colourings();
    this.colouring = colourings[choose('colours', colourings)];
    byId('colours').hidden = colourings.length === 1;
    this.largestChange = this.frames.reduce((most, frame) => Math.max(most, Math.abs(this.change(frame))), 1);
    const zoomed = [...this.frames, this.gone][Number(view.get('zoom'))] ?? this.root;
    byId('reset').disabled = zoomed === this.root;
    byId('details').textContent = 'Click a frame to zoom in. The arrow keys move, Enter zooms in, and Escape zooms out.';
    this.drawFrames(zoomed);
    this.drawSearch();
    this.drawNotes();
  }
}
