// Builds the report from the messages of page.proto. Text from a reply goes only into text
// nodes and attributes. Long lists are drawn a part at a time, so a large build opens at once.
'use strict';

const [modules, page] = JSON.parse(document.getElementById('data').textContent);
const severalTargets = new Set(modules.map(module => module.target)).size > 1;

// Every entry of one of the statistics' lists, each with its module.
const gather = list => modules.flatMap(
    module => (module.reply.statistics?.[list] ?? []).map((entry, index) => ({...entry, module, index})));
const kernels = gather('functions').filter(f => f.kernel);
const functions = gather('functions').filter(f => !f.kernel);

const sum = (items, of) => items.reduce((total, item) => total + of(item), 0);
const number = value => value.toLocaleString('en-US');
const count = (value, noun) => `${number(value)} ${noun}${value === 1 ? '' : 's'}`;
const baseName = path => path.slice(path.lastIndexOf('/') + 1);
const spills = kernel => (kernel.vgprSpills ?? 0) + (kernel.sgprSpills ?? 0);
const share = kernel => (kernel.occupancy ?? 0) / (kernel.maxOccupancy ?? kernel.occupancy ?? 1);

const signed = value => (value > 0 ? '+' : value < 0 ? '\u2212' : '') + number(Math.abs(value));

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
  document.querySelector('nav:not(.closed)')?.append(element('a', {href: `#${id}`}, title));
  const heading = element('div.heading', {}, element('h2', {}, title),
                          element('span.faint', {}, caption), controls);
  document.querySelector('main').append(element('section', {id}, heading, content));
}

const tile = (value, label, tone = '') =>
    element(`div.tile.${tone}`, {}, element(tone ? 'b.toned' : 'b', {}, value), element('span', {}, label));

// One that is not shown if there is nothing to choose.
function chooser(label, names, onchange) {
  return element('select', {ariaLabel: label, hidden: names.length < 2, onchange},
                 names.map((name, value) => element('option', {value}, name)));
}
