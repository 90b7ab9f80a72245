import { useState, type ReactNode } from 'react';
import type { Item } from '../../client';
import { api, useAction } from '../data/api';
import { can, useMe } from '../data/session';
import { Icon } from '../ui/Icon';
import { Failed } from '../ui/states';
import { Ago, Badge, Plain, Who } from '../ui/text';
import { Markdown } from '../viewers/Markdown';
import { Composer, focusComposer } from './Composer';
import { useDraft } from './drafts';

export type ThreadData = Item<'GET /proposals/:id/comments'>;

export function placeName({ file, line }: { file?: string | null; line?: number | null }): string {
  return `${file}${line ? `:${line}` : ''}`;
}

/** `quotes` is for a thread that is shown away from its line. */
export function Thread({ thread, quotes }: { thread: ThreadData; quotes: boolean }): ReactNode {
  const { id, proposalId, resolved, resolvedBy, outdated, original, replies } = thread;
  const me = useMe();
  const place = { replyTo: id };
  const [draft] = useDraft(proposalId, place);
  const [isReplying, setReplying] = useState(false);
  const [isUnfolded, setUnfolded] = useState(false);
  const resolve = useAction(() =>
    api.call('POST /comments/:id/resolve', { params: { id }, body: { resolved: !resolved } }),
  );
  const isWriting = isReplying || draft !== '';
  if (resolved && !isUnfolded && !isWriting) {
    return (
      <button className="thread folded" aria-expanded={false} onClick={() => setUnfolded(true)}>
        <Icon name="check" className="good" /> Resolved by {resolvedBy}
        <span className="clip grow muted">{thread.body.slice(0, 200)}</span>
      </button>
    );
  }
  const reply = (): void => {
    setReplying(true);
    focusComposer(place);
  };
  return (
    <article className="thread card" tabIndex={-1}>
      {quotes && thread.file && (
        <header className="small">
          <Plain text={placeName(thread)} /> {outdated && <Badge tone="warn">Outdated</Badge>}
          {original.quote && (
            <pre className="muted">
              <Plain text={original.quote} />
            </pre>
          )}
        </header>
      )}
      {[thread, ...replies].map(({ id, author, body, createdAt }) => (
        <div key={id} className="comment">
          <div className="row small muted">
            <strong>
              <Who name={author} />
            </strong>
            <Ago time={createdAt} />
          </div>
          <Markdown text={body} />
        </div>
      ))}
      <Failed error={resolve.error} />
      {isWriting && (
        <Composer
          id={proposalId}
          place={place}
          label="Reply"
          onFocus={() => setReplying(true)}
          onClose={() => setReplying(false)}
        />
      )}
      {!isWriting && can(me, 'push', 'review') && (
        <footer className="row">
          <button className="quiet" onClick={reply}>
            Reply
          </button>
          <button className="quiet" onClick={() => resolve.mutate()}>
            {resolved ? 'Reopen' : 'Resolve'}
          </button>
        </footer>
      )}
    </article>
  );
}
