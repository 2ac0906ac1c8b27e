// Builds the report from the Page message of page.proto. Text from a reply goes only into text
// nodes and attributes. Long lists are drawn a part at a time, so a large build opens at once.
'use strict';

const page = JSON.parse(document.getElementById('data').textContent);
const several = new Set(page.modules.map(module => module.reply.moduleName)).size > 1;
const severalTargets = new Set(page.modules.map(module => module.target)).size > 1;

// Every entry of one of the statistics' lists, each with its module.
const gather = list => page.modules.flatMap(
    module => (module.reply.statistics?.[list] ?? []).map(entry => ({...entry, module})));
const kernels = gather('functions').filter(f => f.kernel);
const functions = gather('functions').filter(f => !f.kernel);

const sum = (items, of) => items.reduce((total, item) => total + of(item), 0);
const number = value => value.toLocaleString('en-US');
const count = (value, noun) => `${number(value)} ${noun}${value === 1 ? '' : 's'}`;
const baseName = path => path.slice(path.lastIndexOf('/') + 1);
const spills = kernel => (kernel.vgprSpills ?? 0) + (kernel.sgprSpills ?? 0);
const share = kernel => (kernel.occupancy ?? 0) / (kernel.maxOccupancy ?? kernel.occupancy ?? 1);

// A kernel's namespaces would fill its cell. Its tooltip has the whole name.
const shortName = (name, isKernel) => isKernel ? name.replace(/^void |\b\w+::/g, '') : name;

function bytes(value) {
  if (value < 1024) return `${value} B`;
  return value < 2 ** 20 ? `${(value / 1024).toFixed(1)} KiB` : `${(value / 2 ** 20).toFixed(1)} MiB`;
}

function time(seconds) {
  return seconds < 1 ? `${(seconds * 1e3).toFixed(1)} ms` : `${seconds.toFixed(2)} s`;
}

function groupBy(items, keyOf) {
  const groups = new Map();
  for (const item of items) {
    const key = keyOf(item);
    if (!groups.has(key)) groups.set(key, []);
    groups.get(key).push(item);
  }
  return groups;
}

// element('td.number', {title: 'why'}, 'text', child). Empty children are left out.
function element(selector, properties, ...children) {
  const [tag, ...classes] = selector.split('.');
  const node = Object.assign(document.createElement(tag), properties);
  node.classList.add(...classes.filter(Boolean));
  for (const child of children.flat()) if (child || child === 0) node.append(child);
  return node;
}

function addSection(id, title, caption, controls, ...content) {
  document.querySelector('nav').append(element('a', {href: `#${id}`}, title));
  const heading = element('div.heading', {}, element('h2', {}, title),
                          element('span.faint', {}, caption), controls);
  document.querySelector('main').append(element('section', {id}, heading, content));
}

// ---- Tables. A column is {title, value, show?, kind?, help?}, and it sorts by its value.

function addTable({id, title, caption, rows, columns, firstRows = 12}) {
  if (rows.length === 0) return;
  columns = columns.filter(Boolean);
  let order = null;
  let shown = firstRows;
  const body = element('tbody');
  const filter = element('input', {type: 'search', placeholder: 'Filter', ariaLabel: `Filter ${title}`});
  const more = element('button.more');

  function cell(column, row) {
    const value = column.value(row);
    const content = column.show?.(row) ?? (typeof value === 'number' ? number(value) : value);
    return element(`td.${column.kind ?? 'number'}`, typeof value === 'string' ? {title: value} : {}, content);
  }

  function draw() {
    const wanted = filter.value.toLowerCase();
    const holds = value => typeof value === 'string' && value.toLowerCase().includes(wanted);
    const matching = rows.filter(row => !wanted || columns.some(column => holds(column.value(row))));
    if (order) {
      const {value} = order.column;
      matching.sort((a, b) => order.sign * (value(a) < value(b) ? -1 : value(a) > value(b) ? 1 : 0));
    }
    body.replaceChildren(...matching.slice(0, shown).map(
        row => element('tr', {}, columns.map(column => cell(column, row)))));
    more.hidden = matching.length <= shown;
    more.textContent = `Show more (${number(matching.length - shown)} left)`;
  }

  const headers = columns.map(column => {
    const header = element(`th.${column.kind ?? 'number'}`, {title: column.help ?? ''},
                           element('button', {}, column.title));
    header.onclick = () => {
      order = {column, sign: order?.column === column ? -order.sign : column.kind ? 1 : -1};
      for (const other of headers) other.removeAttribute('aria-sort');
      header.setAttribute('aria-sort', order.sign > 0 ? 'ascending' : 'descending');
      draw();
    };
    return header;
  });
  filter.oninput = draw;
  more.onclick = () => { shown = Math.max(100, shown * 4); draw(); };
  draw();
  const table = element('table', {}, element('thead', {}, element('tr', {}, headers)), body);
  addSection(id, title, caption, rows.length > firstRows && filter, element('div.scroll', {}, table), more);
}

const bar = (fraction, tone = '') => element(`div.bar.${tone}`, {style: `width: ${100 * fraction}%`});
const cost = (value, suffix = '') =>
    element(value > 0 || suffix ? 'span.bad.toned' : 'span.zero', {}, number(value) + suffix);

const moduleColumn = several && {
  title: 'Module', kind: 'path', value: row => row.module.reply.moduleName,
  show: row => baseName(row.module.reply.moduleName),
};
const targetColumn = severalTargets && {title: 'Target', kind: 'words', value: row => row.module.target};
const nameColumn = title => ({
  title, kind: 'name', value: f => f.name,
  show: f => page.sources[f.file]?.lines?.[f.line] === undefined ? shortName(f.name, f.kernel) :
      element('a', {href: '#remarks', onclick: () => showSource(f.file, f.line)},
              shortName(f.name, f.kernel)),
});

// ---- Kernels

const LIMITS = {
  VGPRS: 'VGPRs', SGPRS: 'SGPRs', LDS: 'LDS', WAVES_ATTRIBUTE: 'waves_per_eu',
  WORKGROUP_SIZE: 'work-group size',
};
const limitNames = kernel => kernel.occupancyLimits.map(limit => LIMITS[limit] ?? 'other');

function occupancyMeter(kernel) {
  const waves = kernel.occupancy ?? 0;
  const most = Math.min(kernel.maxOccupancy ?? waves, 32);
  const tone = share(kernel) >= 0.75 ? 'good' : share(kernel) >= 0.4 ? 'fair' : 'bad';
  const steps = Array.from({length: most}, (_, i) => element(i < waves ? 'i.on' : 'i'));
  return [element(`span.meter.${tone}`, {}, steps), element('span.waves', {}, `${waves}/${most}`)];
}

function limitChips(kernel) {
  const onlyVgprs = kernel.vgprsForMoreWaves && kernel.occupancyLimits.length === 1;
  return [
    ...limitNames(kernel).map(name => element('span.chip', {}, name)),
    onlyVgprs && element('span.faint', {}, `${kernel.vgprs - kernel.vgprsForMoreWaves} fewer for more waves`),
  ];
}

function addKernels() {
  const figure = (title, field, help) => ({title, help, value: kernel => kernel[field] ?? 0});
  addTable({
    id: 'kernels', title: 'Kernels', caption: 'those that spill or run few waves come first',
    rows: kernels.sort((a, b) => spills(b) - spills(a) || b.scratchBytes - a.scratchBytes ||
                                 share(a) - share(b) || b.codeBytes - a.codeBytes),
    columns: [
      nameColumn('Kernel'), targetColumn,
      {title: 'Occupancy', kind: 'words', help: 'Waves for each SIMD', value: share, show: occupancyMeter},
      {title: 'Limited by', kind: 'words', value: k => limitNames(k).join(', '), show: limitChips},
      figure('VGPRs', 'vgprs'), kernels.some(k => k.agprs) && figure('AGPRs', 'agprs'),
      figure('SGPRs', 'sgprs'),
      {title: 'Spills', help: 'VGPRs and SGPRs together', value: spills, show: k => cost(spills(k))},
      {
        ...figure('Scratch', 'scratchBytes', 'Bytes for each work item; + can grow at run time'),
        show: k => cost(k.scratchBytes ?? 0, k.dynamicStack ? '+' : ''),
      },
      {...figure('LDS', 'ldsBytes', 'Bytes for each work group'), show: k => k.ldsBytes ? null : cost(0)},
      figure('Code', 'codeBytes', 'Bytes'), moduleColumn,
    ],
  });
}

function addSideBySide() {
  const onGpu = kernel => !kernel ? '' : [
    ...occupancyMeter(kernel), element('span.faint', {}, `${count(kernel.vgprs ?? 0, 'VGPR')} `),
    spills(kernel) > 0 && element('span.chip.bad', {}, count(spills(kernel), 'spill')),
    kernel.scratchBytes > 0 && element('span.chip.bad', {}, `${bytes(kernel.scratchBytes)} scratch`),
  ];
  addTable({
    id: 'gpus', title: 'Side by side', caption: 'the widest gaps in occupancy come first',
    rows: page.sideBySide, firstRows: 8,
    columns: [
      {title: 'Kernel', kind: 'name', value: row => row.name, show: row => shortName(row.name, true)},
      ...page.gpus.filter(gpu => page.sideBySide.some(row => row.gpus[gpu])).map(gpu => ({
        title: gpu, kind: 'words', value: row => row.gpus[gpu] ? share(row.gpus[gpu]) : 2,
        show: row => onGpu(row.gpus[gpu]),
      })),
    ],
  });
}

// ---- Functions, time and diagnostics

function addFunctions() {
  functions.sort((a, b) => b.codeBytes - a.codeBytes);
  const largest = functions[0]?.codeBytes;
  addTable({
    id: 'functions', title: 'Functions', caption: 'in bytes', rows: functions,
    columns: [
      nameColumn('Function'), targetColumn,
      {title: 'Stack', value: f => f.stackBytes, show: f => number(f.stackBytes) + (f.dynamicStack ? '+' : '')},
      {title: 'Code', value: f => f.codeBytes},
      {title: '', kind: 'chart', value: f => -f.codeBytes, show: f => bar(f.codeBytes / largest)},
      moduleColumn,
    ],
  });
}

const workPhases = () => gather('phases').filter(entry => entry.phase !== 'QUEUE');

function addTimes() {
  const passes = gather('passes');
  const phaseName = entry => String(entry.phase).toLowerCase().replace('_', ' ');
  const groups = groupBy(passes.length > 0 ? passes : workPhases(), entry => `${entry.phase} ${entry.name}`);
  const rows = [...groups.values()].map(group => ({...group[0], seconds: sum(group, e => e.seconds)}));
  rows.sort((a, b) => b.seconds - a.seconds);
  const total = sum(rows, row => row.seconds);
  addTable({
    id: 'time', title: passes.length > 0 ? 'Time by pass' : 'Time by phase', rows,
    caption: time(total) + (passes.length > 0 ? '' : '; compile with --time-passes to see each pass'),
    columns: [
      passes.length > 0 && {title: 'Pass', kind: 'name', value: row => row.name},
      {title: 'Phase', kind: 'words', value: phaseName},
      {title: 'Time', value: row => row.seconds, show: row => time(row.seconds)},
      {title: 'Share', value: row => row.seconds, show: row => `${(100 * row.seconds / total).toFixed(1)}%`},
      {
        title: '', kind: 'chart', value: row => -row.seconds,
        show: row => bar(row.seconds / rows[0].seconds, row.phase === 'CODEGEN' ? 'CODEGEN' : ''),
      },
    ],
  });
}

function addDiagnostics() {
  const place = d => d.file ? d.file + (d.line ? `:${d.line}` : '') : d.module.reply.moduleName;
  addTable({
    id: 'diagnostics', title: 'Diagnostics',
    rows: page.modules.flatMap(module => module.reply.diagnostics.map(d => ({...d, module}))),
    columns: [
      {
        title: 'Severity', kind: 'words', value: d => d.severity,
        show: d => element(`span.chip.${d.severity}`, {}, String(d.severity).toLowerCase()),
      },
      {title: 'Where', kind: 'path', value: place},
      {title: 'Function', kind: 'path', value: d => d.function},
      {title: 'Message', kind: 'message', value: d => d.message},
    ],
  });
}

// ---- Remarks beside the source. Those with no position are listed under their module.

const remarks = page.remarks.map(({remark, module, notable}) => ({
  ...remark, notable, module: page.modules[module],
  place: remark.file || page.modules[module].reply.moduleName,
}));
const view = {place: null, line: 0, shown: 0};
const passFilter = element('select', {ariaLabel: 'Pass'});
const kindFilter = element('select', {ariaLabel: 'Kind'});
const textFilter = element('input', {type: 'search', placeholder: 'Filter', ariaLabel: 'Filter remarks'});
const fileList = element('div.files');
const listing = element('div.listing');
const REMARKS_AT_ONCE = 400;

function chosenRemarks() {
  const wanted = textFilter.value.toLowerCase();
  const pass = passFilter.value;
  return remarks.filter(remark =>
      (pass === '*' || (pass === '!' ? remark.notable : remark.pass === pass)) &&
      (kindFilter.value === '*' || remark.kind === kindFilter.value) &&
      (!wanted || `${remark.message} ${remark.function}`.toLowerCase().includes(wanted)));
}

// One for each message, although a line may be inlined in many places.
function remarkNotes(onLine) {
  return [...groupBy(onLine, remark => `${remark.pass} ${remark.message}`).values()].map(same => {
    const names = [...new Set(same.map(remark => remark.function))];
    const targets = severalTargets ? [...new Set(same.map(remark => remark.module.target))] : [];
    const name = names.length > 1 ? count(names.length, 'function') : names[0].slice(0, 60);
    const where = same[0].line ? [name, ...targets] : targets;
    return element(`div.remark.${same[0].kind}`, {}, element('b', {}, same[0].pass || 'pragma'),
                   same[0].message, element('span.faint', {title: names.join('\n')}, where.join(' · ')));
  });
}

function drawListing(inPlace) {
  const source = page.sources[view.place]?.lines ?? {};
  const byLine = groupBy(inPlace, remark => remark.line || remark.function);
  const marked = [...byLine.keys()].filter(key => typeof key === 'number');
  const lines = new Set();
  for (const line of view.line ? [...marked, view.line] : marked) {
    for (let near = line - 3; near <= line + 6; ++near) if (near === line || near in source) lines.add(near);
  }
  const unplaced = [...byLine.keys()].filter(key => typeof key === 'string');

  const nodes = [element('h3', {}, view.place)];
  let drawn = 0;
  let previous = null;
  for (const key of [...[...lines].sort((a, b) => a - b), ...unplaced]) {
    if (drawn >= view.shown && !(key <= view.line + 6)) {
      const onclick = () => { view.shown = drawn * 4; drawRemarks(); };
      nodes.push(element('button.more', {onclick}, 'Show more'));
      break;
    }
    if (previous !== null && key !== previous + 1) nodes.push(element('div.gap'));
    previous = key;
    if (typeof key === 'string') {
      nodes.push(element('h3', {}, key));
    } else {
      const tone = key === view.line ? 'target' : byLine.has(key) ? 'marked' : '';
      const row = element(`div.line.${tone}`, {}, element('span', {}, source[key]));
      row.dataset.line = key;
      nodes.push(row);
    }
    const notes = remarkNotes(byLine.get(key) ?? []);
    drawn += notes.length;
    for (const note of notes) nodes.push(note);
  }
  if (nodes.length === 1) nodes.push(element('p.empty', {}, 'No remark matches.'));
  listing.replaceChildren(element('div', {}, nodes));
}

function drawRemarks() {
  const byPlace = groupBy(chosenRemarks(), remark => remark.place);
  // Sources come before headers, and the remarks with no position last.
  const rank = place => !byPlace.get(place)[0].file ? 2 : /\.(c|cc|cpp|cxx|cl|hip|ll)$/.test(place) ? 0 : 1;
  const places = [...byPlace.keys()].sort(
      (a, b) => rank(a) - rank(b) || byPlace.get(b).length - byPlace.get(a).length);
  if (!byPlace.has(view.place) && !view.line) view.place = places[0];
  fileList.replaceChildren(element('div', {}, places.map(place => element(
      'button', {title: place, ariaCurrent: place === view.place, onclick: () => showSource(place, 0)},
      element('span', {}, baseName(place)), element('span.faint', {}, number(byPlace.get(place).length))))));
  drawListing(byPlace.get(view.place) ?? []);
}

function showSource(place, line) {
  Object.assign(view, {place, line, shown: REMARKS_AT_ONCE});
  drawRemarks();
  listing.scrollTop = Math.max((listing.querySelector('.target')?.offsetTop ?? 0) - 60, 0);
}

function addRemarks() {
  if (remarks.length === 0 && Object.keys(page.sources).length === 0) {
    addSection('remarks', 'Remarks', "none; compile with --remarks 'loop|regalloc' to get some");
    return;
  }
  const option = (value, label, many) => element('option', {value}, `${label} (${number(many.length)})`);
  const notable = remarks.filter(remark => remark.notable);
  if (notable.length > 0) passFilter.append(option('!', 'Loops and spills', notable));
  passFilter.append(option('*', 'All passes', remarks));
  for (const [pass, many] of [...groupBy(remarks, r => r.pass)].sort(([a], [b]) => a < b ? -1 : 1))
    passFilter.append(option(pass, pass || 'pragma', many));
  const kinds = {'*': 'All kinds', MISSED: 'Missed', PASSED: 'Done', ANALYSIS: 'Analysis'};
  for (const [value, label] of Object.entries(kinds)) kindFilter.append(element('option', {value}, label));
  if (notable.length === 0 && remarks.some(remark => remark.kind === 'MISSED')) kindFilter.value = 'MISSED';
  passFilter.onchange = kindFilter.onchange = textFilter.oninput = drawRemarks;

  const dropped = sum(page.modules, module => module.reply.remarksDropped);
  const caption = [
    dropped > 0 && `${number(dropped)} more were dropped; raise --max-remarks`,
    remarks.length > 0 && !remarks.some(remark => remark.line) &&
        'for source lines, give clang -gline-tables-only, or kiln --text-positions',
  ];
  addSection('remarks', 'Remarks', caption.filter(Boolean).join('; '), [passFilter, kindFilter, textFilter],
             element('div.browser', {}, fileList, listing));
  showSource(null, 0);
}

// ---- The top of the page

function addOverview() {
  const names = [...new Set(page.modules.map(module => baseName(module.reply.moduleName)))];
  const subject = names.length > 2 ? count(page.modules.length, 'module') : names.join(', ');
  const targets = [...new Set(page.modules.map(module => module.target))].filter(Boolean);
  document.title = `${subject} - Kiln report`;
  document.getElementById('subject').append(subject, element('span.faint', {}, ` · ${targets.join(', ')}`));

  const tile = (value, label, tone = '') =>
      element(`div.tile.${tone}`, {}, element(tone ? 'b.toned' : 'b', {}, value), element('span', {}, label));
  const tally = (items, label, tone) => tile(number(items.length), label, items.length > 0 ? tone : '');
  const failed = page.modules.filter(module => module.reply.outcome !== 'COMPILED');
  const vectorized = remarks.filter(remark => remark.name === 'Vectorized');
  document.querySelector('main').append(element('div.tiles', {},
      failed.length > 0 && tally(failed, 'did not compile', 'bad'),
      kernels.length > 0 ? [
        tally(kernels, 'kernels'),
        tally(kernels.filter(k => spills(k) > 0 || k.scratchBytes > 0), 'spill or use scratch', 'bad'),
        tally(kernels.filter(k => share(k) < 1), 'below full occupancy', 'fair'),
      ] : [
        tally(functions, 'functions'),
        tile(bytes(functions.reduce((most, f) => Math.max(most, f.stackBytes), 0)), 'largest frame'),
        vectorized.length > 0 && tally(vectorized, 'loops vectorised', 'good'),
      ],
      tile(bytes(sum([...kernels, ...functions], f => f.codeBytes)), 'code'),
      tile(time(sum(workPhases(), entry => entry.seconds)), 'compile time')));
}

addOverview();
addDiagnostics();
addKernels();
addSideBySide();
for (const add of kernels.length > 0 ? [addRemarks, addFunctions] : [addFunctions, addRemarks]) add();
addTimes();
