// A history's activity over time, with its gaps, deaths and restarts. Times are Unix milliseconds.
import { swatch, themeColour } from './colours.js';
import { byId, element, freshContext } from './dom.js';
import { data } from './profile.js';
import { paintTimes, Selector } from './selector.js';
import { askedTime, hasHistory, queryFor, viewFragment } from './server.js';
import { hideTooltip, markButton, showTooltip } from './tooltip.js';
import { clockText, dateText, rateText, secondsText } from './units.js';

const AXIS = { barsHeight: 64, maxParts: 6, maxMarks: 300, day: 86400e3 };
const PART_COLOURS = ['#e8833a', '#3f8fd6', '#4aa86f', '#a273d1', '#d6b52e', '#d9668f'];
const REST_COLOUR = '#9aa3b0';
const PART_KEYS = ['node', 'service', 'endpoint'];
const RECENT = [['15m', '15 min'], ['1h', '1 h'], ['6h', '6 h'], ['24h', '24 h']];

function axisSeries(wanted, hidesIdle) {
  return data.axis.series
    .map(([node, service, endpoint, isIdle, rates]) => ({ node, service, endpoint, isIdle, rates }))
    .filter(each => !(hidesIdle && each.isIdle) &&
      wanted.every(([key, value]) => !PART_KEYS.includes(key) || each[key] === value));
}

// Splits by the first label in which the series differ. The smallest parts are joined.
function splitSeries(series) {
  const differs = label => new Set(series.map(each => each[label]).filter(Boolean)).size > 1;
  const key = PART_KEYS.find(differs) ||
    (series.some(each => each.endpoint) ? 'endpoint' : 'service');
  const sum = (name, members) => {
    const rates = new Float64Array(data.axis.steps);
    members.forEach(each => each.rates.forEach((rate, step) => { rates[step] += rate; }));
    return { name, rates, total: rates.reduce((a, b) => a + b, 0) };
  };
  const parts = [...new Set(series.map(each => each[key]))].filter(Boolean)
    .map(name => sum(name, series.filter(each => each[key] === name)))
    .sort((a, b) => b.total - a.total).slice(0, AXIS.maxParts)
    .map((part, index) => ({ ...part, colour: PART_COLOURS[index] }));
  const rest = sum('other', series.filter(each => !parts.some(part => part.name === each[key])));
  return rest.total ? [...parts, { ...rest, colour: REST_COLOUR }] : parts;
}

function axisTime(fraction) {
  return data.axis.start + fraction * (data.axis.end - data.axis.start);
}

function axisFraction(time) {
  return Math.max(0, Math.min(1, (time - data.axis.start) / (data.axis.end - data.axis.start)));
}

function axisTimeText(time) {
  const [firstDay, lastDay] = [data.axis.start, data.axis.end].map(at => Math.floor(at / AXIS.day));
  return firstDay === lastDay ? clockText(time) : dateText(time).slice(0, -4);
}

function describeMark([kind, at, length, subject, text]) {
  if (kind === 'death') return [text, dateText(at)];
  if (kind === 'restart') {
    return [`${subject} seems to have restarted: all its sampled processes are new`, dateText(at)];
  }
  return [`Nothing was recorded${subject && ` on ${subject}`} for ${secondsText(length / 1000)}`,
    `from ${dateText(at)}`];
}

function makeMark(mark) {
  const [kind, at, length] = mark;
  const button = markButton(describeMark(mark), { className: kind },
    { death: '✕', restart: '↻', gap: '' }[kind]);
  button.style.left = `${100 * axisFraction(at)}%`;
  if (length) button.style.width = `${100 * (axisFraction(at + length) - axisFraction(at))}%`;
  button.onclick = button.onfocus;
  return button;
}

function makeLink(id, text, href, properties) {
  return element('a', { id, href, ...properties }, text);
}

export class Axis {
  constructor(state) {
    this.state = state;
    this.canvas = byId('axis-bars');
    this.selector = new Selector(this.canvas, {
      onSelect: stretch => state.set({ range: stretch ? this.snap(stretch).join('_') : '' }),
      onPoint: (fraction, event) => this.point(fraction, event),
      onLeave: hideTooltip,
    });
    this.canvas.addEventListener('keydown', event => {
      if (event.key === 'Enter' && byId('open')) byId('open').click();
    });
  }

  // Whole seconds read better, unless the axis is short.
  snap(stretch) {
    const unit = data.axis.end - data.axis.start < 600e3 ? 1 : 1000;
    return stretch.map(fraction => Math.round(axisTime(fraction) / unit) * unit);
  }

  rate(value) {
    return rateText(value, 1, data.axis);
  }

  point(fraction, { clientX, clientY }) {
    const step = Math.min(data.axis.steps - 1, Math.floor(fraction * data.axis.steps));
    const time = axisTime(fraction);
    const gap = data.axis.marks.find(([kind, at, length]) =>
      kind === 'gap' && at <= time && time < at + length);
    const lines = this.parts.filter(part => part.rates[step]).map(part =>
      element('span', {}, swatch(part.colour), `${this.rate(part.rates[step])}  ${part.name}`));
    showTooltip([dateText(time), ...gap ? describeMark(gap).slice(0, 1) : [], ...lines],
      clientX, clientY);
  }

  choose(wanted, hidesIdle) {
    const service = new Map(wanted).get('service');
    this.parts = splitSeries(axisSeries(wanted, hidesIdle));
    this.peak = Math.max(...Array.from({ length: data.axis.steps }, (_, step) =>
      this.parts.reduce((sum, part) => sum + part.rates[step], 0)));
    byId('axis-marks').replaceChildren(...data.axis.marks
      .filter(([kind, , , subject]) => kind === 'gap' || !service || subject === service)
      .slice(-AXIS.maxMarks).sort((a, b) => a[1] - b[1]).map(makeMark));
    byId('axis-marks').hidden = !byId('axis-marks').firstChild;
    byId('axis-legend').replaceChildren(element('span', {}, `Peak ${this.rate(this.peak)}`),
      ...this.parts.map(part => element('span', {}, swatch(part.colour), part.name)));
  }

  paint(range) {
    const width = this.canvas.clientWidth;
    const context = freshContext(this.canvas, width, this.canvas.clientHeight);
    const stepWidth = width / data.axis.steps;
    const edge = step => Math.round(step * stepWidth);
    context.fillStyle = themeColour('panel');
    context.fillRect(0, 0, width, AXIS.barsHeight);
    for (let step = 0; step < data.axis.steps; step++) {
      let y = AXIS.barsHeight;
      for (const { rates, colour } of this.parts) {
        const height = rates[step] / (this.peak || 1) * (AXIS.barsHeight - 3);
        y -= height;
        context.fillStyle = colour;
        context.fillRect(edge(step), y, Math.max(1, edge(step + 1) - edge(step)), height);
      }
    }
    for (const [kind, at, length, node] of data.axis.marks) {
      if (kind !== 'gap' || node) continue;
      context.clearRect(axisFraction(at) * width, 0,
        (axisFraction(at + length) - axisFraction(at)) * width, AXIS.barsHeight);
    }
    this.selector.paint(context, range && range.map(axisFraction), AXIS.barsHeight, themeColour);
    paintTimes(context, width, AXIS.barsHeight + 10, themeColour('faint'), fraction =>
      axisTimeText(axisTime(fraction)) + (fraction === 1 ? ' UTC' : ''));
  }

  // The links act on the selection, or else on the span that the page shows.
  makeLinks(range, wanted) {
    const fragment = viewFragment(this.state);
    const [since, until] = range ||
      [askedTime('since') || data.axis.start, askedTime('until') || data.axis.end];
    const before = { 'base-since': 2 * since - until, 'base-until': since };
    const download = queryFor({ since, until });
    wanted.forEach(([key, value]) => download.set(key, value));
    return [
      ...range ? [makeLink('open', 'Open', `?${queryFor({ since, until })}${fragment}`)] : [],
      makeLink('compare', 'Compare with the time before',
        `?${queryFor({ since, until, ...before })}${fragment}`),
      makeLink('download', 'Download pprof', `history?${download}`,
        { download: `pyspybpf-${dateText(since).replace(/\D/g, '')}.pb.gz` }),
      element('span', { className: 'faint' }, 'Last'),
      ...RECENT.map(([last, text]) =>
        makeLink(`last-${last}`, text, `?${queryFor({ since: last })}${fragment}`))];
  }

  show(wanted) {
    const times = this.state.numbers('range');
    const range = times[0] < times[1] ? times : null;
    const [since, until] = (range || []).map(time => new Date(time).toISOString());
    const isComparison = askedTime('base-since') && askedTime('since') && askedTime('until');
    const said = range ? `${range.map(axisTimeText).join(' to ')}:` :
      isComparison ? 'The marked span against the earlier one.' : 'Drag to select a span.';
    this.paint(range || (isComparison ? ['since', 'until'].map(askedTime) : null));
    byId('axis-links').replaceChildren(element('span', {}, said),
      ...hasHistory ? this.makeLinks(range, wanted) :
        range ? [element('code', {}, `--since ${since} --until ${until}`)] : []);
  }
}
