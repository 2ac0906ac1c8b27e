// The tables of kernels.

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
  const others = kernel.occupancyLimits.length > 1 ? ', with the rest eased,' : '';
  const advice = kernel.occupancy === 0 ? 'it cannot be launched so' : kernel.vgprsForMoreWaves &&
      `${kernel.vgprs - kernel.vgprsForMoreWaves} fewer VGPRs${others} for more waves`;
  return [...limitNames(kernel).map(name => element('span.chip', {}, name)), advice && element('span.faint', {}, advice)];
}

const inScratch = kernel =>
    kernel.scratchVariables.map(each => `${each.name || 'unnamed'} (${bytes(each.bytes)})`).join(', ');

function addKernels() {
  const figure = (title, field, help) => ({title, help, value: kernel => kernel[field] ?? 0});
  addTable({
    id: 'kernels', title: 'Kernels', caption: 'those that spill or run few waves come first',
    rows: kernels.sort((a, b) => spills(b) - spills(a) || b.scratchBytes - a.scratchBytes ||
                                 share(a) - share(b) || b.codeBytes - a.codeBytes),
    columns: [
      nameColumn('Kernel'), moduleColumn, targetColumn,
      {title: 'Occupancy', kind: 'words', help: 'Waves for each SIMD', value: share, show: occupancyMeter},
      {title: 'Limited by', kind: 'words', value: k => limitNames(k).join(', '), show: limitChips},
      figure('VGPRs', 'vgprs'), kernels.some(k => k.agprs) && figure('AGPRs', 'agprs'),
      figure('SGPRs', 'sgprs'),
      {title: 'Spills', help: 'VGPRs and SGPRs together', value: spills, show: k => cost(spills(k))},
      {
        ...figure('Scratch', 'scratchBytes', 'Bytes for each work item; + can grow at run time'),
        show: k => cost(k.scratchBytes ?? 0, k.dynamicStack ? '+' : ''),
      },
      kernels.some(inScratch) && {title: 'In scratch', kind: 'path', value: inScratch},
      {...figure('LDS', 'ldsBytes', 'Bytes for each work group'), show: k => k.ldsBytes ? null : cost(0)},
      figure('Code', 'codeBytes', 'Bytes'),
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
      page.sideBySide.some(row => row.module) && {title: 'Source', kind: 'path', value: row => row.module},
      ...page.gpus.filter(gpu => page.sideBySide.some(row => row.gpus[gpu])).map(gpu => ({
        title: gpu, kind: 'words', value: row => row.gpus[gpu] ? share(row.gpus[gpu]) : 2,
        show: row => onGpu(row.gpus[gpu]),
      })),
    ],
  });
}

