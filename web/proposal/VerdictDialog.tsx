import { useMutation, type UseMutationResult } from '@tanstack/react-query';
import { useState, type ReactNode } from 'react';
import { api, refresh, refusalOf } from '../data/api';
import { Dialog, toast } from '../ui/Dialog';
import { submitOnControlEnter } from '../ui/keys';
import { Failed } from '../ui/states';
import { counted, Plain, short } from '../ui/text';
import { useDraft, useDraftPlaces } from './drafts';
import { useOnward } from './next';
import type { Detail, Diff, Reading } from './reading';

export const VERDICTS = {
  approve: { label: 'Approve', done: 'Approved', key: 'a' },
  'request-changes': { label: 'Request changes', done: 'Asked for changes to', key: 'x' },
  land: { label: 'Land', done: 'Asked to land', key: 'l' },
};
export type Verdict = keyof typeof VERDICTS;

interface VerdictProps {
  verdict: Verdict;
  proposal: Detail;
  diff: Diff;
  reading: Reading;
  onClose: () => void;
}

/** What the reader would be letting through unread, if anything. */
function unreadIn(diff: Diff, reading: Reading): string | undefined {
  const count = reading.unshown().length;
  if (reading.skipsUnread) return 'You were shown only what changed since a revision that you have not reviewed.';
  if (diff.cut) return diff.cut;
  return count > 0 ? `You have not seen all of ${counted(count, 'file')}, out of ${diff.total}.` : undefined;
}

/** It names the diff that is on the page, never the proposal's latest head, so the server refuses it if that has moved. */
async function send({ verdict, proposal: { id }, diff }: VerdictProps, comment: string, hold: boolean): Promise<void> {
  const params = { id };
  if (verdict === 'land') {
    await api.call('POST /proposals/:id/integrate', { params, body: { head: diff.to } });
    return;
  }
  const body = {
    head: diff.to,
    base: diff.from ?? undefined,
    decision: verdict,
    comment: comment.trim() || undefined,
    hold,
  };
  await api.call('POST /proposals/:id/reviews', { params, body });
}

function useVerdict(props: VerdictProps, hold: boolean): UseMutationResult<void, Error, void> {
  const { verdict, proposal, reading, onClose } = props;
  const [comment, setComment] = useDraft(proposal.id, {});
  const { toNext } = useOnward(proposal.id);
  return useMutation({
    async mutationFn() {
      await send(props, comment, hold);
      if (verdict !== 'land') setComment('');
      const hasLeft = await toNext(true);
      toast(`${VERDICTS[verdict].done} #${proposal.id}.${hasLeft ? '' : ' It still waits for you.'}`);
      onClose();
    },
    onError: (cause) => refusalOf(cause)?.code === 'BASE_CHANGED' && reading.markStale(),
    onSettled: () => void refresh(true),
  });
}

function Warnings({ verdict, proposal, diff, reading }: VerdictProps): ReactNode {
  const [unread] = useState(() => verdict !== 'request-changes' && unreadIn(diff, reading));
  const unsent = useDraftPlaces(proposal.id).filter(({ file, replyTo }) => file ?? replyTo).length;
  return (
    <>
      {unread && (
        <label className="notice warn row">
          <input type="checkbox" required /> {unread} Go ahead all the same.
        </label>
      )}
      {unsent > 0 && <p className="notice warn">This does not send your {counted(unsent, 'unsent comment')}.</p>}
      {reading.isStale && (
        <p className="notice bad" role="alert">
          It has changed since you opened it. Read the new revision first.
        </p>
      )}
    </>
  );
}

export function VerdictDialog(props: VerdictProps): ReactNode {
  const { verdict, proposal, diff, reading, onClose } = props;
  const { label } = VERDICTS[verdict];
  // It is the unsent comment on the whole proposal, so it can still be sent if the proposal ends meanwhile.
  const [comment, setComment] = useDraft(proposal.id, {});
  const [hold, setHold] = useState(false);
  const { mutate, isPending, error } = useVerdict(props, hold);
  const isBarred = isPending || reading.isStale;
  return (
    <Dialog title={`${label}: #${proposal.id}`} onClose={onClose}>
      <form
        className="stack"
        onKeyDown={submitOnControlEnter}
        onSubmit={(event) => {
          event.preventDefault();
          if (!isBarred) mutate();
        }}
      >
        <p>
          <Plain text={proposal.title} /> <code className="muted">{short(diff.to)}</code>
        </p>
        {verdict !== 'land' && (
          <textarea
            data-focus
            aria-label="Review comment"
            placeholder="Say why, if you like"
            value={comment}
            readOnly={isPending}
            onChange={({ target }) => setComment(target.value)}
          />
        )}
        {verdict === 'request-changes' && (
          <label className="row">
            <input type="checkbox" checked={hold} onChange={({ target }) => setHold(target.checked)} />
            Hold it, whatever is pushed, until I approve or lift the hold
          </label>
        )}
        <Warnings {...props} />
        {!reading.isStale && <Failed error={error} />}
        <footer className="row end">
          <span className="grow small muted wide-only">
            <kbd>Ctrl</kbd> <kbd>Enter</kbd> sends it, and opens the next.
          </span>
          <button data-focus className="primary" disabled={isBarred}>
            {label}
          </button>
        </footer>
      </form>
    </Dialog>
  );
}
