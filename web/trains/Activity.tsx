import { useState, type ReactNode } from 'react';
import type { Answer } from '../../client';
import { usePolled } from '../data/polled';
import { Loaded } from '../ui/states';
import { duration } from '../ui/text';

type Minute = Answer<'GET /queue/activity'>['minutes'][number];

const waitOf = (seconds: number | null): string =>
  seconds === null ? '–' : seconds < 10 ? `${seconds.toFixed(1)}s` : duration(seconds);

interface ChartProps {
  title: string;
  figure: string;
  caption: string;
  minutes: Minute[];
  /** A minute's bar, and the paler one behind it. */
  valuesOf: (minute: Minute) => [number, number];
  format: (value: number) => string;
  describe: (minute: Minute) => string;
}

function Chart({ title, figure, caption, minutes, valuesOf, format, describe }: ChartProps): ReactNode {
  const [pointed, setPointed] = useState<number>();
  const top = Math.max(0, ...minutes.flatMap(valuesOf));
  const minute = pointed === undefined ? undefined : minutes[pointed];
  const time = minute && new Date(minute.start).toLocaleTimeString([], { timeStyle: 'short' });
  return (
    <section className="card chart" aria-label={title}>
      <div className="figure">
        <h2 className="muted">{title}</h2>
        <strong>{figure}</strong>
        <span className="muted small">{minute ? `${time}: ${describe(minute)}` : caption}</span>
      </div>
      <div className="plot small muted">
        <span>{top > 0 ? format(top) : 'Nothing yet'}</span>
        <div
          className="bars"
          role="img"
          aria-label={`${title}, by the minute`}
          onPointerLeave={() => setPointed(undefined)}
        >
          {minutes.map((one, index) => (
            <div key={one.start} onPointerEnter={() => setPointed(index)}>
              {valuesOf(one).map((value, layer) => (
                <i key={layer} style={{ height: value ? `max(2px, ${(100 * value) / top}%)` : 0 }} />
              ))}
            </div>
          ))}
        </div>
        <div className="axis">
          <span>1h ago</span>
          <span>30m</span>
          <span>now</span>
        </div>
      </div>
    </section>
  );
}

export function Activity(): ReactNode {
  return (
    <Loaded query={usePolled('GET /queue/activity', 5, true)}>
      {({ hour, minutes }) => (
        <div className="charts">
          <Chart
            title="Landed"
            figure={hour.landed.toLocaleString('en')}
            caption="in the last hour"
            minutes={minutes}
            valuesOf={({ landed }) => [landed, 0]}
            format={(most) => `${most.toLocaleString('en')} a minute`}
            describe={({ landed }) => `${landed} landed`}
          />
          <Chart
            title="Wait to land"
            figure={waitOf(hour.medianSeconds)}
            caption={hour.landed > 0 ? `median; 95% in ${waitOf(hour.p95Seconds)}` : 'from push to main'}
            minutes={minutes}
            valuesOf={({ medianSeconds, p95Seconds }) => [medianSeconds ?? 0, p95Seconds ?? 0]}
            format={waitOf}
            describe={({ medianSeconds, p95Seconds }) => `${waitOf(medianSeconds)}; 95% in ${waitOf(p95Seconds)}`}
          />
        </div>
      )}
    </Loaded>
  );
}
