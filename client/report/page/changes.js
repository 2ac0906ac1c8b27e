// What `kiln diff` found: the verdict, and then what changed.

// A figure that has grown is bad, unless `moreIsBetter`.
function changeColumn(title, before, after, moreIsBetter = false) {
  const growth = row => after(row) - before(row);
  return {
    title, value: growth,
    show: row => growth(row) === 0 ? element('span.zero', {}, number(after(row))) : [
      element('span.faint', {}, `${number(before(row))} \u2192 `), `${number(after(row))} `,
      element(`span.toned.${growth(row) > 0 === moreIsBetter ? 'good' : 'bad'}`, {}, signed(growth(row))),
    ],
  };
}

function addChangedFunctions(rows, areKernels) {
  const figure = (title, of, moreIsBetter) => changeColumn(
      title, row => row.before ? of(row.before) : 0, row => row.figures ? of(row.figures) : 0, moreIsBetter);
  const code = figure('Code', f => f.codeBytes);
  const state = row => !row.before ? 'added' : !row.figures ? 'removed' : '';
  addTable({
    id: areKernels ? 'changed-kernels' : 'changed-functions', title: areKernels ? 'Changed kernels' : 'Changed functions',
    rows: rows.filter(row => (row.figures ?? row.before).kernel === areKernels)
              .sort((a, b) => Math.abs(code.value(b)) - Math.abs(code.value(a))),
    columns: [
      {title: areKernels ? 'Kernel' : 'Function', kind: 'name', value: row => row.name, show: row => shortName(row.name, areKernels)},
      {title: '', kind: 'words', value: state, show: row => state(row) && element('span.chip', {}, state(row))},
      severalTargets && {title: 'Target', kind: 'words', value: row => row.target},
      ...areKernels ? [
        figure('Occupancy', k => k.occupancy, true), figure('VGPRs', k => k.vgprs), figure('Spills', spills),
        figure('Scratch', k => k.scratchBytes), figure('LDS', k => k.ldsBytes),
      ] : [figure('Stack', f => f.stackBytes)],
      code, {title: 'Module', kind: 'path', value: row => row.module, show: row => baseName(row.module)},
    ],
  });
}

function addChanges(diff) {
  const [whole, another] = diff.sizes.filter(each => !each.isGpu && each.bytes && each.before);
  const growth = (key, label) => {
    const more = whole.bytes[key] - whole.before[key];
    return tile(`${signed(more)} B`, `${label}, now ${bytes(+whole.bytes[key])}`, more > 0 ? 'fair' : more < 0 ? 'good' : '');
  };
  document.querySelector('main').append(element('div.tiles', {},
      tile(diff.passed ? 'Passed' : 'Failed', count(diff.problems.filter(p => p.level === 'error').length, 'problem'),
           diff.passed ? 'good' : 'bad'),
      tile(number(diff.functions.length), 'functions changed, added or removed'),
      whole && !another && [growth('flash', 'flash'), growth('ram', 'RAM')]));
  addTable({
    id: 'problems', title: 'Problems', rows: [...diff.problems].sort((a, b) => a.level.localeCompare(b.level)),
    columns: [
      {title: 'Level', kind: 'words', value: p => p.level, show: p => element(`span.chip.${p.level.toUpperCase()}`, {}, p.level)},
      {title: 'Where', kind: 'path', value: p => p.place},
      {title: 'Function', kind: 'path', value: p => p.function},
      {title: 'Problem', kind: 'message', value: p => p.message},
    ],
  });
  addChangedFunctions(diff.functions, true);
  addSizeSection({
    id: 'changed-sizes', title: 'Changed sizes', caption: 'in bytes', wholes: diff.sizes.filter(each => each.sections.length > 0),
    figure: kind => changeColumn(kind, row => +row.before[kind], row => +row.bytes[kind]),
  });
  addTable({
    id: 'changed-stacks', title: 'Changed stacks', rows: diff.stacks,
    columns: [
      {title: 'Function', kind: 'name.narrow', value: stack => stack.name},
      changeColumn('Worst', stack => +(stack.bytesBefore ?? 0), stack => +stack.bytes),
      {
        title: 'Chain', kind: 'wraps', value: stack => stack.chain.join(' '),
        show: stack => drawChain(stack.chain.map(name => ({name})), stack.unbounded),
      },
    ],
  });
  addChangedFunctions(diff.functions, false);
  document.querySelector('main').append(element('h1', {}, 'The new build'));
  // The header has room only for the changes.
  document.querySelector('nav').classList.add('closed');
}
