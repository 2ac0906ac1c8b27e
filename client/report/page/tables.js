// Tables. A column is {title, value, show?, kind?, help?}, and it sorts by its value.

// Gives its filter, and the rest of it.
function makeTable({title, rows, columns, firstRows = 12}) {
  columns = columns.filter(Boolean);
  let order = null;
  let shown = firstRows;
  const body = element('tbody');
  const filter = element('input', {type: 'search', placeholder: 'Filter', ariaLabel: `Filter ${title}`});
  const more = element('button.more');
  const empty = element('p.empty', {role: 'status'});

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
    empty.hidden = matching.length > 0;
    empty.textContent = wanted ? `Nothing matches \u201c${filter.value}\u201d.` : 'There is nothing to show.';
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
  return [rows.length > firstRows && filter, element('div', {}, element('div.scroll', {}, table), empty, more)];
}

function addTable(table) {
  if (table.rows.length > 0) addSection(table.id, table.title, table.caption, ...makeTable(table));
}

const bar = (fraction, tone = '') => element(`div.bar.${tone}`, {style: `width: ${100 * fraction}%`});
const cost = (value, suffix = '') =>
    element(value > 0 || suffix ? 'span.bad.toned' : 'span.zero', {}, number(value) + suffix);

// As much of each module's name as tells it from the others.
const moduleLabel = (() => {
  const labels = new Map();
  for (const same of groupBy(modules, module => `${module.target} ${baseName(module.reply.moduleName)}`).values()) {
    const namesDiffer = new Set(same.map(module => module.reply.moduleName)).size === same.length;
    for (const [i, module] of same.entries()) {
      const name = module.reply.moduleName;
      labels.set(module, same.length === 1 ? baseName(name) :
                         namesDiffer ? name : module.nameInFolder || `${baseName(name)} (${i + 1})`);
    }
  }
  return module => labels.get(module);
})();

const moduleColumn = new Set(modules.map(moduleLabel)).size > 1 && {
  title: 'Module', kind: 'path', value: row => moduleLabel(row.module),
};
const targetColumn = severalTargets && {title: 'Target', kind: 'words', value: row => row.module.target};

function nameColumn(title) {
  const link = (href, onclick, text) => element('a', {href, onclick}, text);
  return {
    title, kind: 'name', value: f => f.name,
    show(f) {
      const name = shortName(f.name, f.kernel);
      if (f.module.listings?.[f.index]) return link('#assembly', () => showAssembly(f), name);
      if (page.sources[f.file]?.lines?.[f.line] === undefined) return name;
      return link('#remarks', () => showSource(f.file, f.line), name);
    },
  };
}
