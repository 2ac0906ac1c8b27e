// The worst stack along calls, and the chain that reaches it.

const bound = (value, unbounded) => number(+value) + (unbounded ? '+' : '');
const withoutParameters = name => name.replace(/\(.*\)[^()]*$/, '') || name;

function chainOf(stack) {
  const chain = new Set([stack]);
  for (const link of chain) if (link.next !== undefined && chain.size < 64) chain.add(page.report.stacks[link.next]);
  return [...chain];
}

function drawChain(links, unbounded) {
  return element('div.chain', {}, links.map(({name, frameBytes}) => element(
      'span.link', {title: name}, withoutParameters(name), frameBytes && element('span.faint', {}, ` ${frameBytes}`))),
      unbounded && element('div.fair.why', {}, `No bound: ${unbounded}`));
}

function addStacks() {
  const ofKernels = new Set(kernels.map(kernel => kernel.name));
  const rows = page.report.stacks.filter(stack => !ofKernels.has(stack.name));
  addTable({
    id: 'stacks', title: 'Stack', firstRows: 8,
    caption: 'along calls, with each frame in bytes; functions that nothing is seen to call come first',
    rows: rows.sort((a, b) => b.isEntry - a.isEntry || b.bytes - a.bytes),
    columns: [
      {title: 'Function', kind: 'name.narrow', value: stack => stack.name},
      {
        title: 'Worst', value: stack => +stack.bytes,
        show: stack => element(stack.unbounded ? 'span.fair.toned' : 'span', {}, bound(stack.bytes, stack.unbounded)),
      },
      {
        title: 'Chain', kind: 'wraps', value: stack => stack.unbounded,
        show: stack => drawChain(chainOf(stack), stack.unbounded),
      },
      new Set(rows.map(stack => stack.module)).size > 1 &&
          {title: 'Module', kind: 'path', value: stack => stack.module, show: stack => baseName(stack.module)},
    ],
  });
  addTable({
    id: 'facts', title: 'Facts', firstRows: 8, rows: page.report.missingFacts,
    caption: 'that a budget can give, to bound the stack',
    columns: [
      {title: 'Name', kind: 'name.narrow', value: fact => fact.function},
      {title: 'Key', kind: 'words', value: fact => fact.key},
      {title: 'Since', kind: 'message', value: fact => fact.cause},
    ],
  });
}
