// Remarks beside the source. Those with no position are listed under their module.

const remarks = modules.flatMap(module => module.remarks.map(
    ({remark, notable}) => ({...remark, notable, module, place: remark.file || module.reply.moduleName})));
const view = {place: null, line: 0, shown: 0};
const passFilter = element('select', {ariaLabel: 'Pass'});
const kindFilter = element('select', {ariaLabel: 'Kind'});
const textFilter = element('input', {type: 'search', placeholder: 'Filter', ariaLabel: 'Filter remarks'});
const fileList = element('div.files');
const listing = element('div.listing');
const REMARKS_AT_ONCE = 400;

// The two lists, as they were before a search widened them. Null once the reader has chosen.
let defaults = null;

function chosenRemarks() {
  const wanted = textFilter.value.toLowerCase();
  const pass = passFilter.value;
  const words = remark => `${remark.message} ${remark.function} ${remark.pass} ${remark.place}`;
  return remarks.filter(remark =>
      (pass === '*' || (pass === '!' ? remark.notable : remark.pass === pass)) &&
      (kindFilter.value === '*' || remark.kind === kindFilter.value) &&
      (!wanted || words(remark).toLowerCase().includes(wanted)));
}

function searchRemarks() {
  if (defaults) [passFilter.value, kindFilter.value] = textFilter.value ? ['*', '*'] : defaults;
  showSource(null, 0);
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
  const hadFocus = fileList.contains(document.activeElement);
  fileList.replaceChildren(element('div', {}, places.map(place => element(
      'button', {title: place, ariaCurrent: place === view.place, onclick: () => showSource(place, 0)},
      element('span', {}, baseName(place)), element('span.faint', {}, number(byPlace.get(place).length))))));
  if (hadFocus) fileList.querySelector('[aria-current=true]')?.focus();
  drawListing(byPlace.get(view.place) ?? []);
}

function showSource(place, line) {
  Object.assign(view, {place, line, shown: REMARKS_AT_ONCE});
  drawRemarks();
  listing.scrollTop = Math.max((listing.querySelector('.target')?.offsetTop ?? 0) - 60, 0);
}

function addRemarks() {
  if (remarks.length === 0 && (Object.keys(page.sources).length === 0 || modules.every(module => module.hasBinary))) {
    addSection('remarks', 'Remarks', 'none; build with KILN_SAVE_REPLY=1, or compile with --remarks, to get some');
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
  defaults = [passFilter.value, kindFilter.value];
  passFilter.onchange = kindFilter.onchange = () => { defaults = null; showSource(view.place, 0); };
  textFilter.oninput = searchRemarks;

  const dropped = sum(modules, module => module.reply.remarksDropped);
  const caption = [
    dropped > 0 && `${number(dropped)} more were dropped; raise --max-remarks`,
    remarks.length > 0 && !remarks.some(remark => remark.line) &&
        'for source lines, give clang -gline-tables-only, or kiln --text-positions',
  ];
  addSection('remarks', 'Remarks', caption.filter(Boolean).join('; '), [passFilter, kindFilter, textFilter],
             element('div.browser', {}, fileList, listing));
  showSource(null, 0);
}

