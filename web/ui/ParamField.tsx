import type { ComponentProps, ReactNode } from 'react';
import { useParam } from '../data/address';
import { leaveOnEnter } from './keys';

/** A filter that is kept in the address. Half a name would match nothing, so it applies on Enter, or on leaving it. */
export function ParamField({ name, ...more }: { name: string } & ComponentProps<'input'>): ReactNode {
  const [value, setValue] = useParam(name);
  return (
    <input
      key={value}
      defaultValue={value}
      onBlur={({ target }) => setValue(target.value.trim())}
      onKeyDown={leaveOnEnter}
      {...more}
    />
  );
}
