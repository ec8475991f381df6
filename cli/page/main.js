/** Hides a section that the source cannot have, and says why another is empty.
 *  @type {(id: string, draw: (section: Element, content: Object) => void) => void} */
function drawSection(id, draw) {
  const section = byId(id);
  const content = data[id];
  section.replaceChildren(section.firstElementChild);
  section.hidden = !content;
  if (!content) return;
  if (content.failure) return void add(section, 'p.notes', `This could not be made: ${content.failure}.`);
  draw(section, content);
  add(section, 'p.notes', plain(content.notes));
}

/** @type {(section: Element, content: {tables: Table[]}) => void} */
function drawTables(section, {tables}) {
  const holder = add(section, 'div.tables');
  for (const table of tables) drawTable(holder, table);
}

/** @type {(section: Element, content: {verdict: string, findings: {title: string, lines: string[][]}[], healthy: string[], tables: Table[]}) => void} */
function drawFindings(section, content) {
  if (content.verdict) add(section, 'p', content.verdict.replace('caveats above', 'caveats below'));
  content.findings.forEach(({title, lines}, i) => {
    const finding = add(section, 'div.finding');
    add(finding, 'h3', `${i + 1}. ${title}`);
    const list = add(finding, 'dl');
    for (const [name, text] of lines) {
      add(list, 'dt', name);
      add(list, 'dd', text);
    }
  });
  drawTables(section, content);
  add(section, 'p.notes', content.healthy.map(wait => `Healthy: ${wait}`).join('\n'));
}

/** @type {() => void} */
function drawLatency() {
  byId('latency').hidden = !data.heatmaps.length;
  byId('heat').replaceChildren();
  if (data.heatmaps.length) drawHeat(byId('heat'), data.heatmaps[choose('device', data.heatmaps.map(map => map.name))]);
}

/** @type {FlameGraph[]} */
const graphs = [];
/** @type {() => void} */
function drawFlame() {
  const chosen = choose('event', data.flames.map(graph => graph.event));
  (graphs[chosen] ??= new FlameGraph(data.flames[chosen])).draw();
}

/** @type {() => void} */
function drawAll() {
  drawSection('timeline', drawTimeline);
  drawLatency();
  drawFlame();
}

document.title = byId('title').textContent = `iolens: ${data.subject || data.flames[0].event}${data.where && `, ${data.where}`}`;
byId('about').textContent = plain(data.about);
byId('filter').textContent = [data.where && `This page shows only ${data.where}.`, data.stacks && `Its flame graphs have only ${data.stacks}.`].join(' ');
byId('filter').hidden = !data.where && !data.stacks;
drawSection('findings', drawFindings);
drawSection('slow', drawTables);
drawSection('files', drawTables);

let device = view.get('device');
view.onchange = window.onpopstate = () => {
  if (device !== view.get('device')) drawLatency();
  device = view.get('device');
  drawFlame();
};
let width = window.innerWidth;
window.onresize = () => {
  if (width !== window.innerWidth) drawAll();
  width = window.innerWidth;
};
byId('device').onchange = event => view.set({device: event.target.value});
byId('colours').onchange = event => view.set({colours: event.target.value});
byId('event').onchange = event => view.set({event: event.target.value, zoom: ''});
// A search is one step back, however many keys it took.
byId('search').oninput = event => view.set({search: event.target.value}, !view.get('search'));
byId('reset').onclick = () => view.set({zoom: ''});
drawAll();
