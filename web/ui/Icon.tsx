import type { ReactNode } from 'react';

const CIRCLE = 'M8 1.75a6.25 6.25 0 1 0 0 12.5a6.25 6.25 0 0 0 0-12.5';

/** Strokes on a grid of 16. */
const PATHS = {
  check: 'M3 8.5l3.25 3.25L13 4.5',
  cross: 'M4 4l8 8M12 4l-8 8',
  circle: CIRCLE,
  passed: `${CIRCLE}M5.25 8.25l2 2l3.5-4`,
  failed: `${CIRCLE}M6 6l4 4M10 6l-4 4`,
  clock: `${CIRCLE}M8 4.75V8l2.25 1.5`,
  closed: `${CIRCLE}M3.75 12.25l8.5-8.5`,
  alert: 'M8 2l6.5 11.5h-13zM8 6.5v3M8 11.5v.1',
  comment: 'M2.25 3h11.5v8H8l-3 2.75V11H2.25z',
  copy: 'M5.75 5.75h8v8h-8zM10.25 3.5V2.25h-8v8H3.5',
  down: 'M4 6l4 4l4-4',
  right: 'M6 4l4 4l-4 4',
  file: 'M3.25 1.75h6l3.5 3.5v9h-9.5zM9 2v3.5h3.5',
  folder: 'M1.75 3h4.5l1.5 2h6.5v8H1.75z',
  inbox: 'M1.75 9l2-6h8.5l2 6v4H1.75zM2 9h3.5l1 1.5h3l1-1.5H14',
  stack: 'M8 2l6 3l-6 3l-6-3zM2 8l6 3l6-3M2 11l6 3l6-3',
  commit: 'M8 5.5a2.5 2.5 0 1 0 0 5a2.5 2.5 0 0 0 0-5M1.5 8h4M10.5 8h4',
};

export type IconName = keyof typeof PATHS;

export function Icon({ name, className = '' }: { name: IconName; className?: string }): ReactNode {
  return (
    <svg className={`icon ${className}`} viewBox="0 0 16 16" aria-hidden="true">
      <path d={PATHS[name]} />
    </svg>
  );
}
