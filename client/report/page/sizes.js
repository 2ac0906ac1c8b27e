// A map of the bytes, in which each box has the area of its size, and the tables behind it.

const KINDS = ['code', 'constants', 'data', 'zeros'];
const totalOf = sizes => sum(KINDS, kind => +(sizes?.[kind] ?? 0));
const mainKind = sizes => KINDS.reduce((best, kind) => +sizes[kind] > +sizes[best] ? kind : best);

// Halves the items by size, and the box along its longer side, until each has one. The largest are first.
function layOut(items, box, place) {
  if (items.length === 1) return place(items[0], box);
  const total = sum(items, item => item.size);
  let split = 1;
  let first = items[0].size;
  while (split < items.length - 1 && first + items[split].size / 2 < total / 2) first += items[split++].size;
  const [at, length] = box.width >= box.height ? ['x', 'width'] : ['y', 'height'];
  const part = box[length] * first / total;
  layOut(items.slice(0, split), {...box, [length]: part}, place);
  layOut(items.slice(split), {...box, [at]: box[at] + part, [length]: box[length] - part}, place);
}

// Those too small to see count as one.
function withRest(items, least) {
  const sorted = items.filter(item => item.size > 0).sort((a, b) => b.size - a.size);
  const small = sorted.filter(item => item.size < least);
  if (small.length < 2) return sorted;
  const rest = {name: `${number(small.length)} smaller`, size: sum(small, item => item.size), kind: 'rest'};
  return [...sorted.slice(0, -small.length), rest];
}

function drawMap(map, whole, by, chosen, choose) {
  const HEIGHT = 380;
  const TITLE = 17;
  const width = map.clientWidth || 1200;
  const symbols = whole.symbols.map(row => ({
    name: row.name, size: totalOf(row.bytes), kind: mainKind(row.bytes), group: row[by] || '[others]',
  })).filter(symbol => chosen === null || symbol.group === chosen);
  const bytesInPixel = sum(symbols, symbol => symbol.size) / (width * HEIGHT);
  const groups = [...groupBy(symbols, symbol => symbol.group)].map(
      ([name, members]) => ({name, members, size: sum(members, member => member.size)}));
  const boxes = [];
  const add = (selector, item, box, label, properties = {}) => boxes.push(element(selector, {
    title: `${item.name}: ${number(item.size)} bytes`, ...properties,
    style: `left: ${100 * box.x / width}%; width: ${100 * box.width / width}%; top: ${box.y}px; height: ${box.height}px`,
  }, box.width > 44 && box.height > 15 && label));
  const shown = withRest(groups, 900 * bytesInPixel);
  if (shown.length === 0) return map.replaceChildren(element('p.empty', {}, 'There is nothing to show.'));
  layOut(shown, {x: 0, y: 0, width, height: HEIGHT}, (group, box) => {
    const label = `${baseName(group.name)} \u00b7 ${bytes(group.size)}`;
    if (!group.members) return add('div.box.rest', group, box, label);
    const title = box.height > 2.5 * TITLE ? TITLE : 0;
    const inner = {x: box.x + 1, y: box.y + title + 1, width: box.width - 2, height: box.height - title - 2};
    layOut(withRest(group.members, 120 * bytesInPixel), inner,
           (symbol, own) => add(`div.box.${symbol.kind}`, symbol, own, symbol.name));
    const onclick = () => choose(chosen === null ? group.name : null);
    if (title) add('button.group', group, {...box, height: title}, chosen === null ? label : `\u2190 ${label}`, {onclick});
  });
  const hadFocus = map.contains(document.activeElement);
  map.replaceChildren(element('div', {style: `height: ${HEIGHT}px`}, boxes));
  if (hadFocus) map.querySelector('button')?.focus();
}

const LISTS = [['symbols', 'Symbol'], ['sources', 'Source'], ['sections', 'Section']];

function sizeColumns(list, noun, figure) {
  return [
    {title: noun, kind: 'name', value: row => row.name},
    ...KINDS.map(kind => ({...figure(kind), title: kind[0].toUpperCase() + kind.slice(1)})),
    list === 'symbols' && {title: 'Section', kind: 'path', value: row => row.section},
    list === 'symbols' && {title: 'Source', kind: 'path', value: row => row.source, show: row => baseName(row.source)},
  ];
}

// `drawMore` is given the whole and the list that are chosen.
function addSizeSection({id, title, wholes, figure, caption, top, drawMore}) {
  if (wholes.length === 0) return;
  const which = chooser('Program', wholes.map(whole => whole.name), draw);
  const list = chooser('List', LISTS.map(([, noun]) => `By ${noun.toLowerCase()}`), draw);
  const filter = element('span');
  const table = element('div');
  function draw() {
    const whole = wholes[which.value];
    const [name, noun] = LISTS[list.value];
    const [input, body] = makeTable({title, rows: whole[name], columns: sizeColumns(name, noun, figure)});
    filter.replaceChildren(input || '');
    table.replaceChildren(body);
    drawMore?.(whole, name);
  }
  addSection(id, title, caption, [which, list, filter], top, table);
  draw();
}

function addSizes() {
  const map = element('div.map');
  const legend = element('span');
  addSizeSection({
    id: 'sizes', title: 'Sizes', wholes: page.report.sizes, caption: legend, top: map,
    figure: kind => ({value: row => +row.bytes[kind], show: row => +row.bytes[kind] ? null : cost(0)}),
    drawMore(whole, list) {
      legend.replaceChildren(...KINDS.map(kind => element(`span.chip.${kind}`, {}, `${kind} ${bytes(+whole.bytes[kind])}`)));
      const by = list === 'sections' || whole.sources.length < 2 ? 'section' : 'source';
      const choose = chosen => drawMap(map, whole, by, chosen, choose);
      choose(null);
    },
  });
}
