import { range } from '../measure/samples';
import { rounded, type RatePoint } from './result';

const [WIDTH, HEIGHT] = [640, 360];
const PLOT = { left: 70, right: 590, top: 60, bottom: 300 };
const COLOURS = ['#0969da', '#bc4c00'];

function label(x: number, y: number, text: string | number, attributes = 'text-anchor="middle"'): string {
  return `<text x="${x.toFixed(1)}" y="${y.toFixed(1)}" ${attributes}>${text}</text>`;
}

/** Landings a second against agents, as SVG. The agents' axis is logarithmic. */
export function rateChart(points: RatePoint[]): string {
  const counts = [...new Set(points.map(({ agents }) => agents))];
  const highest = Math.max(1, ...points.map(({ perSecond }) => perSecond));
  const step = [1, 2, 5, 10, 20, 50, 100, 200, 500].find((size) => highest / size <= 6) ?? 1000;
  const steps = Math.ceil(highest / step);
  const x = (agents: number): number =>
    PLOT.left + ((PLOT.right - PLOT.left) * Math.log(agents)) / Math.log(Math.max(2, ...counts));
  const y = (rate: number): number => PLOT.bottom - ((PLOT.bottom - PLOT.top) * rate) / (steps * step);

  const grid = range(steps + 1).flatMap((index) => [
    `<path d="M${PLOT.left - 20} ${y(index * step).toFixed(1)}H${PLOT.right + 20}" stroke="#d0d7de"/>`,
    label(PLOT.left - 28, y(index * step) + 4, index * step, 'text-anchor="end"'),
  ]);
  const lines = [...new Set(points.map(({ peer }) => peer))].flatMap((name, index) => {
    const own = points.filter(({ peer }) => peer === name).sort((a, b) => a.agents - b.agents);
    const colour = COLOURS[index];
    const corners = own.map(({ agents, perSecond }) => `${x(agents).toFixed(1)},${y(perSecond).toFixed(1)}`);
    return [
      `<g fill="${colour}">`,
      `<polyline points="${corners.join(' ')}" fill="none" stroke="${colour}" stroke-width="2.5"/>`,
      ...own.flatMap(({ agents, perSecond }) => [
        `<circle cx="${x(agents).toFixed(1)}" cy="${y(perSecond).toFixed(1)}" r="4"/>`,
        label(x(agents), y(perSecond) - 10, rounded(perSecond)),
      ]),
      label(380 + 100 * index, 28, `● ${name}`, 'font-weight="bold"'),
      '</g>',
    ];
  });
  return [
    `<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 ${WIDTH} ${HEIGHT}" width="${WIDTH}" font-family="sans-serif" font-size="13" fill="#24292f">`,
    '<title>Landings a second against agents</title>',
    `<rect width="${WIDTH}" height="${HEIGHT}" fill="#fff"/>`,
    label(24, 28, 'Landings a second', 'font-weight="bold"'),
    ...grid,
    ...counts.map((agents) => label(x(agents), PLOT.bottom + 20, agents)),
    label((PLOT.left + PLOT.right) / 2, PLOT.bottom + 44, 'agents, each in its own directory'),
    ...lines,
    '</svg>\n',
  ].join('\n');
}
