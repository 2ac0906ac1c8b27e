// One function's assembly, beside the lines that it comes from.

const assembly = element('div.assembly');
const assemblyTitle = element('span');
const ROWS_AT_ONCE = 600;

function showAssembly(f, shown = ROWS_AT_ONCE) {
  const {instructions, offsets, lines, fileIndexes, files} = f.module.listings[f.index];
  // Each is a run of instructions from one line. Those from none go with the run before.
  const runs = [];
  for (const [i, text] of instructions.slice(0, shown).entries()) {
    const [file, line] = [files[fileIndexes[i]], lines[i]];
    const last = runs.at(-1);
    if (!last || (line && (last.file !== file || last.line !== line))) runs.push({file, line, code: []});
    runs.at(-1).code.push(element('div', {}, element('span.offset', {}, offsets[i].toString(16)), text));
  }
  const hasLines = lines.some(Boolean);
  const rows = runs.map(({file, line, code}) => element(
      'div.run', {},
      hasLines && element('div.source', {}, line > 0 && [
        element('span.place', {title: file}, file === f.file ? line : `${baseName(file)}:${line}`),
        page.sources[file]?.lines?.[line]?.trim(),
      ]),
      element('div.instructions', {}, code)));
  const more = instructions.length > shown &&
      element('button.more', {onclick: () => showAssembly(f, shown * 4)}, `Show more (${number(instructions.length - shown)} left)`);
  assembly.replaceChildren(element('div', {}, rows, more));
  if (shown === ROWS_AT_ONCE) assembly.scrollTop = 0;
  assemblyTitle.textContent = [
    shortName(f.name, f.kernel).slice(0, 100), severalTargets && f.module.target, count(instructions.length, 'instruction'),
    !hasLines ? 'build with -g to see its source' :
    files.some(file => page.sources[file]) ? 'choose another by its name in a table' : 'for its source, give --source-root',
  ].filter(Boolean).join(' \u00b7 ');
}

function addAssembly() {
  const first = [...kernels, ...functions].find(f => f.module.listings?.[f.index]);
  if (!first) return;
  addSection('assembly', 'Assembly', assemblyTitle, null, assembly);
  showAssembly(first);
}
