import './code.css';
import { useEffect, useLayoutEffect, useRef, useState, type ReactNode } from 'react';
import { textOf, type Item } from '../../client';
import { api } from '../data/api';
import { useIsVisible } from '../data/live';
import { Failed } from '../ui/states';
import { Plain } from '../ui/text';

const LONGEST_SHOWN = 200_000;
/** A terminal's colours and movements. */
const ESCAPES = new RegExp(`${String.fromCharCode(27)}\\[[0-9;?]*[A-Za-z]|\r`, 'g');

/** The end of a run's log, as it is written. */
export function RunLog({
  run: { id, state, try: attempt },
}: {
  run: Pick<Item<'GET /runs'>, 'id' | 'state' | 'try'>;
}): ReactNode {
  const [log, setLog] = useState<string>();
  const [error, setError] = useState<Error>();
  const [reads, setReads] = useState(0);
  const isVisible = useIsVisible();
  const box = useRef<HTMLPreElement>(null);
  const isAtEnd = useRef(true);
  useEffect(() => {
    const stop = new AbortController();
    const read = async (): Promise<void> => {
      let text = '';
      const query = { follow: state === 'running' };
      for await (const piece of textOf(
        await api.open('GET /runs/:id/log', { params: { id }, query, signal: stop.signal }),
      )) {
        setLog((text = (text + piece).slice(-LONGEST_SHOWN)));
      }
    };
    setError(undefined);
    if (isVisible) read().catch((cause: Error) => stop.signal.aborted || setError(cause));
    return () => stop.abort();
  }, [id, state, attempt, isVisible, reads]);
  useLayoutEffect(() => {
    if (isAtEnd.current) box.current?.scrollTo(0, box.current.scrollHeight);
  }, [log]);
  return (
    <>
      <Failed error={error} retry={() => setReads(reads + 1)} />
      <pre
        ref={box}
        className="log"
        role="region"
        aria-label={`Log of run ${id}`}
        tabIndex={0}
        onScroll={({ currentTarget: { scrollHeight, scrollTop, clientHeight } }) =>
          (isAtEnd.current = scrollHeight - scrollTop - clientHeight < 24)
        }
      >
        {log?.length === LONGEST_SHOWN && `This is its end. For all of it: trunkline run log ${id}\n\n`}
        {log ? <Plain text={log.replace(ESCAPES, '')} /> : 'No output yet.'}
      </pre>
    </>
  );
}
