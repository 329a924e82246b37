// The box of details that follows the pointer.
import { categoryColour, swatch } from './colours.js';
import { byId, element } from './dom.js';
import { data } from './profile.js';
import { merged, ROOT } from './tree.js';
import { changeText, growthText, quantityText, shareText } from './units.js';

const POINTER_GAP = 14;

export function hideTooltip() {
  byId('tooltip').hidden = true;
}

export function showTooltip(lines, x, y) {
  const tooltip = byId('tooltip');
  tooltip.replaceChildren(...lines.map(line => element('div', {}, line)));
  tooltip.hidden = false;
  tooltip.style.left = '0';
  const { width, height } = tooltip.getBoundingClientRect();
  const top = y + POINTER_GAP + height > innerHeight ? y - POINTER_GAP - height : y + POINTER_GAP;
  tooltip.style.left = `${Math.max(0, Math.min(x + POINTER_GAP, innerWidth - width - 8))}px`;
  tooltip.style.top = `${Math.max(0, top)}px`;
}

// A button on a time axis, which shows these lines while it has the pointer or the focus.
export function markButton(lines, properties, ...children) {
  const button = element('button', { type: 'button', ...properties }, ...children);
  button.setAttribute('aria-label', lines.join('. '));
  button.onpointerenter = button.onfocus = () => {
    const { left, bottom } = button.getBoundingClientRect();
    showTooltip(lines, left, bottom);
  };
  button.onpointerleave = button.onblur = hideTooltip;
  return button;
}

function amountLines(node, { tree, measure }) {
  const part = value => `${quantityText(value, measure)} (${shareText(value, tree.root.total)})`;
  if (measure.before) {
    const { before } = node;
    const after = node.total - before;
    return [
      `Old ${quantityText(before, measure)}, new ${quantityText(after, measure)}`,
      `Change ${changeText(after - before, measure, quantityText)} (${growthText(before, after)})`];
  }
  if (tree.inverted || !('subject' in node)) return [`Total ${part(node.total)}`];
  const own = tree.children(node).reduce((rest, child) => rest - child.total, node.total);
  return [`Total ${part(node.total)}`, `Own ${part(Math.max(0, own))}`];
}

export function describeBox({ node, thin }, scene) {
  if (thin) return [element('b', {}, `${thin.length} more`), ...amountLines(merged(thin), scene)];
  if (node.subject === ROOT) return [element('b', {}, 'all'), ...amountLines(node, scene)];
  const { name, path, category } = scene.tree.subjects.list[node.subject];
  const faint = (...parts) => element('span', { className: 'faint' }, ...parts);
  return [element('b', {}, name), ...path ? [faint(path)] : [], ...amountLines(node, scene),
    faint(swatch(categoryColour(category)), data.categories[category])];
}
