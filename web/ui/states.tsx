import type { UseQueryResult } from '@tanstack/react-query';
import type { ReactNode } from 'react';
import { refusalOf } from '../data/api';
import { Icon, type IconName } from './Icon';
import { Plain } from './text';

export function Loading({ rows = 4 }: { rows?: number }): ReactNode {
  return (
    <div className="loading" role="status" aria-label="Loading">
      {Array.from({ length: rows }, (_, index) => (
        <span key={index} />
      ))}
    </div>
  );
}

interface EmptyProps {
  title: string;
  icon?: IconName;
  children?: ReactNode;
}

export function Empty({ title, icon = 'inbox', children }: EmptyProps): ReactNode {
  return (
    <div className="empty">
      <Icon name={icon} />
      <strong>{title}</strong>
      {children}
    </div>
  );
}

/** Shows nothing if there is no error. */
export function Failed({ error, retry }: { error?: Error | null; retry?: () => unknown }): ReactNode {
  if (!error) return null;
  const { message, hint } = refusalOf(error) ?? { message: error.message, hint: '' };
  return (
    <div className="notice bad" role="alert">
      <Icon name="alert" />
      <div className="grow">
        <Plain text={message} />
        {hint && <pre>{hint}</pre>}
      </div>
      {retry && (
        <button type="button" onClick={() => void retry()}>
          Try again
        </button>
      )}
    </div>
  );
}

interface LoadedProps<T> {
  query: UseQueryResult<T>;
  /** Shown in place of an empty list, or of a page with no items. */
  empty?: ReactNode;
  children: (data: T) => ReactNode;
}

/** A read in each of its states. If reading again fails, the last answer stays below the error. */
export function Loaded<T>({ query: { data, error, refetch }, empty, children }: LoadedProps<T>): ReactNode {
  if (data === undefined) return error ? <Failed error={error} retry={refetch} /> : <Loading />;
  const list = (data as { items?: unknown } | null)?.items ?? data;
  return (
    <>
      {refusalOf(error) && <Failed error={error} retry={refetch} />}
      {empty && Array.isArray(list) && list.length === 0 ? empty : children(data)}
    </>
  );
}
