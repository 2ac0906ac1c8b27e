// The tables of functions, time and diagnostics, and the order of the page.

function addFunctions() {
  functions.sort((a, b) => b.codeBytes - a.codeBytes);
  const largest = functions[0]?.codeBytes;
  addTable({
    id: 'functions', title: 'Functions', rows: functions,
    caption: page.isBeforeLinking ? 'in bytes, before the linker shrinks or drops them' : 'in bytes',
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
  const untimed = modules.filter(module => !module.reply.statistics?.[passes.length > 0 ? 'passes' : 'phases'].length);
  addTable({
    id: 'time', title: passes.length > 0 ? 'Time by pass' : 'Time by phase', rows,
    caption: time(total) + (untimed.length > 0 ? `, without ${count(untimed.length, 'untimed module')}` : '') +
        (passes.length > 0 ? '' : '; compile with --time-passes to see each pass'),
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
  const place = d => d.file ? d.file + (d.line ? `:${d.line}` : '') : d.module?.reply.moduleName ?? '';
  addTable({
    id: 'diagnostics', title: 'Diagnostics',
    rows: [
      ...modules.flatMap(module => module.reply.diagnostics.map(d => ({...d, module}))),
      ...page.diff ? [] : page.report.problems.map(problem => ({...problem, severity: 'WARNING', file: problem.place})),
    ],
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

function addOverview() {
  const names = [...new Set(modules.map(module => baseName(module.reply.moduleName)))];
  const subject = names.length > 2 ? count(modules.length, 'module') : names.join(', ');
  const targets = [...new Set(modules.map(module => module.target))].filter(Boolean);
  document.title = `${subject} - Kiln report`;
  document.getElementById('subject').append(subject, element('span.faint', {}, ` · ${targets.join(', ')}`));

  if (page.diff) return;

  const tally = (items, label, tone) => tile(number(items.length), label, items.length > 0 ? tone : '');
  const failed = modules.filter(module => module.reply.outcome !== 'COMPILED');
  const frame = bytes(functions.reduce((most, f) => Math.max(most, f.stackBytes), 0));
  const unbounded = functions.filter(f => f.dynamicStack);
  const [whole, another] = page.report.sizes.filter(each => !each.isGpu);
  const vectorized = remarks.filter(remark => remark.name === 'Vectorized');
  document.querySelector('main').append(element('div.tiles', {},
      failed.length > 0 && tally(failed, 'did not compile', 'bad'),
      kernels.length > 0 ? [
        tally(kernels, 'kernels'),
        tally(kernels.filter(k => spills(k) > 0 || k.scratchBytes > 0), 'spill or use scratch', 'bad'),
        tally(kernels.filter(k => share(k) < 1), 'below full occupancy', 'fair'),
      ] : [
        tally(functions, 'functions'),
        unbounded.length > 0 ? tile(`${frame}+`, `largest frame; ${number(unbounded.length)} with no bound`, 'fair') :
                               tile(frame, 'largest frame'),
        vectorized.length > 0 && tally(vectorized, 'loops vectorised', 'good'),
      ],
      tile(bytes(sum([...kernels, ...functions], f => f.codeBytes)), page.isBeforeLinking ? 'code, before linking' : 'code'),
      whole && !another && [tile(bytes(+whole.bytes.flash), 'flash'), tile(bytes(+whole.bytes.ram), 'RAM')],
      workPhases().length > 0 && tile(time(sum(workPhases(), entry => entry.seconds)), 'compile time')));
}

addOverview();
if (page.diff) addChanges(page.diff);
addDiagnostics();
addKernels();
addSideBySide();
const forCpus = [addSizes, addStacks, addFunctions, addAssembly, addRemarks];
for (const add of kernels.length > 0 ? [addAssembly, addRemarks, addSizes, addStacks, addFunctions] : forCpus) add();
addTimes();
